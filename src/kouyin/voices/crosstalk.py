"""Echo and crosstalk: speech that only leaks in from somewhere else."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import Array
from kouyin.audio.channels import APART_DB
from kouyin.voices.clustering import ENOUGH_FOR_TWO, LEAST_SECONDS, Embeddings
from kouyin.voices.embedding import unit
from kouyin.voices.pieces import seconds_in

_DELAYS = np.arange(-3, 51)  # frames of 20 ms: a network's echo can take a second
_MARGIN_DB, _FAINT_DB = 6, 14
_ONE_VOICE = 0.85  # the cosine beyond which quiet speech is surely the loud speaker's own


def crosstalk(levels: Array, channel: int) -> Array:
    """Whether each frame of a channel holds no more than another channel's leak would explain.

    `levels` is (channels, frames), in decibels.
    """
    leaks = np.zeros(levels.shape[1], bool)
    for other, source in enumerate(levels):
        if other != channel and (path := _echo_path(source, levels[channel])):
            delay, gain = path
            leaks |= _peaks(levels[channel]) < np.roll(_peaks(source), delay) + gain + _MARGIN_DB
    return leaks


def _peaks(level: Array) -> Array:
    return sliding_window_view(np.pad(level, 5, "edge"), 11).max(axis=1)


def _echo_path(source: Array, sink: Array) -> tuple[int, float] | None:
    """The delay and gain with which the sink faintly follows the source, if it does."""
    loud = np.flatnonzero(source > np.percentile(source, 99) - 15)
    loud = loud[:: len(loud) // 5_000 + 1]
    rises = [np.clip(level - np.roll(level, 2), -10, 10) for level in (source, sink)]
    match = unit(rises[1].take(loud + _DELAYS[:, None], mode="wrap")) @ unit(rises[0][loud])
    if match.max() < min(0.9, 0.2 + 4 / np.sqrt(len(loud))):  # short audio matches by chance
        return None
    delay = _DELAYS[match.argmax()]
    gain = float(np.median(sink.take(loud + delay, mode="wrap") - source[loud]))
    return (delay, gain) if gain < -APART_DB else None


def faint(pieces: Array) -> Array:
    """Which pieces are another voice far below the loud speech, as an echo is."""
    seconds, levels = seconds_in(pieces), pieces["level"]
    if seconds.sum() < ENOUGH_FOR_TWO:
        return np.zeros(len(pieces), bool)
    loud = 1 - np.clip(1 / seconds.sum(), 0.1, 0.5)
    low = levels < np.quantile(levels, loud, weights=seconds, method="inverted_cdf") - _FAINT_DB
    # Breaths and dying syllables are faint too, but they are short and few.
    passage = np.cumsum(np.diff(low, prepend=low[0]))
    low &= np.bincount(passage, seconds)[passage] >= 0.8
    if seconds[low].sum() < max(LEAST_SECONDS, seconds.sum() / 8):
        return np.zeros(len(pieces), bool)
    (own, other), _ = Embeddings(pieces).centroids(low.astype(int))
    return low & (own @ other < _ONE_VOICE)
