"""What the methods of the two papers share: sampling frames, and ending in GMMs or an SVM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, product, takewhile

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import CorpusError, UsageError, check_range
from kouyin.learners.folds import speaker_folds
from kouyin.learners.gmm import ROWS_A_GAUSSIAN, Mixture, fit_gmm
from kouyin.learners.svm import KERNELS, Choice, Svm, best_choice, fit_svm
from kouyin.methods.contract import Examples, Features, Method
from kouyin.workers import Workers, local_workers

Mixtures = dict[str, list[Mixture]]
"""For each stream, a mixture a label."""

_SEARCH_STRETCHES = 1000
_SEARCH_C = (1.0, 0.125, 8.0)
_SEARCH_GAMMA = (0.25, 1.0)


@dataclass(frozen=True)
class ClassicMethod(Method):
    frames: int = 50_000
    """The most frames of a label that train its GMM or codewords. More are sampled."""
    iterations: int = 20
    """The most steps of EM or k-means."""

    def __post_init__(self) -> None:
        check_range("frames", self.frames, 100, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)
        for extractor in self.streams.values():
            extractor(np.empty(0, np.float32))  # checks its settings


@dataclass(frozen=True)
class GmmMethod(ClassicMethod):
    """A GMM for each label and stream. With one stream, the highest likelihood wins."""

    gaussians: int = 64
    """A label with too little speech for so many gets fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("gaussians", self.gaussians, 1, whole=True)

    def fit(self, examples: Examples, seed: int) -> Arrays:
        with local_workers() as workers:
            (mixtures,) = self._fit_mixtures(examples, [], seed, workers)
        return self._store(mixtures)

    def score(self, learnt: Arrays, features: Features) -> tuple[Array, float]:
        ((stream, mixtures),) = self._restore(learnt).items()
        scores = likelihoods(mixtures, features[stream])
        return scores, float(scores.max())

    def _fit_mixtures(
        self, examples: Examples, subsets: Sequence[Array], seed: int, workers: Workers
    ) -> list[Mixtures]:
        """The mixtures of all the examples, then those of each subset.

        Where a subset lacks a label, as when it has one speaker, the first set's mixture stands in.
        """
        masks = [np.ones(len(examples), bool), *subsets]

        def fit_one(job: tuple[int, str, int]) -> Mixture | None:
            index, stream, label = job
            mask = masks[index] & examples.targets[:, label]
            if mask.any():
                rows = sample_rows(examples, mask, stream, self.frames, seed)
                if len(rows) >= ROWS_A_GAUSSIAN:
                    return fit_gmm(rows, self.gaussians, seed, self.iterations)
            if index == 0:
                raise too_little(stream, f"The label {examples.labels[label]!r}")
            return None

        labels = range(len(examples.labels))
        jobs = list(product(range(len(masks)), self.streams, labels))
        fitted = dict(zip(jobs, workers.map(fit_one, jobs), strict=True))
        found = {job: mixture for job, mixture in fitted.items() if mixture}
        return [
            {
                stream: [found.get((index, stream, k), found[0, stream, k]) for k in labels]
                for stream in self.streams
            }
            for index in range(len(masks))
        ]

    def _store(self, mixtures: Mixtures) -> Arrays:
        arrays: Arrays = {}
        for stream in self.streams:
            for label, mixture in enumerate(mixtures[stream]):
                arrays |= mixture.to_arrays(f"{stream}.{label}")
        return arrays

    def _restore(self, learnt: Arrays) -> Mixtures:
        def of(stream: str) -> list[Mixture]:
            prefixes = (f"{stream}.{label}" for label in count())
            stored = takewhile(lambda prefix: f"{prefix}.means" in learnt, prefixes)
            return [Mixture.from_arrays(learnt, prefix) for prefix in stored]

        return {stream: of(stream) for stream in self.streams}


