"""How good the probabilities of a set of predictions are, and where its mistakes fall."""

from dataclasses import dataclass

import numpy as np
from sklearn import metrics

from kouyin.arrays import Array
from kouyin.metrics.accuracy import Predictions

_BINS = 10


@dataclass(frozen=True)
class Bin:
    """Predictions of about one confidence: how many there are, and how many are right."""

    confidence: float
    accuracy: float
    share: float


@dataclass(frozen=True)
class Abstention:
    """Answering only the most confident share of clips."""

    coverage: float
    accuracy: float


def confusion(predicted: Predictions) -> Array:
    """(truth, guess). Each row sums to 1."""
    labels = range(predicted.probabilities.shape[1])
    return metrics.confusion_matrix(
        predicted.truth,
        predicted.guess,
        labels=labels,
        sample_weight=predicted.weights,
        normalize="true",
    )


def macro_f1(predicted: Predictions) -> float:
    truth, guess, weights = predicted.truth, predicted.guess, predicted.weights
    return float(
        metrics.f1_score(truth, guess, average="macro", sample_weight=weights, zero_division=0)
    )


def log_loss(predicted: Predictions) -> float:
    labels = range(predicted.probabilities.shape[1])
    probabilities, weights = predicted.probabilities.clip(0, 1), predicted.weights
    return float(
        metrics.log_loss(predicted.truth, probabilities, labels=labels, sample_weight=weights)
    )


def reliability(predicted: Predictions) -> list[Bin]:
    confidence, right = _top(predicted)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    shares, confidences, rights = (
        np.bincount(bins, predicted.weights * v) for v in (1, confidence, right)
    )
    return [Bin(c / s, r / s, s) for s, c, r in np.c_[shares, confidences, rights].tolist() if s]


def calibration_error(predicted: Predictions) -> float:
    return sum(b.share * abs(b.accuracy - b.confidence) for b in reliability(predicted))


def cavg(predicted: Predictions) -> float:
    """NIST's average detection cost, with a target prior of a half and equal costs."""
    count, present = predicted.probabilities.shape[1], np.unique(predicted.truth)
    # A label is accepted when its likelihood beats the mean of the others'.
    accepted = predicted.probabilities[:, present] > 1 / count
    rows = predicted.weights * (predicted.truth == present[:, None])
    rates = rows @ accepted / rows.sum(axis=1, keepdims=True)
    false_alarms = (rates.sum() - rates.trace()) / max(1, rates.size - len(rates))
    return max(0.0, float(1 - rates.diagonal().mean() + false_alarms) / 2)


def abstention(predicted: Predictions) -> list[Abstention]:
    confidence, right = _top(predicted)
    order = np.argsort(-confidence, kind="stable")
    covered, correct = (
        np.cumsum(predicted.weights[order]),
        np.cumsum((predicted.weights * right)[order]),
    )
    stops = np.unique(np.searchsorted(covered, np.arange(1, 11) / 10 - 1e-9))
    return [Abstention(float(covered[i]), float(correct[i] / covered[i])) for i in stops]


def error_reduction(accuracy: float, baseline: float) -> float | None:
    return (accuracy - baseline) / (1 - baseline) if baseline < 1 - 1e-9 else None


def _top(predicted: Predictions) -> tuple[Array, Array]:
    return predicted.probabilities.max(axis=1), predicted.probabilities.argmax(
        axis=1
    ) == predicted.truth
