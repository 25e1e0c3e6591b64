"""The pairs of sounds that regional accents merge, and a speaker's figure for each."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kouyin.arrays import Array
from kouyin.sounds.text import phones

CONTRASTS = {
    "zh-z": {"zh": "z", "ch": "c", "sh": "s"},
    "ing-in": {"ing": "in"},
    "eng-en": {"eng": "en"},
    "ang-an": {"ang": "an", "uang": "uan"},
    "n-l": {"n": "l"},
    "h-f": {"h": "f"},
    "r-l": {"r": "l"},
}
"""For each, the phones of its first side with their partners on the second."""
REGIONS = ("north", "south/lower-yangtze", "south/southeast", "south/southwest")
_ALIKE = 0.25  # the correlation between the scores of one syllable, said twice by one speaker


def side(reading: str, contrast: str) -> int:
    """1 on the contrast's first side, -1 on its second, and 0 if it has no part in it."""
    pairs, own = CONTRASTS[contrast], set(phones(reading))
    return bool(own & pairs.keys()) - bool(own & set(pairs.values()))


def swapped(reading: str, contrast: str) -> str:
    """The reading on the other side of the contrast."""
    first = side(reading, contrast) > 0
    if contrast == "zh-z":
        return reading[0] + (reading[2:] if first else "h" + reading[1:])
    if "ng" in contrast:
        return (reading[:-2] if first else reading[:-1] + "g") + reading[-1]
    return contrast.split("-")[first] + reading[1:]


def mean_and_variance(scores: Array, readings: Sequence[str], spread: float) -> tuple[float, float]:
    """The mean score of one side, and the variance of that mean over texts.

    The usual `spread` counts as five more tokens, and a repeated syllable as less than a new one.
    """
    count = len(scores)
    variance = (count * scores.var() + 5 * spread**2) / (count - 1 + 5)
    repeats = sum((times / count) ** 2 for times in Counter(readings).values())
    return float(scores.mean()), float(variance * ((1 - _ALIKE) / count + _ALIKE * repeats))


def swap_probabilities(log_ratios: Array) -> Array:
    """How likely each token of one side is to have been said as the other side.

    `log_ratios` is each token's own evidence for that. The speaker's rate of swapping starts at
    one in twenty, and is estimated from the tokens by expectation-maximisation.
    """
    ratios, rate = np.exp(np.clip(log_ratios, -30, 30)), 0.05
    for _ in range(20):
        probabilities = rate * ratios / (rate * ratios + 1 - rate)
        rate = (probabilities.sum() + 0.25) / (len(ratios) + 5)
    return probabilities
