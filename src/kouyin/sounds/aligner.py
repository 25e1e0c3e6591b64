"""Forced alignment: a hidden Markov model of initials and finals over the encoder's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np

from kouyin.arrays import Array
from kouyin.sounds.text import FINALS, INITIALS, Piece, phones

_SIZES = dict.fromkeys(INITIALS, 2) | dict.fromkeys(FINALS, 3)
_STARTS = dict(zip(_SIZES, accumulate(_SIZES.values(), initial=0), strict=False))
PAUSE = sum(_SIZES.values())
"""The last state, after two for each initial and three for each final."""
STEPS = 5
"""The states that a syllable passes through."""
# The sounds of a group fit one another's place. Otherwise a merged syllable would seem misread,
# and the text would sway the boundaries of what is then measured.
_MERGING = "zh z, ch c, sh s, ʅ ɿ, n l r, h f, ing in, eng en, ang an, uang uan"
_GROUPS = [group.split() for group in _MERGING.split(", ")]

# Costs, in units of the misfit of one frame.
_FILLER = 0.4  # a frame of speech that is not in the text
_OTHER_READING = 0.08  # a frame of a character that is not read in its likeliest way
_OMISSION = 2.0  # leaving out one syllable
_JUMP = 6.0  # going on from anywhere else in the text


@dataclass(frozen=True)
class Aligned:
    """One utterance of one syllable."""

    index: int
    """Its place among the syllables of the text."""
    reading: str
    edges: Array
    """The frame at which each of its five states begins, and the frame after the last."""
    misfit: float
    """The mean of its frames' `misfits`."""


@cache
def states(reading: str) -> tuple[int, ...]:
    return tuple(_STARTS[p] + step for p in phones(reading) for step in range(_SIZES[p]))


def misfits(likelihoods: Array) -> Array:
    """From log-likelihoods of (frames, states): 0 for a frame's best state, 1 for an average one.

    On this scale, a wrong text fits a muffled recording as badly as a clear one.
    """
    short = likelihoods.max(axis=1, keepdims=True) - likelihoods
    short /= short.mean(axis=1, keepdims=True) + 1e-9
    for group in _GROUPS:
        places = np.add.outer([_STARTS[phone] for phone in group], range(_SIZES[group[0]]))
        short[:, places] = short[:, places].min(axis=1, keepdims=True)
    return short


def align(misfit: Array, syllables: Sequence[Piece]) -> tuple[list[Aligned], float]:
    """The syllables that were said, in order of time: one may be missing, or come twice.

    Also how much of the speech the text explains: 1 is a perfect fit, and 0 no better than no text.
    """
    fits = -misfit
    options = [_options(syllable) for syllable in syllables]
    # Each step of a syllable is as good as the best of that step in its readings.
    choices: dict[tuple[int, ...], int] = {}
    columns = np.zeros((1 + STEPS, len(syllables) + 1), np.intp)
    for index, option in enumerate(options):
        for step, choice in enumerate(zip(*option.values(), strict=True), 1):
            columns[step, index] = choices.setdefault(choice, len(choices) + 1)
    emissions = np.empty((len(fits), len(choices) + 1), np.float32)
    emissions[:, 0] = np.maximum(fits[:, PAUSE], -_FILLER)
    for (first, *others), column in choices.items():
        emissions[:, column] = fits[:, first]
        if others:
            other = fits[:, others].max(axis=1) - _OTHER_READING
            emissions[:, column] = np.maximum(fits[:, first], other)
    omissions = np.array([0 if s.is_erhua else _OMISSION for s in syllables], np.float32)
    found, total = _viterbi(emissions, columns, omissions)
    aligned = []
    for index, edges in found:
        paths = np.repeat(list(options[index].values()), np.diff(edges), axis=1)
        means = -fits[np.arange(edges[0], edges[-1]), paths].mean(axis=1)
        best = int(np.argmin(means + _OTHER_READING * (np.arange(len(paths)) > 0)))
        aligned.append(Aligned(index, list(options[index])[best], edges, float(means[best])))
    return aligned, 1 - total / min(float(emissions[:, 0].sum()), -1e-6)


def _options(syllable: Piece) -> dict[str, tuple[int, ...]]:
    """The states of each reading, less those that sound to the aligner like an earlier one."""
    distinct: dict[tuple[int, ...], str] = {}
    for reading in syllable.readings:
        distinct.setdefault(states(reading), reading)
    return {reading: path for path, reading in distinct.items()}


def _viterbi(
    emissions: Array, columns: Array, omissions: Array
) -> tuple[list[tuple[int, Array]], float]:
    """The index and the edges of each syllable on the best path, and its score.

    The trellis has a column for each syllable, and one for the end. Row 0 is the gap before the
    syllable, which may take no time, and the other rows are its steps. Each choice is kept as one
    bit, so five minutes of reading take about 15 MB.
    """
    width = columns.shape[1]
    score = np.full(columns.shape, -np.inf, np.float32)
    score[0] = -_JUMP
    score[0, 0] = 0
    gaps, ends = score[0], score[STEPS, :-1]
    moved = np.zeros((STEPS + 3, width), bool)
    omitted, jumped = moved[-2], moved[-1]
    trail = np.empty((len(emissions) + 1, -(-moved.size // 8)), np.uint8)
    leaders = np.empty(len(trail), np.intp)

    def enter(target: Array, offer: Array, taken: Array) -> None:
        np.greater(offer, target, out=taken)
        np.maximum(offer, target, out=target)

    for frame in range(len(trail)):
        enter(gaps[1:], ends, moved[0, 1:])
        enter(gaps[1:], gaps[:-1] - omissions, omitted[1:])
        leaders[frame] = leader = gaps.argmax()
        enter(gaps, gaps[leader] - _JUMP, jumped)
        enter(score[1:], score[:-1].copy(), moved[1 : 1 + STEPS])
        trail[frame] = np.packbits(moved)
        if frame < len(emissions):
            score += emissions[frame].take(columns)

    def took(row: int, column: int) -> bool:
        byte, bit = divmod(row * width + column, 8)
        return bool(trail[frame, byte] & 128 >> bit)

    found, index = [], width - 1
    while frame > 0:
        if took(STEPS + 2, index):
            index = int(leaders[frame])
        index -= took(STEPS + 1, index)
        if not took(0, index):
            frame -= 1
            continue
        index, edges = index - 1, [frame]
        for step in range(STEPS, 0, -1):
            frame -= 1
            while not took(step, index):
                frame -= 1
            edges.append(frame)
        found.append((index, np.array(edges[::-1])))
    return found[::-1], float(gaps[-1])
