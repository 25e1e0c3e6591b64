"""Figures for a set of guesses. Labels count equally, and speakers equally within a label."""

from dataclasses import dataclass

import numpy as np
from sklearn import metrics

from kouyin.arrays import Array
from kouyin.decision.accuracy import Estimate, Guesses

_BINS = 10


@dataclass(frozen=True)
class Bin:
    """Guesses of about one confidence: how many there are, and how many are right."""

    confidence: float
    accuracy: float
    share: float


@dataclass(frozen=True)
class Abstention:
    """Answering only the most confident share of clips."""

    coverage: float
    accuracy: float


def confusion(guesses: Guesses) -> Array:
    """(truth, guess). Each row sums to 1."""
    labels = range(guesses.probabilities.shape[1])
    return metrics.confusion_matrix(
        guesses.truth, guesses.guess, labels=labels, sample_weight=guesses.weights, normalize="true"
    )


def macro_f1(guesses: Guesses) -> float:
    truth, guess, weights = guesses.truth, guesses.guess, guesses.weights
    return float(
        metrics.f1_score(truth, guess, average="macro", sample_weight=weights, zero_division=0)
    )


def log_loss(guesses: Guesses) -> float:
    labels = range(guesses.probabilities.shape[1])
    probabilities, weights = guesses.probabilities.clip(0, 1), guesses.weights
    return float(
        metrics.log_loss(guesses.truth, probabilities, labels=labels, sample_weight=weights)
    )


def reliability(guesses: Guesses) -> list[Bin]:
    confidence, right = _top(guesses)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    shares, confidences, rights = (
        np.bincount(bins, guesses.weights * v) for v in (1, confidence, right)
    )
    return [Bin(c / s, r / s, s) for s, c, r in np.c_[shares, confidences, rights].tolist() if s]


def calibration_error(guesses: Guesses) -> float:
    return sum(b.share * abs(b.accuracy - b.confidence) for b in reliability(guesses))


def cavg(guesses: Guesses) -> float:
    """NIST's average detection cost, with a target prior of a half and equal costs."""
    count, present = guesses.probabilities.shape[1], np.unique(guesses.truth)
    # A label is accepted when its likelihood beats the mean of the others'.
    accepted = guesses.probabilities[:, present] > 1 / count
    rows = guesses.weights * (guesses.truth == present[:, None])
    rates = rows @ accepted / rows.sum(axis=1, keepdims=True)
    false_alarms = (rates.sum() - rates.trace()) / max(1, rates.size - len(rates))
    return max(0.0, float(1 - rates.diagonal().mean() + false_alarms) / 2)


def abstention(guesses: Guesses) -> list[Abstention]:
    confidence, right = _top(guesses)
    order = np.argsort(-confidence, kind="stable")
    covered, correct = (
        np.cumsum(guesses.weights[order]),
        np.cumsum((guesses.weights * right)[order]),
    )
    stops = np.unique(np.searchsorted(covered, np.arange(1, 11) / 10 - 1e-9))
    return [Abstention(float(covered[i]), float(correct[i] / covered[i])) for i in stops]


def difference(first: Guesses, second: Guesses) -> Estimate:
    """How much more accurate `first` is on the same trials, with speakers resampled in pairs."""
    return Estimate.of(
        first.accuracy.value - second.accuracy.value, first.resampled - second.resampled
    )


def error_reduction(accuracy: float, baseline: float) -> float | None:
    return (accuracy - baseline) / (1 - baseline) if baseline < 1 - 1e-9 else None


def _top(guesses: Guesses) -> tuple[Array, Array]:
    return guesses.probabilities.max(axis=1), guesses.probabilities.argmax(axis=1) == guesses.truth
