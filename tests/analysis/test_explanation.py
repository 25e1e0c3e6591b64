from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import voices

import kouyin
from kouyin.analysis.explanation import explain
from kouyin.audio.recording import Recording
from kouyin.errors import AudioError, UsageError
from kouyin.report.media import spectrogram_tiles

NORTH = voices.utterance(voices.STANDARD, 200, 1, 14)
SOUTH = voices.utterance(voices.OTHER_BOTH, 201, 2, 14)
PAUSE = np.zeros(3 * voices.RATE, np.float32)
LONG = np.concatenate([NORTH, PAUSE, SOUTH])


@pytest.mark.parametrize(
    ("samples", "keywords"),
    [
        (LONG, {}),
        (LONG, {"start": 2, "end": 20, "priors": {"north": 0.9}}),
        (LONG, {"max_speech": 3}),
        (np.c_[np.r_[NORTH, 0 * SOUTH], np.r_[0 * NORTH, SOUTH]], {}),
        (PAUSE, {}),
        (NORTH[:4000], {}),
    ],
)
def test_the_verdict_is_that_of_identify(model, tmp_path, samples, keywords):
    voices.write_wav(path := tmp_path / "a.wav", samples)
    assert explain(path, model=model, **keywords).result == model.identify(path, **keywords)


def test_the_timeline_follows_a_change_of_accent_in_the_recordings_clock(model):
    passages = explain(LONG, model=model, sample_rate=voices.RATE, start=1).passages
    best = [next(iter(passage.result.probabilities)) for passage in passages]
    assert (best[0], best[-1]) == ("north", "south")
    times = np.concatenate([passage.pitch.times for passage in passages])
    assert (np.diff(times) > 0).all()
    assert times[0] >= 1 and times[-1] > 30
    assert not ((times > 14.3) & (times < 16.7)).any()


def test_a_model_that_uses_pitch_is_shown_its_own_cubics(model, corpus):
    tonal = kouyin.train(corpus, method="pitch-gmm", gaussians=2, min_frames=18)
    audio = NORTH[:80_000]
    explanation = explain(audio, model=tonal, sample_rate=voices.RATE)
    (segment,) = Recording(audio, kouyin.Listening(voices.RATE)).segments()
    melody = explanation.passages[0].pitch
    shown = np.c_[melody.seconds, melody.runs.coefficients[:, 1:3]]
    np.testing.assert_allclose(shown, tonal.scorer.extract(segment.samples)["pitch"], atol=1e-5)
    assert explanation.used_pitch
    assert not explain(audio, model=model, sample_rate=voices.RATE).used_pitch


def test_bad_calls_are_refused(model):
    with pytest.raises(AudioError, match=r"absent\.wav: no such file"):
        explain("absent.wav", model=model)
    with pytest.raises(UsageError):
        explain(PAUSE, model=model, sample_rate=voices.RATE, priors={"west": 1})


def test_tiles_place_a_beep_whatever_the_blocks():
    samples = np.zeros(25 * voices.RATE, np.float32)
    samples[192_000:192_160] = np.sin(2 * np.pi * 2000 * np.arange(160) / voices.RATE)
    picture = np.hstack(list(spectrogram_tiles(np.array_split(samples, 7), 160)))
    assert np.unravel_index(picture.argmax(), picture.shape) == (64, 1200)


def test_a_pitch_range_bounds_the_track_and_leaves_the_verdict(model):
    audio, options = NORTH[:80_000], {"model": model, "sample_rate": voices.RATE}
    usual = explain(audio, **options)
    middle = np.nanmedian(usual.passages[0].pitch.hz)
    narrow = explain(audio, pitch_range=(50, middle), **options)
    assert np.nanmax(narrow.passages[0].pitch.hz) <= middle
    assert narrow.result == usual.result
    with pytest.raises(UsageError, match="ceiling_hz"):
        explain(audio, pitch_range=(300, 100), **options)


def test_a_call_that_is_refused_whole_is_not_judged_by_voice(model):
    call = np.c_[np.r_[NORTH[:64_000], 0 * PAUSE], np.r_[0 * NORTH[:64_000], SOUTH[: len(PAUSE)]]]
    assert len(explain(call, model=model, sample_rate=voices.RATE).voices) == 2
    wary = replace(model, decision=replace(model.decision, min_familiarity=np.inf))
    (voice,) = explain(call, model=wary, sample_rate=voices.RATE).voices
    assert voice.status == "unfamiliar"


def test_a_text_gives_the_profile_that_sounds_gives():
    sample = Path(__file__).parents[2] / "samples/synthetic-southern.m4a"
    text = "今天早上，城市里的人正在认真准备春节的事情，商场门口十分热闹。"
    found = explain(sample, text=text)
    assert found.sounds.syllables and found.sounds == found.model.sounds(sample, text=text)
