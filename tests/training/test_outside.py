"""The language check and the quality of audio, from a corpus to a result."""

import numpy as np
import pytest
import voices
from media import RATE, speech

import kouyin
from kouyin.audio.augment import degraded
from kouyin.errors import UsageError

FOREIGN = voices.Accent(((9, -6, 9),), ((1000, 2700, 3600), (250, 520, 3500)))


@pytest.fixture(scope="module")
def taught(corpus, make_corpus, small_settings):
    outside = make_corpus({"粤语": FOREIGN}, first=300, clips=2, name="outside")
    return kouyin.train(corpus, outside=outside, **small_settings["neural"])


def test_an_outside_language_is_refused_by_name(taught):
    foreign, own = (
        taught.identify(speech(5, accent=accent), sample_rate=RATE)
        for accent in (FOREIGN, voices.STANDARD)
    )
    assert (foreign.status, foreign.reason) == ("unfamiliar", "cantonese")
    assert foreign.unfamiliar_seconds == foreign.speech_seconds
    assert (own.accent, own.unfamiliar_seconds) == ("north", 0)
    assert taught.labels == ["north", "south"]


def test_a_room_lowers_quality(taught):
    def quality(samples):
        return taught.scorer.score_features(taught.scorer.extract(samples), 4).quality

    clean, rng = speech(4), np.random.default_rng(0)
    assert np.mean([quality(degraded(clean, "room", rng)) for _ in range(4)]) < quality(clean) - 0.1


def test_a_method_with_no_language_check_refuses_outside_speech(corpus):
    with pytest.raises(UsageError, match="needs the method neural"):
        kouyin.train(corpus, method="mfcc-gmm", outside=corpus)


def test_the_built_in_model_refuses_what_is_not_mandarin(shared):
    clips = kouyin.read_corpora([shared / "speech/wild"], kouyin.Layout(label="kind"))
    reasons = {}
    for kind in ("cantonese", "singing", "mandarin"):
        own = [clip for clip in clips if clip.label == kind][:6]
        results = kouyin.identify_all(own, listening=kouyin.Listening(max_speech=8))
        reasons[kind] = [result.reason for result in results if result.status == "unfamiliar"]
    assert reasons["cantonese"].count("cantonese") >= 4
    assert len(reasons["singing"]) >= 2
    assert len(reasons["mandarin"]) <= 1
