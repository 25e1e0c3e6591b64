"""Grouping pieces into voices, with their count given or found."""

from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import Array
from kouyin.voices.embedding import unit
from kouyin.voices.pieces import seconds_in

MAX_VOICES = 12
LEAST_SECONDS, ENOUGH_FOR_TWO = 2, 5
"""Of speech. With less, one voice is seldom told from another."""
# The `tune` speakers of `recipes/voice_embedding.py` are for choosing these.
MAYBE_APART, APART, SURELY_APART = 0.08, 0.19, 0.3
"""The cosine distance between two voices, beyond what chance gives."""
_CHANCE, _PLENTY = 0.65, 15  # what the words of one second add; moods differ even past this many
_SCATTER = 0.5  # the variance of one voice's embeddings for which those distances hold
_A_DECIBEL = 0.08  # the share by which a difference in level adds to the distance
_SMALLEST = 1.5  # seconds of full weight in a voice
_SWITCH, _SWITCH_AT_A_PAUSE = 0.08, 0.03  # what a change of voice costs


def cluster(pieces: Array, count: int | None = None, apart: float = APART) -> Array:
    """The voice of each piece, numbered from 0 in order of first speaking.

    Voices are split until there is one too many, and then the closest are joined.
    """
    labels = np.zeros(len(pieces), int)
    too_little = seconds_in(pieces).sum() < ENOUGH_FOR_TWO and not count
    if count == 1 or len(pieces) < 2 or too_little:
        return labels
    speech = Embeddings(pieces)
    for _ in range(MAX_VOICES + 1):
        labels = speech.reassigned(speech.split(labels), count)
        if speech.closest(labels, count, apart):
            break
    while pair := speech.closest(labels, count, apart):
        labels = speech.reassigned(_in_order(np.where(labels == pair[1], pair[0], labels)), count)
    return speech.reassigned(labels, count, in_turns=True) if labels.any() else labels


class Embeddings:
    """Those of one channel's pieces. `labels` number each piece's voice from 0, with no gap."""

    def __init__(self, pieces: Array) -> None:
        # A piece far quieter than its neighbours is mostly breath or noise, and counts for less.
        nearby = sliding_window_view(np.pad(pieces["level"], 4, "edge"), 9).max(axis=1)
        strength = np.clip((pieces["level"] - nearby + 20) / 10, 0.01, 1)
        seconds = (seconds_in(pieces) * strength).astype("f")
        self._vectors, self._levels = pieces["embedding"] * seconds[:, None], pieces["level"]
        # A recorded prompt that is played again is no further evidence of a voice.
        blocks = np.array_split(pieces["embedding"], len(pieces) // 1000 + 1)
        copies = np.concatenate([(own @ own.T > 0.97).sum(axis=1) for own in blocks])
        self._fresh = 1 / copies.clip(1).astype("f")
        self._seconds = seconds * self._fresh
        self._paused = pieces["start"][1:] > pieces["end"][:-1]
        smooth, bond = self._vectors.copy(), np.where(self._paused, 0.15, 0.3)[:, None]
        smooth[1:] += bond * self._vectors[:-1]
        smooth[:-1] += bond * self._vectors[1:]
        self._smooth = unit(smooth)

    def centroids(self, labels: Array) -> tuple[Array, Array]:
        """Each voice's direction, and its seconds."""
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype("f")
        return unit(members * self._fresh @ self._vectors), members @ self._seconds

    def differ(self, labels: Array, apart: float = APART) -> Array:
        """(voices, voices): whether they are further apart than their words would put them."""
        centres, sizes = self.centroids(labels)
        # A poor channel squeezes all embeddings together, so the scatter within voices is the unit.
        scatter = 2 * (1 - self._fresh @ (self._vectors * centres[labels]).sum(1) / sizes.sum())
        pieces = self._fresh.sum()
        scatter = max(0.25, (scatter * pieces + 0.35) / max(1, pieces - len(sizes) + 1))
        levels = np.bincount(labels, self._seconds * self._levels) / sizes
        unlike = 1 + _A_DECIBEL * np.abs(levels - levels[:, None]).clip(max=6)
        chance = _CHANCE / sizes.clip(max=_PLENTY)
        needed = (apart + np.add.outer(chance, chance)) * (scatter / _SCATTER) ** 1.3
        return (1 - centres @ centres.T) * unlike > needed

    def closest(self, labels: Array, count: int | None, apart: float) -> tuple[int, int] | None:
        """The two voices to join next, by Ward's criterion, unless all should stay."""
        centres, sizes = self.centroids(labels)
        cost = (1 - centres @ centres.T) / np.add.outer(1 / sizes, 1 / sizes)
        if len(sizes) <= (count or MAX_VOICES):
            large = np.minimum.outer(sizes, sizes) >= _SMALLEST
            cost[bool(count) or large & self.differ(labels, apart)] = np.inf
        np.fill_diagonal(cost, np.inf)
        return divmod(int(cost.argmin()), len(cost)) if np.isfinite(cost).any() else None

    def split(self, labels: Array) -> Array:
        voices = (labels == voice for voice in range(labels.max() + 1))
        halves = (_halved(self._smooth, self._seconds, members) for members in voices)
        labels = labels.copy()
        labels[max(halves, key=itemgetter(0))[1]] = labels.max() + 1
        return _in_order(labels)

    def reassigned(self, labels: Array, count: int | None, *, in_turns: bool = False) -> Array:
        """Each piece with its nearest voice. `in_turns`, a change of voice has a cost."""
        for _ in range(2):
            centres = self.centroids(labels)[0]
            if in_turns:
                switching = np.where(self._paused, _SWITCH_AT_A_PAUSE, _SWITCH)
                new = _in_order(_viterbi(self._vectors @ centres.T, switching))
            else:
                new = _in_order((self._smooth @ centres.T).argmax(axis=1))
            if new.max() + 1 < min(count or 1, len(centres)):
                break
            labels = new
        return labels


def _halved(points: Array, seconds: Array, members: Array) -> tuple[float, Array]:
    """What cutting a voice across its principal axis gains, and the pieces on one side."""
    own, seconds = points[members], seconds[members]
    spread = (own - seconds @ own / seconds.sum()) * np.sqrt(seconds[:, None])
    axis = spread[np.square(spread).sum(axis=1).argmax()]
    for _ in range(6):
        axis = unit(spread @ axis @ spread)
    side = spread @ axis > 0
    one, other, both = (np.linalg.norm(seconds * part @ own) for part in (side, ~side, 1))
    return float(one + other - both), np.flatnonzero(members)[side]


def _in_order(labels: Array) -> Array:
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[labels]


def _viterbi(scores: Array, switching: Array) -> Array:
    """The best path through (pieces, voices). Lists are faster than arrays this small."""
    best, costs = scores.tolist(), switching.tolist()
    for before, now, cost in zip(best, best[1:], costs, strict=False):
        top = max(before)
        now[:] = [own + max(was - top, -cost) for own, was in zip(now, before, strict=True)]
    path = [int(np.argmax(best[-1]))]
    for before, cost in zip(best[-2::-1], costs[::-1], strict=True):
        top = max(before)
        path.append(path[-1] if before[path[-1]] >= top - cost else before.index(top))
    return np.array(path[::-1])
