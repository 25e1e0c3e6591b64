"""Balanced accuracy over a set of labels, with an interval from resampling speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.calibration import Trials
from kouyin.decision.hierarchy import is_under, share_by_speaker
from kouyin.decision.rule import Decision

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: Array) -> "Estimate":
        low, high = np.percentile(resampled, [2.5, 97.5])
        return cls(float(value), float(low), float(high))

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Guesses:
    """A forced choice among a set of labels, one trial a row. Labels are numbers here."""

    truth: Array
    guess: Array
    probabilities: Array
    speakers: Array

    def select(self, rows: Array) -> "Guesses":
        return Guesses(
            self.truth[rows], self.guess[rows], self.probabilities[rows], self.speakers[rows]
        )

    @classmethod
    def join(cls, parts: Sequence["Guesses"]) -> "Guesses":
        columns = ((p.truth, p.guess, p.probabilities, p.speakers) for p in parts)
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @cached_property
    def weights(self) -> Array:
        """Labels count equally, and speakers equally within a label. The sum is 1."""
        equal = share_by_speaker(self.speakers, self.truth, np.ones(len(self.truth)))
        balanced = equal / np.bincount(self.truth, equal)[self.truth]
        return balanced / balanced.sum()

    @cached_property
    def resampled(self) -> Array:
        """The accuracy under each resampling. The same speakers always get the same draws."""
        speakers = np.unique(self.speakers, return_inverse=True)[1]
        mass = np.zeros((2, speakers.max() + 1, self.truth.max() + 1))
        np.add.at(mass[0], (speakers, self.truth), self.weights * (self.guess == self.truth))
        np.add.at(mass[1], (speakers, self.truth), self.weights)
        mass = mass[:, :, mass[1].any(axis=0)]
        # Speakers are redrawn among those with the same labels, so that no label goes missing.
        kinds = np.unique(mass[1] > 0, axis=0, return_inverse=True)[1].ravel()
        rng, drawn = np.random.default_rng(0), np.zeros((2, _RESAMPLES, mass.shape[2]))
        for kind in range(kinds.max() + 1):
            count = (kinds == kind).sum()
            for rows in np.array_split(np.arange(_RESAMPLES), 10):
                times = rng.multinomial(count, np.full(count, 1 / count), len(rows))
                drawn[:, rows] += times @ mass[:, kinds == kind]
        return (drawn[0] / drawn[1]).mean(axis=1)

    @property
    def accuracy(self) -> Estimate:
        value = min(1, self.weights @ (self.guess == self.truth))
        estimate = Estimate.of(value, self.resampled)
        # Resampling cannot see beyond a few speakers who are all right, or all wrong. So allow for
        # a kind of speaker so rare that none might have turned up.
        unmet = 1 - 0.025 ** (1 / len(np.unique(self.speakers)))
        low, high = (
            min(estimate.low, value * (1 - unmet)),
            max(estimate.high, value + (1 - value) * unmet),
        )
        return Estimate(estimate.value, float(low), float(high))


def choices(labels: Sequence[str], among: Sequence[str]) -> Array:
    """For each label, which of `among` it lies under, or -1."""
    found = {
        label: next((i for i, node in enumerate(among) if is_under(label, node)), -1)
        for label in set(labels)
    }
    return np.array([found[label] for label in labels], int)


def guess(decision: Decision, trials: Trials, among: Sequence[str], *, raw: bool) -> Guesses:
    """Choose with equal priors: the most probable label or, if `raw`, the highest score.

    A trial whose label is too coarse for `among` has the truth -1.
    """
    cover = decision.hierarchy.cover(among)
    priors = dict.fromkeys(among, 1.0 / len(among))
    probabilities = decision.probabilities(trials.scores, trials.seconds, priors) @ cover.T
    best = decision.hierarchy.node_scores(among, trials.scores) if raw else probabilities
    truth = choices(trials.labels.tolist(), among)
    return Guesses(truth, best.argmax(axis=1), probabilities, trials.speakers)
