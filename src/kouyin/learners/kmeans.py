"""k-means whose result does not depend on the number of threads, as scikit-learn's does."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.errors import CorpusError
from kouyin.workers import check_cancelled

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Runs a job on items, in order: `Workers.map`, or plain `map` where the caller is a worker."""

_BLOCK_VALUES = 1 << 16  # a block of distances stays in the processor's cache
_JOB_ROWS = 8192
_SEEDING_ROWS_A_CENTRE = 32
_SETTLED = 0.005  # the share of rows that may still be changing sides at the end


def fit_kmeans(
    rows: Array, count: int, seed: int, iterations: int = 25, spread: Spread = map
) -> Array:
    """(count, values) float32 centres, by k-means++ and up to `iterations` of Lloyd's steps."""
    if len(rows) < count:
        raise CorpusError(f"{count} clusters need at least as many frames; there are {len(rows)}.")

    from scipy.sparse import csc_array

    rows = np.ascontiguousarray(rows, dtype=np.float32)
    jobs = [rows[start : start + _JOB_ROWS] for start in range(0, len(rows), _JOB_ROWS)]
    ones, columns = np.ones(len(rows), np.float32), np.arange(len(rows) + 1)
    centres = _first_centres(rows, count, np.random.default_rng(seed))
    before = np.full(len(rows), -1)
    for _ in range(iterations):
        check_cancelled()
        owners = np.concatenate(list(spread(partial(nearest, centres=centres), jobs)))
        sums = csc_array((ones, owners, columns), shape=(count, len(rows))) @ rows
        sizes = np.bincount(owners, minlength=count)[:, None]
        np.divide(sums, sizes, out=centres, where=sizes > 0, casting="unsafe")
        if np.mean(owners != before) < _SETTLED:
            break
        before = owners
    return centres


def nearest(rows: Array, centres: Array) -> Array:
    """The index of each row's nearest centre."""
    # Measuring from the centres' mean keeps float32 exact enough for data far from zero.
    origin = centres.mean(axis=0, dtype=np.float32)
    shifted = centres - origin
    planes = np.vstack([shifted.T, -0.5 * (shifted**2).sum(axis=1)], dtype=np.float32)
    step = max(256, _BLOCK_VALUES // len(centres))
    padded = np.ones((min(step, len(rows)), len(planes)), np.float32)
    owners = np.empty(len(rows), np.intp)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        np.subtract(block, origin, out=padded[: len(block), :-1])
        (padded[: len(block)] @ planes).argmax(axis=1, out=owners[start : start + step])
    return owners


def _first_centres(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++ on a sample: of a few far-off rows, take the one that helps most."""
    sample = rows[rng.permutation(len(rows))[: _SEEDING_ROWS_A_CENTRE * count]]
    centred = sample - sample.mean(axis=0)
    norms = (centred**2).sum(axis=1)
    distances = ((centred - centred[0]) ** 2).sum(axis=1)
    chosen = [0]
    for draws in rng.random((count - 1, 2 + int(np.log(count)))):
        running = np.cumsum(distances, dtype=float)
        tried = np.searchsorted(running, draws * running[-1])
        gaps = norms[tried, None] + norms - 2 * centred[tried] @ centred.T
        gaps = np.minimum(np.maximum(gaps, 0), distances)
        best = gaps.sum(axis=1).argmin()
        chosen.append(tried[best])
        distances = gaps[best]
    return sample[chosen]
