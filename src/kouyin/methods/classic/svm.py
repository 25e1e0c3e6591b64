"""The SVM that ends three of the methods, and the rows that train it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import UsageError, check_range
from kouyin.learners.folds import speaker_folds
from kouyin.learners.svm import KERNELS, Choice, Svm, best_choice, fit_svm
from kouyin.methods.contract import Examples, label_shares
from kouyin.workers import Workers

_SEARCH_SEGMENTS = 1000
_SEARCH_C = (1.0, 0.125, 8.0)
_SEARCH_GAMMA = (0.25, 1.0)


@dataclass(frozen=True)
class SvmTrainer:
    """Fits an SVM on one vector a segment."""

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
    """About the most segments that train the SVM, whose cost grows with their square."""

    def __post_init__(self) -> None:
        if self.kernel not in (*KERNELS, "search"):
            raise UsageError(f"kernel must be {', '.join(KERNELS)} or search, not {self.kernel!r}.")
        check_range("c", self.c, 0)
        check_range("gamma", self.gamma, 0, 100)
        check_range("degree", self.degree, 1, 8, whole=True)
        check_range("inner_folds", self.inner_folds, 2, whole=True)
        check_range("svm_stretches", self.svm_stretches, 10, whole=True)

    def folds(self, examples: Examples, seed: int) -> Array:
        strata = np.unique(examples.targets, axis=0, return_inverse=True)[1].ravel()
        return speaker_folds(examples.speakers, strata, self.inner_folds, seed)

    def fit(
        self, examples: Examples, vector: Callable[[int], Array], seed: int, workers: Workers
    ) -> Arrays:
        """Train on `vector(row)` for a sample of the labelled rows."""
        even = even_weights(examples.targets, examples.weights)
        rows, weights = thin(examples.targets, even, self.svm_stretches, seed)
        vectors, targets = np.array(list(workers.map(vector, rows))), examples.targets[rows]
        few, their_weights = thin(targets, weights, _SEARCH_SEGMENTS, seed)
        folds = self.folds(examples, seed)[rows][few]
        choice = best_choice(
            vectors[few], targets[few], their_weights, folds, self._choices(), workers.map
        )
        return fit_svm(vectors, targets, weights, choice, workers.map).to_arrays("svm")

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


def svm_scores(parameters: Arrays, vector: Array) -> Array:
    return Svm.from_arrays(parameters, "svm").scores(vector[None])[0]


def even_weights(targets: Array, weights: Array) -> Array:
    """Weights by which all labels count the same, as the vote needs, whatever their hierarchy."""
    shares = label_shares(targets)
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
