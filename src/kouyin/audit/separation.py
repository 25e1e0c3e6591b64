"""Whether two groups can be told apart, given how alike each pair of their members is."""

import numpy as np

from kouyin.arrays import Array

_LUCKY_SHUFFLES = 20
_BATCH = 500


def held_out_accuracy(alike: Array, inside: Array, people: Array) -> float:
    """Balanced accuracy when each row gets the group whose other people it is most like."""
    strangers = people[:, None] != people
    own, rest = (
        (alike * strangers) @ side / np.maximum((strangers & side).sum(axis=1), 1)
        for side in (inside, ~inside)
    )
    vote = np.sign(np.round(own - rest, 12))  # a tie is half right
    return float(0.5 + (vote[inside].mean() - vote[~inside].mean()) / 4)


def beyond_chance(alike: Array, inside: Array, alpha: float, rng: np.random.Generator) -> bool:
    """Whether under `alpha` of shuffled groupings are as far apart, by mean discrepancy.

    Shuffling is exact for a handful of speakers, where a binomial test of the accuracy is not.
    """
    pairs = (alike - np.diag(alike.diagonal())).astype(np.float32)
    signs = (inside - inside.mean()).astype(np.float32)
    observed, lucky = signs @ pairs @ signs, 0
    for _ in range(round(_LUCKY_SHUFFLES / alpha / _BATCH)):
        shuffled = rng.permuted(np.tile(signs, (_BATCH, 1)), axis=1)
        lucky += ((shuffled @ pairs * shuffled).sum(1) >= observed - 1e-4 * abs(observed)).sum()
        if lucky >= _LUCKY_SHUFFLES:
            return False
    return True
