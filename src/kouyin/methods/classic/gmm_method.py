"""A method with a Gaussian mixture for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product, takewhile

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import check_range
from kouyin.learners.gmm import ROWS_A_GAUSSIAN, Mixture, fit_gmm
from kouyin.methods.classic.base import ClassicMethod, poor_fit, sample_rows, too_little
from kouyin.methods.contract import Examples, Features
from kouyin.workers import Workers, local_workers

Mixtures = dict[str, list[Mixture]]
"""For each stream, a mixture a label."""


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


def likelihoods(mixtures: Sequence[Mixture], rows: Array) -> Array:
    """Each mixture's mean log-likelihood a row. No rows favour none, and fit all poorly."""
    if not len(rows):
        return np.full(len(mixtures), poor_fit(rows))
    return np.array([mixture.log_likelihood(rows) for mixture in mixtures])
