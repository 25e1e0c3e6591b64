"""Zhao et al. 2015, section 4.2: GMM symbolisation, after Gu et al."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import check_range
from kouyin.learners.gmm import ROWS_A_GAUSSIAN, Mixture, fit_gmm
from kouyin.methods.classic.base import sample_rows, too_little
from kouyin.methods.classic.features import ZhaoMfccSettings
from kouyin.methods.classic.gmm_method import likelihoods
from kouyin.methods.classic.svm_method import SvmMethod, frequencies, thin
from kouyin.methods.contract import Examples, Extractor, Features
from kouyin.workers import local_workers


@dataclass(frozen=True)
class GmmTokens(SvmMethod, ZhaoMfccSettings):
    """An SVM on how often each Gaussian, and each pair in turn, is a frame's most probable."""

    name: ClassVar[str] = "gmm-tokens"
    kernel: str = "polynomial"
    frames: int = 100_000
    """The most frames, of all labels together, that train the one GMM."""
    gaussians: int = 384
    """With too little speech for so many, there are fewer."""
    bigrams: int = 1024
    """How many of the commonest pairs count. Most of the others never occur."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("gaussians", self.gaussians, 2, whole=True)
        check_range("bigrams", self.bigrams, 0, whole=True)

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"mfcc": self.mfcc_extractor()}

    def fit(self, examples: Examples, seed: int) -> Arrays:
        frames = sample_rows(examples, np.ones(len(examples), bool), "mfcc", self.frames, seed)
        if len(frames) < 2 * ROWS_A_GAUSSIAN:
            raise too_little("mfcc", "The corpus")
        with local_workers() as workers:
            mixture = fit_gmm(frames, self.gaussians, seed, self.iterations, workers.map)
            size = len(mixture.weights)

            rows, _ = thin(examples.targets, examples.weights, self.svm_stretches, seed)
            heard = workers.map(lambda row: mixture.tokens(examples.features[row]["mfcc"]), rows)
            tokens = dict(zip(rows, heard, strict=True))
            pairs = np.concatenate([_pairs(sequence, size) for sequence in tokens.values()])
            kinds, counts = np.unique(pairs, return_counts=True)
            bigrams = np.sort(kinds[np.argsort(-counts, kind="stable")[: self.bigrams]])

            svm = self._fit_svm(
                examples, lambda row: _vector(tokens[row], size, bigrams), seed, workers
            )
        return mixture.to_arrays("gmm") | {"bigrams": bigrams} | svm

    def score(self, learnt: Arrays, features: Features) -> tuple[Array, float]:
        mixture, rows = Mixture.from_arrays(learnt, "gmm"), features["mfcc"]
        vector = _vector(mixture.tokens(rows), len(mixture.weights), learnt["bigrams"])
        return self._svm_scores(learnt, vector), float(likelihoods([mixture], rows)[0])


def _pairs(tokens: Array, size: int) -> Array:
    """One number for each token and its successor."""
    return tokens[:-1] * size + tokens[1:]


def _vector(tokens: Array, size: int, bigrams: Array) -> Array:
    """The frequencies of the tokens, of the sorted `bigrams`, and of all other pairs together."""
    pairs = _pairs(tokens, size)
    places = np.searchsorted(bigrams, pairs)
    places[np.append(bigrams, -1)[places] != pairs] = len(bigrams)
    return np.concatenate([frequencies(tokens, size), frequencies(places, len(bigrams) + 1)])
