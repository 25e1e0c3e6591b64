"""Speech in pieces of under a second or so: short enough that each holds one voice."""

import numpy as np

from kouyin.arrays import Array, Samples, runs
from kouyin.audio.vad import FRAME_RATE, HOP, Frames
from kouyin.voices.embedding import DIMENSIONS, embed
from kouyin.workers import single_blas

PIECE = np.dtype([("start", "i4"), ("end", "i4"), ("level", "f4"), ("embedding", "f4", DIMENSIONS)])
"""Unbroken speech without its audio: its frames, its peak in decibels, and whose it sounds like.
An hour of them takes 3 MB."""
_SHORTEST, _LONGEST = 15, 55  # frames from one cut to the next


def seconds_in(pieces: Array) -> Array:
    return (pieces["end"] - pieces["start"]) / FRAME_RATE


class Cutter:
    """Cuts one channel's speech at its pauses and quietest moments, however it arrives.

    It embeds nothing until it has had `least` seconds of speech.
    """

    def __init__(self, least: float = 0) -> None:
        self._owed = least * FRAME_RATE
        self._first = 0  # the number of the first frame that is not yet cut
        self._samples, self._level = np.zeros((0, HOP), np.float32), np.zeros(0)
        self._cuts: list[tuple[int, Samples, Array]] = []
        self._pieces = bytearray()  # it grows in place, which an array cannot

    def push(self, frames: Frames) -> None:
        speech = np.concatenate([np.ones(len(self._level), bool), frames.speech])
        samples = np.concatenate([self._samples, frames.samples])
        level, done = np.concatenate([self._level, frames.level]), len(speech)
        for start, end in runs(speech):
            while end - start > _LONGEST + _SHORTEST:
                around = level[start + _SHORTEST - 2 : start + _LONGEST + 2]
                cut = start + _SHORTEST + np.convolve(around, np.ones(5), "valid").argmin()
                self._cuts.append((self._first + start, samples[start:cut], level[start:cut]))
                start = cut
            if end < len(speech):
                self._cuts.append((self._first + start, samples[start:end], level[start:end]))
            else:
                done = start
        self._first, self._samples, self._level = self._first + done, samples[done:], level[done:]
        self._owed -= frames.speech.sum()
        if self._owed <= 0:
            self._pieces += _embedded(self._cuts)
            self._cuts = []

    def pieces(self) -> Array:
        """All so far, as `PIECE`s. The last may yet grow."""
        going_on = len(self._level) and self._owed <= 0
        rest = _embedded([(self._first, self._samples, self._level)] if going_on else [])
        return np.frombuffer(self._pieces + rest, PIECE)


def _embedded(cuts: list[tuple[int, Samples, Array]]) -> bytes:
    with single_blas:
        rows = [(at, at + len(own), level.max(), embed(own.ravel())) for at, own, level in cuts]
    return np.array(rows, PIECE).tobytes()
