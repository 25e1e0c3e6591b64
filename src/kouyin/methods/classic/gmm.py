"""Clustering frames, and a Gaussian mixture for each label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count, product, takewhile

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import CorpusError, check_range
from kouyin.learners.gmm import ROWS_A_GAUSSIAN, Mixture, fit_gmm
from kouyin.methods.contract import Examples
from kouyin.workers import Workers

Mixtures = dict[str, list[Mixture]]
"""For each stream, a mixture a label."""


@dataclass(frozen=True)
class Clustering:
    """The settings that EM and k-means share."""

    frames: int = 50_000
    """The most frames of a label that train its GMM or codewords. More are sampled."""
    iterations: int = 20
    """The most steps of EM or k-means."""

    def __post_init__(self) -> None:
        check_range("frames", self.frames, 100, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)


@dataclass(frozen=True)
class GmmTrainer(Clustering):
    gaussians: int = 64
    """A label with too little speech for so many gets fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("gaussians", self.gaussians, 1, whole=True)

    def fit(
        self,
        examples: Examples,
        streams: Collection[str],
        subsets: Sequence[Array],
        seed: int,
        workers: Workers,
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
        jobs = list(product(range(len(masks)), streams, labels))
        fitted = dict(zip(jobs, workers.map(fit_one, jobs), strict=True))
        found = {job: mixture for job, mixture in fitted.items() if mixture}
        return [
            {
                stream: [found.get((index, stream, k), found[0, stream, k]) for k in labels]
                for stream in streams
            }
            for index in range(len(masks))
        ]


def to_arrays(mixtures: Mixtures) -> Arrays:
    arrays: Arrays = {}
    for stream, own in mixtures.items():
        for label, mixture in enumerate(own):
            arrays |= mixture.to_arrays(f"{stream}.{label}")
    return arrays


def from_arrays(parameters: Arrays, stream: str) -> list[Mixture]:
    prefixes = (f"{stream}.{label}" for label in count())
    stored = takewhile(lambda prefix: f"{prefix}.means" in parameters, prefixes)
    return [Mixture.from_arrays(parameters, prefix) for prefix in stored]


def likelihoods(mixtures: Sequence[Mixture], rows: Array) -> Array:
    """Each mixture's mean log-likelihood a row. No rows favour none, and fit all poorly."""
    if not len(rows):
        return np.full(len(mixtures), poor_fit(rows))
    return np.array([mixture.log_likelihood(rows) for mixture in mixtures])


def sample_rows(examples: Examples, mask: Array, stream: str, limit: int, seed: int) -> Array:
    return examples.select(mask).sample(stream, limit, np.random.default_rng(seed))


def poor_fit(rows: Array) -> float:
    """The fit of a segment with no rows: finite, and below that of any ordinary speech."""
    return -5.0 * rows.shape[1]


def too_little(stream: str, owner: str) -> CorpusError:
    missing = "voiced runs (syllables with a pitch)" if stream == "pitch" else "frames of speech"
    return CorpusError(f"{owner} has too few {missing} to learn from. Add clips.")
