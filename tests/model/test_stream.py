import numpy as np
import pytest
import voices

from kouyin.errors import AudioError, UsageError
from kouyin.model.scorer import Scorer


@pytest.fixture(scope="module")
def speech():
    """Long enough for several segments."""
    return voices.utterance(voices.OTHER_BOTH, 200, 0, 30)


def pcm(samples):
    return (samples * 32768).astype("<i2").tobytes()


def feed(stream, audio, size):
    results = (stream.feed(audio[at : at + size]) for at in range(0, len(audio), size))
    return [result for result in results if result]


@pytest.mark.parametrize("size", [641, 10**7])
@pytest.mark.parametrize(("rate", "step"), [(16000, 1), (8000, 2)])
def test_the_last_result_is_that_of_the_file(model, speech, size, rate, step):
    audio, priors = pcm(speech[::step]), {"north": 0.7}
    stream = model.stream(rate, priors=priors)
    feed(stream, audio, size)
    whole = model.identify(audio, sample_rate=rate, encoding="s16le", priors=priors)
    assert whole.probabilities
    assert stream.finish() == stream.finish() == whole
    assert stream.seconds == pytest.approx(30)


def test_arrays_give_a_result_about_every_second_of_speech(model, speech):
    stream = model.stream()
    results = feed(stream, speech, 320)
    steps = np.diff([0, *(result.speech_seconds for result in results)])
    assert len(steps) > 20
    assert 0.99 < steps.min() <= steps.max() < 1.3
    assert {result.accent for result in results[2:]} == {"south"}
    assert stream.finish() == model.identify(speech, sample_rate=16000)


@pytest.mark.parametrize(("size", "most"), [(1600, 1.7), (10**7, 1.2)])
def test_work_does_not_grow_and_a_backlog_is_cheaper(model, speech, monkeypatch, size, most):
    lengths, extract = [], Scorer.extract
    monkeypatch.setattr(Scorer, "extract", lambda m, x: lengths.append(len(x)) or extract(m, x))
    stream = model.stream()
    feed(stream, np.tile(speech, 2), size)
    seconds = stream.finish().speech_seconds
    assert sum(lengths) / 16000 < most * seconds
    assert max(lengths) <= 12 * 16000


def test_a_long_call_goes_on_giving_updates_and_ends_as_its_file(model, speech):
    audio, stream = np.tile(speech, 5), model.stream()
    steps = np.diff([result.speech_seconds for result in feed(stream, audio, 3200)])
    assert 0.9 < steps.min() <= steps.max() < 1.5
    assert stream.finish() == model.identify(audio, sample_rate=16000)


def test_silence_gives_no_update(model):
    stream = model.stream()
    assert not feed(stream, bytes(96000), 640)
    assert stream.feed(b"") is None
    assert stream.finish().status == model.stream().finish().status == "no_speech"


@pytest.mark.parametrize(
    ("chunk", "error"),
    [
        ("text", UsageError),
        (640, UsageError),
        (np.zeros((2, 320)), AudioError),
        (np.full(320, np.nan), AudioError),
    ],
)
def test_a_bad_chunk_is_refused(model, chunk, error):
    with pytest.raises(error):
        model.stream().feed(chunk)


def test_misuse_is_refused(model):
    for options in ({"sample_rate": 1}, {"encoding": "mp3"}, {"priors": {"east": 1}}):
        with pytest.raises(UsageError):
            model.stream(**options)
    stream = model.stream()
    stream.feed(bytes(2))
    with pytest.raises(UsageError, match="not both"):
        stream.feed(np.zeros(2))
    stream.finish()
    with pytest.raises(UsageError, match="finished"):
        stream.feed(bytes(2))


def test_a_g711_call_is_at_8_khz_unless_told_otherwise(model):
    stream = model.stream(encoding="mulaw")
    stream.feed(bytes(8000))
    stream.finish()
    assert stream.seconds == pytest.approx(1)
