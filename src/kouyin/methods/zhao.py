"""Zhao et al. 2015: frames become tokens, and an SVM tells accents by their frequencies."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import CorpusError, check_range
from kouyin.learners.gmm import ROWS_A_GAUSSIAN, Mixture, fit_gmm
from kouyin.learners.kmeans import fit_kmeans, nearest
from kouyin.methods.classic.features import ClassicMethod, MfccFrames
from kouyin.methods.classic.gmm import (
    Clustering,
    GmmTrainer,
    likelihoods,
    poor_fit,
    sample_rows,
    too_little,
)
from kouyin.methods.classic.svm import SvmTrainer, svm_scores, thin
from kouyin.methods.contract import Examples, Features
from kouyin.workers import Workers, local_workers

# Sections 2 and 4: 1,024 points every 256, and 12 cepstra (c0 too) of 12 filters.
_MFCC = MfccFrames(
    window_ms=64.0,
    step_ms=16.0,
    channels=12,
    ceps=11,
    preemphasis=0.95,
    lifter=0.0,
    power=True,
    energy="c0",
    deltas=0,
)
_FEWEST_SPEAKERS = 5  # for a gender to have codewords of its own
_FRAMES_A_CODEWORD = 4


@dataclass(frozen=True)
class CodebookTrainer(Clustering):
    codewords: int = 696
    """Shared equally among labels and genders. One with too little speech gets fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("codewords", self.codewords, 2, whole=True)

    def fit(self, examples: Examples, seed: int, workers: Workers) -> Array:
        groups = []
        for label, rows in zip(examples.labels, examples.targets.T, strict=True):
            masks = _by_gender(examples, rows)
            groups += [(label, mask, self.frames // len(masks)) for mask in masks]
        if self.codewords < len(groups):
            raise CorpusError(
                f"{self.codewords} codewords cannot be shared among {len(groups)} groups of label "
                "and gender. Ask for more."
            )

        def cluster(index: int) -> Array:
            label, mask, limit = groups[index]
            rows = sample_rows(examples, mask, "mfcc", limit, seed)
            share = len(range(index, self.codewords, len(groups)))
            count = min(share, len(rows) // _FRAMES_A_CODEWORD)
            if not count:
                raise too_little("mfcc", f"The label {label!r}")
            return fit_kmeans(rows, count, seed, self.iterations)

        return np.concatenate(list(workers.map(cluster, range(len(groups)))))


@dataclass(frozen=True)
class BagOfPhonemes(ClassicMethod):
    """Section 3: an SVM on the histogram of each frame's nearest codeword."""

    name = "bag-of-phonemes"
    codebook: CodebookTrainer = CodebookTrainer()
    svm: SvmTrainer = SvmTrainer()
    mfcc: MfccFrames = _MFCC

    def fit(self, examples: Examples, seed: int) -> Arrays:
        with local_workers() as workers:
            codebook = self.codebook.fit(examples, seed, workers)

            def vector(row: int) -> Array:
                return _frequencies(
                    nearest(examples.features[row]["mfcc"], codebook), len(codebook)
                )

            return {"codebook": codebook} | self.svm.fit(examples, vector, seed, workers)

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        rows, codebook = features["mfcc"], parameters["codebook"]
        words = nearest(rows, codebook)
        distances = np.linalg.norm(rows - codebook[words], axis=1)
        fit = -float(distances.mean()) if len(rows) else poor_fit(rows)
        return svm_scores(parameters, _frequencies(words, len(codebook))), fit


@dataclass(frozen=True)
class GmmTokens(ClassicMethod):
    """Section 4.2, after Gu et al.: an SVM on the unigrams and bigrams of a GMM tokeniser."""

    name = "gmm-tokens"
    gmm: GmmTrainer = GmmTrainer(frames=100_000, gaussians=384)
    """There is one GMM, of all labels together."""
    svm: SvmTrainer = SvmTrainer(kernel="polynomial")
    mfcc: MfccFrames = _MFCC
    bigrams: int = 1024
    """How many of the commonest pairs count. Most of the others never occur."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("gaussians", self.gmm.gaussians, 2, whole=True)
        check_range("bigrams", self.bigrams, 0, whole=True)

    def fit(self, examples: Examples, seed: int) -> Arrays:
        frames = sample_rows(examples, np.ones(len(examples), bool), "mfcc", self.gmm.frames, seed)
        if len(frames) < 2 * ROWS_A_GAUSSIAN:
            raise too_little("mfcc", "The corpus")
        with local_workers() as workers:
            mixture = fit_gmm(frames, self.gmm.gaussians, seed, self.gmm.iterations, workers.map)
            size = len(mixture.weights)

            rows, _ = thin(examples.targets, examples.weights, self.svm.svm_stretches, seed)
            sequences = workers.map(
                lambda row: mixture.tokens(examples.features[row]["mfcc"]), rows
            )
            tokens = dict(zip(rows, sequences, strict=True))
            pairs = np.concatenate([_pairs(sequence, size) for sequence in tokens.values()])
            kinds, counts = np.unique(pairs, return_counts=True)
            bigrams = np.sort(kinds[np.argsort(-counts, kind="stable")[: self.bigrams]])

            svm = self.svm.fit(
                examples, lambda row: _vector(tokens[row], size, bigrams), seed, workers
            )
        return mixture.to_arrays("gmm") | {"bigrams": bigrams} | svm

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        mixture, rows = Mixture.from_arrays(parameters, "gmm"), features["mfcc"]
        vector = _vector(mixture.tokens(rows), len(mixture.weights), parameters["bigrams"])
        return svm_scores(parameters, vector), float(likelihoods([mixture], rows)[0])


def _pairs(tokens: Array, size: int) -> Array:
    """One number for each token and its successor."""
    return tokens[:-1] * size + tokens[1:]


def _vector(tokens: Array, size: int, bigrams: Array) -> Array:
    """The frequencies of the tokens, of the sorted `bigrams`, and of all other pairs together."""
    pairs = _pairs(tokens, size)
    places = np.searchsorted(bigrams, pairs)
    places[np.append(bigrams, -1)[places] != pairs] = len(bigrams)
    return np.concatenate([_frequencies(tokens, size), _frequencies(places, len(bigrams) + 1)])


def _frequencies(tokens: Array, kinds: int) -> Array:
    """The root of each token's frequency, which is about as noisy for rare ones as for common."""
    return np.sqrt(np.bincount(tokens, minlength=kinds) / max(1, len(tokens)), dtype=np.float32)


def _by_gender(examples: Examples, rows: Array) -> list[Array]:
    """Split a mask by gender. Genders with few speakers join the one with the most."""
    masks = [rows & (examples.genders == gender) for gender in np.unique(examples.genders[rows])]
    speakers = [len(np.unique(examples.speakers[mask])) for mask in masks]
    others = [
        mask
        for index, mask in enumerate(masks)
        if speakers[index] >= _FEWEST_SPEAKERS and index != np.argmax(speakers)
    ]
    return [rows & ~np.any(others, axis=0), *others]
