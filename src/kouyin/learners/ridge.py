"""Weighted ridge regression for far more values than rows, helped by unlabelled rows."""

import numpy as np

from kouyin.arrays import Array
from kouyin.workers import Workers

_BLOCK = 4096
_PSEUDO_WEIGHT = 0.3  # of all pseudo-labels together, against the true ones
LOPSIDED = 0.5  # of the spread of unlabelled speakers: how far off centre their mean may lie


def fit_ridge(
    rows: Array, targets: Array, weights: Array, speakers: Array, penalty: float, workers: Workers
) -> tuple[Array, Array]:
    """Coefficients (values, targets) and intercepts. Rows of weight 0 are unlabelled.

    The speakers among those whom a first fit places most clearly join a second fit.
    """
    blocks = [rows[:, start : start + _BLOCK] for start in range(0, rows.shape[1], _BLOCK)]
    gram = np.zeros((len(rows), len(rows)), np.float32)
    for part in workers.map(lambda block: block @ block.T, blocks):
        gram += part
    dual, intercepts = _solve(gram, targets, weights, penalty)
    unlabelled = weights == 0
    if len(np.unique(speakers[unlabelled])) >= 4 * targets.shape[1]:
        scores = gram[unlabelled] @ dual + intercepts - weights @ targets / weights.sum()
        if pseudo := _pseudo_labels(scores, speakers[unlabelled]):
            targets, weights, (labels, trust) = targets.copy(), weights.copy(), pseudo
            targets[unlabelled] = labels
            weights[unlabelled] = _PSEUDO_WEIGHT * trust * (labels @ (weights @ targets))
            dual, intercepts = _solve(gram, targets, weights, penalty)
    return (dual.T @ rows).T, intercepts


def _solve(gram: Array, targets: Array, weights: Array, penalty: float) -> tuple[Array, Array]:
    """Dual coefficients, which sum to 0 so that the intercepts go unpenalised."""
    used = np.flatnonzero(weights)
    system = gram[np.ix_(used, used)]
    system[np.diag_indices(len(used))] += penalty * weights[used].mean() / weights[used]
    solved = np.linalg.solve(system, np.c_[targets[used], np.ones(len(used))].astype(np.float32))
    intercepts = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
    dual = np.zeros(targets.shape, np.float32)
    dual[used] = solved[:, :-1] - solved[:, -1:] * intercepts
    return dual, intercepts


def _pseudo_labels(scores: Array, speakers: Array) -> tuple[Array, Array] | None:
    """Each row's label, one-hot, and its share of it. The unclear half gets no share.

    None if the rows lean one way as a whole: they may all have one accent, and must not be split.
    """
    index = np.unique(speakers, return_inverse=True)[1]
    counts = np.bincount(index)[index]
    pooled = np.column_stack([np.bincount(index, column)[index] / counts for column in scores.T])
    if np.linalg.norm(pooled.mean(axis=0)) > LOPSIDED * np.linalg.norm(pooled.std(axis=0)):
        return None
    # Unlabelled speech may sound different as a whole, so only differences within it count.
    pooled -= pooled.mean(axis=0)
    labels, clarity = pooled.argmax(axis=1), pooled.max(axis=1)
    trust = (clarity >= np.median(clarity)) / np.sqrt(counts)
    return np.eye(scores.shape[1])[labels], trust / (np.bincount(labels, trust)[labels] + 1e-12)
