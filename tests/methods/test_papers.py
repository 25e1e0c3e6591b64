"""The papers' methods hear what they should, on speech whose accents differ in known ways."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from voices import HALF_EACH, OTHER_BOTH, OTHER_TONES, OTHER_VOWELS, STANDARD, gender, utterance

from kouyin.errors import CorpusError, UsageError
from kouyin.methods import create
from kouyin.methods.classic.svm import even_weights, thin
from kouyin.methods.contract import Examples


def named(name):
    return lambda **settings: create(name, settings)


MfccGmm, PitchGmm, GmmSvm, BagOfPhonemes, GmmTokens = map(
    named, ["mfcc-gmm", "pitch-gmm", "gmm-svm", "bag-of-phonemes", "gmm-tokens"]
)
SMALL = [
    MfccGmm(gaussians=8),
    PitchGmm(gaussians=8),
    GmmSvm(gaussians=8),
    BagOfPhonemes(codewords=32),
    GmmTokens(gaussians=16),
]
each_method = pytest.mark.parametrize("method", SMALL, ids=lambda method: method.name)
SECONDS = 1.5

speak = cache(utterance)


@cache
def extract(extractor, accent, speaker, seed):
    return extractor(speak(accent, speaker, seed, SECONDS))


def examples_of(method, accents, speakers=range(8), clips=4):
    """No speaker has two accents."""
    rows = [
        (label, 100 * label + speaker, seed)
        for label in range(len(accents))
        for speaker in speakers
        for seed in range(clips)
    ]
    labels, voices, _ = np.array(rows).T
    return Examples(
        features=[
            {name: extract(e, accents[label], *clip) for name, e in method.streams.items()}
            for label, *clip in rows
        ],
        labels=tuple("abc"[: len(accents)]),
        targets=np.eye(len(accents), dtype=bool)[labels],
        weights=np.ones(len(rows)),
        speakers=voices,
        genders=np.array([gender(voice) for voice in voices]),
        seconds=np.full(len(rows), SECONDS),
    )


def accuracy(method, accents, speakers=8, clips=4):
    parameters = method.fit(examples_of(method, accents, range(speakers), clips), 0)
    unseen = examples_of(method, accents, range(50, 50 + 2 * speakers), clips)
    winners = [method.score(parameters, features)[0].argmax() for features in unseen.features]
    return np.mean(winners == unseen.targets.argmax(axis=1))


def assert_finite(method, parameters, features, labels):
    scores, fit = method.score(parameters, features)
    assert scores.shape == (labels,)
    assert np.isfinite([*scores, fit]).all()
    assert all(np.isfinite(array).all() for array in parameters.values())


def test_pitch_tells_tones_apart():
    assert accuracy(PitchGmm(gaussians=8), (STANDARD, OTHER_TONES)) > 0.9


def test_only_cepstra_tell_vowels_apart():
    assert accuracy(MfccGmm(), (STANDARD, OTHER_VOWELS)) > 0.95
    assert 0.38 < accuracy(PitchGmm(gaussians=8), (STANDARD, OTHER_VOWELS)) < 0.62


def test_the_svm_beats_both_of_its_parts_when_each_holds_half_the_evidence():
    mfcc, pitch, both = (
        accuracy(method(gaussians=16), (STANDARD, HALF_EACH), speakers=12, clips=8)
        for method in (MfccGmm, PitchGmm, GmmSvm)
    )
    assert min(mfcc, pitch) > 0.6
    assert both > max(mfcc, pitch) + 0.03


@pytest.mark.parametrize("method", [BagOfPhonemes(), GmmTokens()], ids=["bag", "tokens"])
def test_zhaos_methods_tell_vowels_apart(method):
    assert accuracy(method, (STANDARD, OTHER_VOWELS)) > 0.95


def test_three_accents_that_need_both_cues():
    assert accuracy(GmmSvm(gaussians=8), (STANDARD, OTHER_TONES, OTHER_VOWELS)) > 0.9


def test_methods_share_their_features():
    both = MfccGmm(window_ms=20).streams | PitchGmm(gaussians=4).streams
    assert repr(GmmSvm().streams) == repr(both)
    assert repr(BagOfPhonemes().streams) == repr(GmmTokens().streams)
    assert MfccGmm(window_ms=25).streams != MfccGmm().streams


def test_features_have_the_papers_sizes():
    shapes = [
        extract(*method.streams.values(), STANDARD, 0, 0).shape
        for method in (MfccGmm(), MfccGmm(energy="none"), BagOfPhonemes(), PitchGmm())
    ]
    assert shapes[:3] == [(149, 26), (149, 24), (90, 12)]
    assert shapes[3][1] == 3


@each_method
def test_same_model_with_any_number_of_cores(method, fit_on_cores):
    examples = examples_of(method, (STANDARD, OTHER_BOTH))
    np.testing.assert_equal(*(fit_on_cores(n, lambda: method.fit(examples, 0)) for n in (1, 3)))


@each_method
@pytest.mark.parametrize("clips", [1, 3])
def test_one_speaker_a_label_and_the_papers_sizes(method, clips):
    method = type(method)()
    examples = examples_of(method, (STANDARD, OTHER_BOTH), range(1), clips)
    if "pitch" in method.streams and clips == 1:
        with pytest.raises(CorpusError, match="'a' has too few voiced runs"):
            method.fit(examples, 0)
    else:
        assert_finite(method, method.fit(examples, 0), examples.features[0], 2)


@each_method
def test_partial_and_missing_labels_and_a_lone_speaker(method):
    examples = examples_of(method, (STANDARD, OTHER_BOTH, OTHER_VOWELS))
    examples.targets[examples.speakers > 200] = [False, True, True]
    examples.targets[examples.speakers > 201] = False
    examples.weights[examples.speakers > 201] = 0
    assert_finite(method, method.fit(examples, 0), examples.features[0], 3)


@each_method
def test_segments_with_nothing_in_them(method):
    examples = examples_of(method, (STANDARD, OTHER_BOTH))
    empty, silent = (
        {
            name: extractor(np.zeros(length, np.float32))
            for name, extractor in method.streams.items()
        }
        for length in (0, 16000)
    )
    parameters = method.fit(replace(examples, features=[empty, silent, *examples.features[2:]]), 0)
    for features in (empty, silent):
        assert_finite(method, parameters, features, 2)
    assert method.score(parameters, empty)[1] < method.score(parameters, examples.features[5])[1]
    with pytest.raises(CorpusError, match="too few"):
        method.fit(replace(examples, features=[empty] * len(examples)), 0)


@pytest.mark.parametrize(("speakers", "groups"), [(10, 4), (9, 2)])
def test_a_gender_needs_five_speakers_for_its_own_codewords(speakers, groups):
    examples = examples_of(BagOfPhonemes(), (STANDARD, OTHER_BOTH), range(speakers), 1)
    assert len(BagOfPhonemes(codewords=31).fit(examples, 0)["codebook"]) == 31
    assert len(BagOfPhonemes(codewords=groups).fit(examples, 0)["codebook"]) == groups
    if groups > 2:
        with pytest.raises(CorpusError, match="among 4 groups"):
            BagOfPhonemes(codewords=3).fit(examples, 0)


def test_thinning_spares_rare_labels_and_keeps_the_balance():
    labels = np.repeat([0, 1, 2], [1000, 10, 50])
    rows, weights = thin(np.eye(3, 2, dtype=bool)[labels], np.array([1, 100, 0])[labels], 100, 0)
    assert np.bincount(labels[rows]).tolist() == [90, 10]
    np.testing.assert_allclose(np.bincount(labels[rows], weights), [50, 50])


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        (MfccGmm, {"gaussians": 0}),
        (MfccGmm, {"energy": "loud"}),
        (PitchGmm, {"floor_hz": -1}),
        (PitchGmm, {"min_frames": 2}),
        (GmmSvm, {"kernel": "sigmoid"}),
        (GmmSvm, {"gaussians": 1.5}),
        (BagOfPhonemes, {"codewords": 0}),
        (BagOfPhonemes, {"c": -1}),
        (GmmTokens, {"bigrams": -1}),
    ],
)
def test_names_a_wrong_setting(method, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        method(**wrong)


def test_the_svm_weighs_a_lone_branch_no_more_than_any_other_label():
    targets = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]], bool)
    assert even_weights(targets, np.array([1.5, 0.75, 0.75, 0])).tolist() == [1, 1, 1, 0]
