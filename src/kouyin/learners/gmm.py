"""Gaussian mixtures with diagonal covariances, trained by EM on cache-sized float32 blocks.

A Gaussian's log density is linear in (1, x, x²), and those are also the statistics that EM
gathers. So an iteration is two matrix products and one exponential.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.learners.kmeans import Spread, fit_kmeans, nearest
from kouyin.workers import check_cancelled

ROWS_A_GAUSSIAN = 8
"""A mixture gets fewer Gaussians than asked rather than fewer rows for each than this."""

_BLOCK_VALUES = 1 << 19  # enough to hide NumPy's overhead, few enough to stay in cache
_VARIANCE_FLOOR = 0.01  # of the data's variance, as is usual with HTK
_KMEANS_ROWS_A_GAUSSIAN = 200
_MOST_BATCHES, _BATCH_ROWS_A_GAUSSIAN, _WHOLE_STEPS = 6, 100, 2
_SETTLED = 1e-3  # gain in log-likelihood a row
_RECENT: dict[tuple[int, ...], "Mixture"] = {}
_MOST_RECENT = 256


@dataclass(frozen=True, eq=False)
class Mixture:
    """`weights` is (gaussians,); `means` and `variances` are (gaussians, values)."""

    weights: Array
    means: Array
    variances: Array

    def to_arrays(self, prefix: str) -> Arrays:
        return {f"{prefix}.{name}": getattr(self, name) for name in self.__match_args__}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> "Mixture":
        """The same arrays give the same mixture, whose planes cost as much as a short segment."""
        own = [arrays[f"{prefix}.{name}"] for name in cls.__match_args__]
        # A kept mixture holds its arrays, so no others can have their ids.
        if (mixture := _RECENT.get(key := tuple(map(id, own)))) is None:
            if len(_RECENT) >= _MOST_RECENT:
                _RECENT.clear()
            mixture = _RECENT[key] = cls(*own)
        return mixture

    def log_likelihood(self, rows: Array) -> float:
        """The mean over `rows`, of which there must be one or more."""
        joints = (self._own_planes @ block for block in self._blocks(rows))
        return sum(_exponentiate(joint)[1] for joint in joints) / len(rows)

    def tokens(self, rows: Array) -> Array:
        """Each row's most probable Gaussian."""
        best = ((block.T @ self._own_planes.T).argmax(axis=1) for block in self._blocks(rows))
        return np.concatenate([np.empty(0, int), *best])

    def _blocks(self, rows: Array) -> Iterator[Array]:
        return _expand(rows, self._origin, len(self.weights))

    @cached_property
    def _own_planes(self) -> Array:
        return self._planes(self._origin)

    @cached_property
    def _origin(self) -> Array:
        return self.weights @ self.means

    def _planes(self, origin: Array) -> Array:
        """Times a block expanded about `origin`, these give log(weight * density)."""
        means, precisions = self.means - origin, 1 / self.variances
        spread = (np.log(2 * np.pi * self.variances) + means**2 * precisions).sum(axis=1)
        constants = (np.log(self.weights) - spread / 2)[:, None]
        return np.hstack([constants, means * precisions, -precisions / 2], dtype=np.float32)


def fit_gmm(
    rows: Array, count: int, seed: int, iterations: int = 20, spread: Spread = map
) -> Mixture:
    """Up to `count` Gaussians: k-means, then EM until it settles or `iterations` have run.

    Where rows are plenty, all but the last steps take a batch of them in turn. That reaches the
    same likelihood in a third of the time.
    """
    count = max(1, min(count, len(rows) // ROWS_A_GAUSSIAN))
    rng = np.random.default_rng(seed)
    sample = rows[rng.permutation(len(rows))[: _KMEANS_ROWS_A_GAUSSIAN * count]]
    centres = fit_kmeans(sample, count, seed, 10, spread)
    owners = nearest(sample, centres)
    sizes = np.bincount(owners, minlength=count) + 1
    within = (sample - centres[owners]).var(axis=0, dtype=float) + _floor(sample.var(axis=0))
    mixture = Mixture(sizes / sizes.sum(), centres.astype(float), np.tile(within, (count, 1)))
    batches = min(_MOST_BATCHES, len(rows) // (_BATCH_ROWS_A_GAUSSIAN * count))
    early = max(0, iterations - _WHOLE_STEPS) if batches > 1 else 0
    for step in range(early):
        mixture = refine(mixture, rows[step % batches :: batches], 1, spread)
    return refine(mixture, rows, iterations - early, spread)


def refine(
    mixture: Mixture, rows: Array, iterations: int, spread: Spread = map, settled: float = _SETTLED
) -> Mixture:
    """Run EM from `mixture`. Sums are taken in a fixed order, however the work is spread."""
    origin = mixture._origin
    blocks = list(mixture._blocks(rows))
    before = -np.inf
    for _ in range(iterations):
        check_cancelled()
        parts = list(spread(partial(_gather, mixture._planes(origin)), blocks))
        statistics, total = (
            np.sum(column, axis=0, dtype=float) for column in zip(*parts, strict=True)
        )
        sizes, means, variances = _moments(statistics)
        floor = _floor(_moments(statistics.sum(axis=0, keepdims=True))[2])
        mixture = Mixture(sizes / sizes.sum(), origin + means, np.maximum(variances, floor))
        if total - before < settled * len(rows):
            break
        before = total
    return mixture


def _moments(statistics: Array) -> tuple[Array, Array, Array]:
    """Sizes, means and variances from sums of (1, x, x²)."""
    sizes = statistics[:, 0] + 1e-10  # a Gaussian may have lost all its rows
    averages, width = statistics[:, 1:] / sizes[:, None], statistics.shape[1] // 2
    return sizes, averages[:, :width], averages[:, width:] - averages[:, :width] ** 2


def _floor(overall_variances: Array) -> Array:
    return np.maximum(_VARIANCE_FLOOR * overall_variances, 1e-6)


def _expand(rows: Array, origin: Array, gaussians: int) -> Iterator[Array]:
    """Blocks of (1, x, x²), a column a row, with x measured from `origin` to spare float32."""
    width, step = rows.shape[1], min(max(_BLOCK_VALUES // gaussians, 256), 8192)
    for start in range(0, len(rows), step):
        part = rows[start : start + step].T
        block = np.empty((1 + 2 * width, part.shape[1]), np.float32)
        block[0] = 1
        np.subtract(part, origin.astype(np.float32)[:, None], out=block[1 : 1 + width])
        np.square(block[1 : 1 + width], out=block[1 + width :])
        yield block


def _exponentiate(joint: Array) -> tuple[Array, float]:
    """Make log joints, in place, proportional to posteriors.

    Returns each column's sum, and the total log-likelihood.
    """
    best = joint.max(axis=0)
    joint -= best
    joint.clip(-40, 0, out=joint)  # subnormal numbers would slow everything that follows
    np.exp(joint, out=joint)
    sums = np.ones(len(joint), np.float32) @ joint
    return sums, float((best + np.log(sums)).sum(dtype=float))


def _gather(planes: Array, block: Array) -> tuple[Array, float]:
    """Each Gaussian's posterior-weighted sum of (1, x, x²), and the total log-likelihood."""
    joint = planes @ block
    sums, total = _exponentiate(joint)
    joint *= 1 / sums
    return joint @ block.T, total
