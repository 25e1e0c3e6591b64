import numpy as np
import pytest
from media import RATE, encode, heard, melody, ringing, seconds_of_speech, silence, speech

from kouyin.audio.augment import _telephone
from kouyin.audio.segment import Segmenter
from kouyin.errors import AudioError

SPEECH = speech(5)
NOISE = np.random.default_rng(0).normal(0, 0.2, 10 * RATE).astype(np.float32)
NOT_SPEECH = {
    "silence": silence(10),
    "noise": NOISE,
    "noise after silence": np.r_[silence(3), NOISE],
    "ringing": ringing(12),
    "melody": melody(12),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_not_speech_and_do_not_hide_it(name):
    other = NOT_SPEECH[name]
    assert seconds_of_speech(other) < 0.3
    _, (segment,) = heard(np.r_[other, silence(1), SPEECH])
    assert segment.seconds == pytest.approx(seconds_of_speech(SPEECH), abs=0.6)


def test_level_and_offset_change_nothing():
    _, (plain,) = heard(SPEECH)
    for changed in (SPEECH / 100, SPEECH * 30, SPEECH + 0.2):
        _, (segment,) = heard(changed)
        np.testing.assert_allclose(segment.samples, plain.samples, atol=1e-4)


def test_spans_are_on_the_recordings_clock():
    _, (segment,) = heard(np.r_[silence(4), speech(2), silence(3), speech(2)], start=1)
    spans = np.array(segment.spans)
    assert spans[0, 0] == pytest.approx(4, abs=0.2)
    assert spans[-1, 1] == pytest.approx(11, abs=0.2)
    assert not ((spans > 6.3) & (spans < 8.7)).any()


@pytest.mark.parametrize("block", [160, 7919])
def test_segments_do_not_depend_on_how_audio_arrives(block):
    audio = speech(30.002)
    whole, segmenter = Segmenter().push(audio, last=True), Segmenter()
    pieces = [
        s for at in range(0, len(audio), block) for s in segmenter.push(audio[at : at + block])
    ]
    pieces += segmenter.push(silence(0), last=True)
    assert len(whole) > 2
    assert all(2 <= segment.seconds <= 12 for segment in whole)
    for one, other in zip(whole, pieces, strict=True):
        np.testing.assert_array_equal(one.samples, other.samples)


def test_max_speech_stops_reading():
    recording, segments = heard(encode(np.tile(SPEECH, 12), "wav", "pcm_s16le"), max_speech=3)
    assert sum(segment.seconds for segment in segments) == 3
    assert recording.seconds < 15


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0, 1), (0.1, 1), (0, 0, 1, 0, 0, 0)], ids=str)
def test_one_voice_in_several_channels_is_that_voice(gains):
    recording, (segment,) = heard(encode(np.outer(gains, SPEECH), "wav", "pcm_f32le"))
    assert not recording.two_voices
    np.testing.assert_allclose(segment.samples, heard(SPEECH)[1][0].samples, atol=1e-4)


def test_spaced_microphones_are_one_voice():
    echo = np.roll(SPEECH, 40) * 0.7 + np.roll(SPEECH, 500) * 0.3 + NOISE[: len(SPEECH)] / 200
    assert not heard(np.stack([SPEECH, echo]))[0].two_voices


@pytest.mark.parametrize("crosstalk", [0, 0.05])
@pytest.mark.parametrize("overlap", [False, True])
def test_two_voices_are_noticed_and_a_channel_picks_one(overlap, crosstalk):
    gap = silence(0 if overlap else 5)
    left, right = np.r_[SPEECH, gap], np.r_[gap, speech(5, speaker=201)] / 4
    call = np.stack([left + crosstalk * right, right + crosstalk * left])
    assert heard(call)[0].two_voices
    recording, segments = heard(call, channel=1)
    assert not recording.two_voices
    assert segments[-1].spans[-1][1] == pytest.approx(len(right) / RATE, abs=0.3)
    with pytest.raises(AudioError, match="no channel 2"):
        heard(call, channel=2)


def test_the_telephone_copy_is_narrow_and_repeatable():
    for shift in range(4):
        wide = SPEECH[shift:] + NOISE[: len(SPEECH) - shift] / 10
        copy = _telephone(wide, np.random.default_rng(shift))
        power = np.abs(np.fft.rfft(copy)) ** 2
        assert power[len(power) * 9 // 16 :].sum() < 1e-4 * power.sum()
        assert len(copy) == pytest.approx(len(wide), abs=RATE / 10)
        np.testing.assert_array_equal(copy, _telephone(wide, np.random.default_rng(shift)))
