"""Choosing the channel to listen to, and noticing a second voice on another."""

import numpy as np

from kouyin.arrays import Array, Samples
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import FRAME_RATE, Frames, Vad

APART_DB = 12


class Survey:
    """Finds the speech in every channel of a recording, block by block."""

    def __init__(self, channels: int) -> None:
        self._vads = [Vad() for _ in range(channels)]
        self._levels: list[Array] = []
        self._speech: list[Array] = []
        self.seconds = np.zeros(channels)
        """Of speech in each channel so far."""

    def push(self, block: Samples, *, last: bool = False) -> list[Frames]:
        frames = [vad.push(own, last=last) for vad, own in zip(self._vads, block, strict=True)]
        self._levels.append(np.array([each.level for each in frames], np.float32))
        self._speech.append(np.array([each.speech for each in frames]))
        self.seconds += self._speech[-1].sum(axis=1) / FRAME_RATE
        return frames

    def found(self) -> tuple[Array, Array]:
        """Each frame's level, and whether it is speech. Both are (channels, frames)."""
        return np.hstack(self._levels), np.hstack(self._speech)


def sides(level: Array, speech: Array) -> list[int]:
    """The channels that have a voice of their own, the main one first. Both are (channels, frames).

    One voice, however it is panned, delayed or inverted, rises and falls in all channels at once.
    Another voice is speech that is at full strength in its channel while the others are far down.
    """
    amount = speech.sum(axis=1)
    if len(level) == 1 or not amount.any():
        return [0]
    usual = np.array(
        [np.percentile(v[s], 90) if s.any() else np.inf for v, s in zip(level, speech, strict=True)]
    )
    # The loudest of the channels that hold much speech: the others may only hear it from afar.
    found = [int(np.where(amount >= amount.max() / 2, usual, -np.inf).argmax())]
    relative = level - usual[:, None].astype(np.float32)
    own = speech & (relative > -APART_DB)
    while True:
        own &= relative > relative[found[-1]] + APART_DB
        if own.sum(axis=1).max() < MIN_SECONDS / 2 * FRAME_RATE:
            return found
        found.append(int(own.sum(axis=1).argmax()))
