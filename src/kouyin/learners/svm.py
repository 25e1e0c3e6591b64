"""One-against-one support vector machines. scikit-learn's LIBSVM fits; NumPy predicts.

Kernels are matrix products taken here, once for all pairs of labels, which is many times faster
than LIBSVM's own loops on long vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.learners.kmeans import Spread
from kouyin.workers import check_cancelled

KERNELS = ("linear", "polynomial", "rbf")

_FARTHEST = 5  # standard deviations, so that one wild value cannot decide


class Choice(NamedTuple):
    """A kernel and its parameters. Inputs are standardised, and `gamma` is relative to LIBSVM's
    default of one over their number, so the same values suit any data."""

    kernel: str = "linear"
    c: float = 1.0
    gamma: float = 1.0
    degree: int = 3

    def similarities(self, rows: Array, others: Array) -> Array:
        """The kernel of each of `rows` with each of `others`."""
        scale = self.gamma / rows.shape[1]
        values = (rows * scale) @ others.T
        if self.kernel == "polynomial":
            values += 1
            values **= self.degree
        elif self.kernel == "rbf":
            values *= 2
            values -= scale * np.vecdot(rows, rows)[:, None]
            values -= scale * np.vecdot(others, others)
            np.exp(values, out=values)
        return values


@dataclass(frozen=True, eq=False)
class Svm:
    """A machine for each pair of labels, in the order of `itertools.combinations`."""

    choice: Choice
    mean: Array
    deviation: Array
    support: Array
    """(vectors, values), shared by the pairs."""
    coefficients: Array
    """(vectors, pairs)."""
    intercepts: Array

    def to_arrays(self, prefix: str) -> Arrays:
        kernel, *numbers = self.choice
        arrays = {name: getattr(self, name) for name in self.__match_args__}
        arrays["choice"] = np.array([KERNELS.index(kernel), *numbers], float)
        return {f"{prefix}.{name}": np.ascontiguousarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> "Svm":
        choice, *rest = (arrays[f"{prefix}.{name}"] for name in cls.__match_args__)
        kernel, c, gamma, degree = choice.tolist()
        return cls(Choice(KERNELS[int(kernel)], c, gamma, int(degree)), *rest)

    def scores(self, rows: Array) -> Array:
        """(rows, labels): each label's worst margin against another.

        A label that wins all of its pairs, and so the vote, is the only one above zero.
        """
        inputs = _standardise(rows, self.mean, self.deviation)
        margins = self.choice.similarities(inputs, self.support) @ self.coefficients
        margins += self.intercepts
        labels = int((2 * len(self.intercepts)) ** 0.5) + 1
        first, second = zip(*combinations(range(labels), 2), strict=True)
        table = np.full((len(rows), labels, labels), np.inf)
        table[:, first, second], table[:, second, first] = margins, -margins
        return table.min(axis=2)


def fit_svm(
    rows: Array, targets: Array, weights: Array, choice: Choice, spread: Spread = map
) -> Svm:
    """Fit to `targets`, (rows, labels) of bool. Time and memory grow with the square of the rows.

    A row takes part in the pairs of which exactly one label is set.
    """
    from sklearn.svm import SVC

    mean, deviation = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    deviation[deviation < 1e-9] = 1
    inputs = _standardise(rows, mean, deviation)
    gram = choice.similarities(inputs, inputs)

    def fit_pair(pair: tuple[int, int]) -> tuple[Array, float]:
        check_cancelled()
        first, second = targets[:, pair].T
        used = np.flatnonzero((first != second) & (weights > 0))
        coefficients, sides = np.zeros(len(rows)), first[used]
        if sides.all() or not sides.any():  # a label without rows loses; two of them draw
            return coefficients, float(sides.any()) - float((~sides).any())
        machine = SVC(C=choice.c, kernel="precomputed", random_state=0)
        machine.fit(gram[np.ix_(used, used)].astype(float), sides, sample_weight=weights[used])
        coefficients[used[machine.support_]] = machine.dual_coef_[0]
        return coefficients, machine.intercept_[0]

    fitted = list(spread(fit_pair, combinations(range(targets.shape[1]), 2)))
    coefficients, intercepts = (np.array(column).T for column in zip(*fitted, strict=True))
    if choice.kernel == "linear":  # the support vectors add up to one for each pair
        support, coefficients = coefficients.T @ inputs, np.eye(len(fitted))
    else:
        needed = coefficients.any(axis=1)
        support, coefficients = inputs[needed], coefficients[needed]
    return Svm(choice, mean, deviation, support.astype(np.float32), coefficients, intercepts)


def best_choice(
    rows: Array,
    targets: Array,
    weights: Array,
    folds: Array,
    choices: Sequence[Choice],
    spread: Spread = map,
) -> Choice:
    """The choice with the best weighted accuracy across `folds`; the earliest wins a tie."""
    if len(choices) == 1 or len(np.unique(folds)) < 2:
        return choices[0]

    def accuracy(choice: Choice) -> float:
        right = np.zeros(len(rows), bool)
        for fold in np.unique(folds):
            held = folds == fold
            svm = fit_svm(rows[~held], targets[~held], weights[~held], choice)
            right[held] = targets[held, svm.scores(rows[held]).argmax(axis=1)]
        return weights[right].sum()

    return choices[int(np.argmax(list(spread(accuracy, choices))))]


def _standardise(rows: Array, mean: Array, deviation: Array) -> Array:
    return ((rows - mean) / deviation).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
