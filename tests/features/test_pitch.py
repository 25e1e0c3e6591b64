import csv
import tracemalloc
from itertools import product

import av
import numpy as np
import pytest
from voices import STANDARD, utterance

from kouyin.errors import UsageError
from kouyin.features import pitch, pitch_track


def buzz(hz, rate):
    """Equally strong harmonics up to 3 kHz, given the pitch at each sample."""
    phase = 2 * np.pi * np.cumsum(hz) / rate
    harmonics = np.arange(1, 3000 // hz.max() + 1)
    return np.cos(np.outer(phase, harmonics)).mean(axis=1)


def decode(path):
    resampler = av.AudioResampler("flt", "mono", 16000)
    with av.open(str(path)) as file:
        frames = [out for frame in file.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def assert_agrees_with_praat(clips, rate=16000, ours=None, theirs=None):
    parselmouth = pytest.importorskip("parselmouth")
    pairs = []
    for clip in clips:
        # One sample more keeps the number of frames clear of rounding.
        clip = clip[: (len(clip) - 1) // 160 * 160 + 1]
        track = pitch(clip, rate, **ours or {})
        praat = parselmouth.Sound(clip, rate).to_pitch_ac(**theirs or {})
        np.testing.assert_allclose(track.times, praat.xs(), atol=1e-9)
        pairs.append([track.hz, praat.selected_array["frequency"]])
    hz, reference = np.hstack(pairs)
    both = np.isfinite(hz) & (reference > 0)
    assert np.mean(np.isfinite(hz) == (reference > 0)) >= 0.97
    assert np.mean(abs(hz[both] / reference[both] - 1) < 0.01) >= 0.98


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
@pytest.mark.parametrize("hz", [80, 137, 311, 587])
def test_steady_tones(rate, hz):
    sine = 0.2 + 0.1 * np.sin(2 * np.pi * hz * np.arange(rate // 2) / rate)
    for samples in (sine, buzz(np.full(rate // 2, hz), rate)):
        np.testing.assert_allclose(pitch(samples, rate).hz, hz, rtol=2e-3)


@pytest.mark.parametrize(("start", "end"), [(100, 250), (400, 150)])
def test_glides(start, end):
    track = pitch(buzz(np.geomspace(start, end, 16000), 16000), 16000)
    np.testing.assert_allclose(track.hz, start * (end / start) ** track.times, rtol=5e-3)


def test_noise_silence_and_faint_sound_are_unvoiced():
    tone = buzz(np.full(8000, 150), 16000)
    noise = np.random.default_rng(0).normal(0, 0.1, 8000)
    track = pitch(np.concatenate([tone, noise, 0 * tone, tone / 200]), 16000)
    assert np.isfinite(track.hz[track.times < 0.48]).all()
    assert np.isnan(track.hz[track.times > 0.53]).all()


@pytest.mark.parametrize("rate", [8000, 16000])
def test_agrees_with_praat_on_generated_voices(rate):
    clips = [utterance(STANDARD, speaker, 0, 2)[:: 16000 // rate] for speaker in range(4)]
    assert_agrees_with_praat(clips, rate)


def test_settings_mean_what_they_do_in_praat():
    common = {"voicing_threshold": 0.6, "silence_threshold": 0.2, "octave_jump_cost": 0.5}
    assert_agrees_with_praat(
        [utterance(STANDARD, speaker, 0, 2) for speaker in range(2)],
        ours={"floor_hz": 60, "ceiling_hz": 400, "step_ms": 5} | common,
        theirs={"pitch_floor": 60, "pitch_ceiling": 400, "time_step": 0.005} | common,
    )


@pytest.mark.parametrize("gender", ["female", "male"])
def test_agrees_with_praat_on_mandarin(shared, gender):
    corpus = shared / "speech/mandarin-aishell3"
    with (corpus / "metadata.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["gender"] == gender]
    assert_agrees_with_praat(
        [decode(corpus / row["file_name"]) for row in rows[:: len(rows) // 12]]
    )


def test_long_input_takes_little_memory_and_has_no_seams():
    speech = utterance(STANDARD, 0, 0, 3)
    samples = np.tile(speech, 60)
    pitch(speech, 16000)
    tracemalloc.start()
    hz = pitch(samples, 16000).hz
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * len(hz) + 4e6
    np.testing.assert_allclose(hz[400:-100], hz[100:-400], rtol=1e-3)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (639, 0), (640, 1), (800, 2)])
def test_short_input(length, frames):
    for samples in (np.zeros(length), np.sin(np.arange(length) / 10)):
        track = pitch(samples, 16000)
        assert track.times.shape == track.hz.shape == (frames,)


@pytest.mark.parametrize("seed", range(8))
def test_the_path_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    frames = [rng.uniform([0, -0.3], [3, 0.6], (n, 2)).tolist() for n in rng.integers(4, size=6)]

    def total(path):
        octaves, gains = np.transpose(path)
        switches = np.diff(np.isnan(octaves)).sum()
        return gains.sum() - 0.35 * np.nansum(abs(np.diff(octaves))) - 0.14 * switches

    best = max(product(*([[np.nan, 0], *frame] for frame in frames)), key=total)
    np.testing.assert_equal(pitch_track._best_path(frames, 0.35, 0.14), np.transpose(best)[0])


def test_a_long_silence_before_a_tone():
    hz = pitch(np.r_[np.zeros(160000), buzz(np.full(8000, 150), 16000)], 16000).hz
    assert np.isnan(hz[:990]).all()
    np.testing.assert_allclose(hz[-40:], 150, rtol=2e-3)


@pytest.mark.parametrize(
    "wrong",
    [
        {"samples": np.full(900, np.inf)},
        {"sample_rate": -1},
        {"floor_hz": 0},
        {"ceiling_hz": 50},
        {"step_ms": 0},
        {"candidates": 1},
        {"voicing_threshold": np.nan},
    ],
)
def test_names_what_is_wrong(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        pitch(**{"samples": np.zeros(900), "sample_rate": 16000} | wrong)
