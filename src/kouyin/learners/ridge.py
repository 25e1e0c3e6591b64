"""Weighted ridge regression for far more values than rows."""

import numpy as np

from kouyin.arrays import Array
from kouyin.workers import Workers

_BLOCK = 4096


def fit_ridge(
    rows: Array, targets: Array, weights: Array, penalty: float, workers: Workers
) -> tuple[Array, Array]:
    """Coefficients (values, targets) and intercepts. `rows` is overwritten, to save a copy."""
    shares = (weights / weights.sum()).astype(np.float32)
    centre, offset = shares @ rows, shares @ targets
    rows -= centre
    blocks = [rows[:, start : start + _BLOCK] for start in range(0, rows.shape[1], _BLOCK)]
    gram = np.diag(penalty / weights)
    for part in workers.map(lambda block: block @ block.T, blocks):
        gram += part
    dual = np.linalg.solve(gram, targets - offset).astype(np.float32)
    coefficients = (dual.T @ rows).T
    return coefficients, offset - centre @ coefficients