@dataclass(frozen=True)
class SvmMethod(ClassicMethod):
    """Ends in an SVM on one vector a stretch."""

    kernel: str = "linear"
    """Or "polynomial" or "rbf"; "search" tries them all."""
    c: float = 1.0
    """The cost of an error; 0 searches for it."""
    gamma: float = 1.0
    """The kernel's scale, relative to one over the vector's length; 0 searches for it."""
    degree: int = 3
    """Of the polynomial kernel."""
    inner_folds: int = 3
    """Folds by speaker within training, for searching and for held-out scores."""
    svm_stretches: int = 5000
    """About the most stretches that train the SVM, whose cost grows with their square."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel not in (*KERNELS, "search"):
            raise UsageError(f"kernel must be {', '.join(KERNELS)} or search, not {self.kernel!r}.")
        check_range("c", self.c, 0)
        check_range("gamma", self.gamma, 0, 100)
        check_range("degree", self.degree, 1, 8, whole=True)
        check_range("inner_folds", self.inner_folds, 2, whole=True)
        check_range("svm_stretches", self.svm_stretches, 10, whole=True)

    def _folds(self, examples: Examples, seed: int) -> Array:
        strata = np.unique(examples.targets, axis=0, return_inverse=True)[1].ravel()
        return speaker_folds(examples.speakers, strata, self.inner_folds, seed)

    def _fit_svm(
        self, examples: Examples, vector: Callable[[int], Array], seed: int, workers: Workers
    ) -> Arrays:
        """Train on `vector(row)` for a sample of the labelled rows."""
        even = even_weights(examples.targets, examples.weights)
        rows, weights = thin(examples.targets, even, self.svm_stretches, seed)
        vectors, targets = np.array(list(workers.map(vector, rows))), examples.targets[rows]
        few, their_weights = thin(targets, weights, _SEARCH_STRETCHES, seed)
        folds = self._folds(examples, seed)[rows][few]
        choice = best_choice(
            vectors[few], targets[few], their_weights, folds, self._choices(), workers.map
        )
        return fit_svm(vectors, targets, weights, choice, workers.map).to_arrays("svm")

    def _svm_scores(self, learnt: Arrays, vector: Array) -> Array:
        return Svm.from_arrays(learnt, "svm").scores(vector[None])[0]

    def _choices(self) -> list[Choice]:
        """The grid to search, simplest first."""
        choices = []
        for kernel in KERNELS if self.kernel == "search" else (self.kernel,):
            # With a linear kernel gamma only rescales C, and a polynomial one gets slow with it.
            gammas = {"linear": (1.0,), "polynomial": _SEARCH_GAMMA[:1], "rbf": _SEARCH_GAMMA}
            for c, gamma in product(
                (self.c,) if self.c else _SEARCH_C, (self.gamma,) if self.gamma else gammas[kernel]
            ):
                choices.append(Choice(kernel, float(c), float(gamma), self.degree))
        return choices


def sample_rows(examples: Examples, mask: Array, stream: str, limit: int, seed: int) -> Array:
    return examples.select(mask).sample(stream, limit, np.random.default_rng(seed))


def even_weights(targets: Array, weights: Array) -> Array:
    """Weights by which all labels count the same, as the vote needs, whatever their hierarchy."""
    shares = targets / np.maximum(targets.sum(axis=1, keepdims=True), 1)
    totals = weights @ shares
    return weights * (shares @ (totals.mean() / np.maximum(totals, 1e-12)))


def thin(targets: Array, weights: Array, limit: int, seed: int) -> tuple[Array, Array]:
    """About `limit` labelled rows at most, and their new weights, whose mean is 1.

    Rare labels keep all their rows, and every label keeps its share of the weight.
    """
    labelled = np.flatnonzero(targets.any(axis=1))
    kinds = np.unique(targets[labelled], axis=0, return_inverse=True)[1].ravel()
    groups = sorted((labelled[kinds == kind] for kind in np.unique(kinds)), key=len)
    rng, new_weights = np.random.default_rng(seed), np.zeros(len(targets))
    for done, group in enumerate(groups):
        kept = rng.permutation(group)[: max(1, limit // (len(groups) - done))]
        new_weights[kept] = weights[kept] * weights[group].sum() / weights[kept].sum()
        limit -= len(kept)
    rows = np.flatnonzero(new_weights)
    return rows, new_weights[rows] / new_weights[rows].mean()


def likelihoods(mixtures: Sequence[Mixture], rows: Array) -> Array:
    """Each mixture's mean log-likelihood a row. No rows favour none, and fit all poorly."""
    if not len(rows):
        return np.full(len(mixtures), poor_fit(rows))
    return np.array([mixture.log_likelihood(rows) for mixture in mixtures])


def poor_fit(rows: Array) -> float:
    """The fit of a stretch with no rows: finite, and below that of any ordinary speech."""
    return -5.0 * rows.shape[1]


def frequencies(tokens: Array, kinds: int) -> Array:
    """The root of each token's frequency, which is about as noisy for rare ones as for common."""
    return np.sqrt(np.bincount(tokens, minlength=kinds) / max(1, len(tokens)), dtype=np.float32)


def too_little(stream: str, owner: str) -> CorpusError:
    missing = "voiced runs (syllables with a pitch)" if stream == "pitch" else "frames of speech"
    return CorpusError(f"{owner} has too few {missing} to learn from. Add clips.")
