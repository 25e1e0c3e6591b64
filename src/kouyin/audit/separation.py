"""How well one cue tells the sides of a contrast apart, and whether that could be luck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.audit.cues import Category, Facts, Quantity, Values
from kouyin.audit.sample import Contrast

_MATTERS, _NEARLY_PERFECT = 0.6, 0.9
_LUCKY_SHUFFLES, _BATCH = 20, 500


@dataclass(frozen=True)
class Trial:
    """One cue, tried on one contrast."""

    kind: str
    contrast: Contrast
    similarity: Array
    """Of each pair of the contrast's speakers."""
    accuracy: float
    """Balanced, with each person held out in turn. A tie is half right."""
    right: list[int]
    """How many speakers of each side that places rightly."""
    difference: Facts

    def is_significant(self, alpha: float, rng: np.random.Generator) -> bool:
        """A permutation test of the mean discrepancy between the sides.

        It is exact for a handful of speakers, where a binomial test of the accuracy is not.
        """
        pairs = (self.similarity - np.diag(self.similarity.diagonal())).astype(np.float32)
        signs = (self.contrast.inside - self.contrast.inside.mean()).astype(np.float32)
        observed, lucky = signs @ pairs @ signs, 0
        batches = max(4, round(_LUCKY_SHUFFLES / alpha / _BATCH))
        for _ in range(batches):
            shuffled = rng.permuted(np.tile(signs, (_BATCH, 1)), axis=1)
            lucky += ((shuffled @ pairs * shuffled).sum(1) >= observed - 1e-4 * abs(observed)).sum()
            if lucky >= alpha * batches * _BATCH:
                return False
        return True

    def is_suspect(self, alpha: float, rng: np.random.Generator) -> bool:
        # A perfect split and its mirror image are the most that a handful of speakers can show.
        perfect = 3 / math.comb(len(self.similarity), self.contrast.sizes[0])
        return self.accuracy > _NEARLY_PERFECT and self.is_significant(max(alpha, perfect), rng)


def trials(
    cue: Category | Quantity,
    values: Values,
    similarity: Array,
    contrasts: Sequence[Contrast],
    people: Array,
) -> list[Trial]:
    """Those in which the cue matters, best first. `similarity` is of the speakers with values."""
    known, found = np.array([bool(own) for own in values]), []
    for contrast in (whole.among(known) for whole in contrasts):
        if min(contrast.sizes) < 2:  # one is held out, and must have another to resemble
            continue
        sides, rows = (contrast.inside, ~contrast.inside), np.cumsum(known)[contrast.rows] - 1
        pairs = similarity[np.ix_(rows, rows)]
        strangers = people[contrast.rows, None] != people[contrast.rows]
        own, rest = (
            (pairs * strangers) @ side / np.maximum((strangers & side).sum(axis=1), 1)
            for side in sides
        )
        votes = np.sign(np.round(own - rest, 12)) * np.where(contrast.inside, 1, -1)
        accuracy = round(0.5 + sum(votes[side].mean() for side in sides) / 4, 9)
        compared = [values[row] for row in contrast.rows]
        if accuracy >= _MATTERS and (difference := cue.difference(compared, contrast.inside)):
            right = [int((votes[side] > 0).sum()) for side in sides]
            found.append(Trial(cue.kind, contrast, pairs, accuracy, right, difference))
    return sorted(found, key=lambda trial: -trial.accuracy)
