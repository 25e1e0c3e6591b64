"""Intervals that hold for new speakers, however few and however unevenly labelled."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array

_DRAWS, _BLOCKS = 500, 8


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


def weighted_mean(values: Array, weights: Array, speakers: Array, lowest: float = 0) -> Estimate:
    """The mean of values that lie from `lowest` to 1, with speakers as the unit of chance.

    This is a Bayesian bootstrap. Resampling alone cannot see past a few speakers who happen to
    agree, so each end of the interval also allows for one unmet speaker at that extreme, who weighs
    as much as the heaviest. For equal speakers who are right or wrong, that is Clopper and
    Pearson's exact interval.
    """
    index = np.unique(speakers, return_inverse=True)[1]
    mass = np.c_[np.bincount(index, weights * values), np.bincount(index, weights)]
    rng = np.random.default_rng(0)
    blocks = (rng.standard_exponential((_DRAWS, len(mass))) @ mass for _ in range(_BLOCKS))
    total, weight = np.concatenate(list(blocks)).T
    # A difference spans twice the range, so half a speaker pulls as hard.
    unmet = mass[:, 1].max() * rng.standard_gamma(1 / (1 - lowest), len(total))
    value = float(np.clip(mass[:, 0].sum() / mass[:, 1].sum(), lowest, 1))
    low = np.quantile((total + lowest * unmet) / (weight + unmet), 0.025)
    high = np.quantile((total + unmet) / (weight + unmet), 0.975)
    return Estimate(value, min(float(low), value), min(max(float(high), value), 1))
