"""Choosing the channel to listen to, and noticing a second voice on another."""

from collections.abc import Iterable

import numpy as np

from kouyin.arrays import Array, Samples
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import FRAME_RATE, Vad

APART_DB = 12


def choose_channel(blocks: Iterable[Samples], enough: float) -> tuple[int, bool]:
    """The channel with the main voice, and whether another holds a different voice.

    Stops once a channel has `enough` seconds of speech.
    """
    main, *others = sides(*_survey(blocks, enough))
    return main, bool(others)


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


def _survey(blocks: Iterable[Samples], enough: float) -> tuple[Array, Array]:
    detectors: list[Vad] = []
    levels, speeches = [], []

    def push(block: Samples, last: bool = False) -> Array:
        frames = [d.push(channel, last=last) for d, channel in zip(detectors, block, strict=True)]
        levels.append(np.array([f.level for f in frames], np.float32))
        speeches.append(np.array([f.speech for f in frames]))
        return speeches[-1].sum(axis=1)

    heard = np.zeros(1)
    for block in blocks:
        detectors = detectors or [Vad() for _ in block]
        heard = heard + push(block) / FRAME_RATE
        if heard.max() >= enough:
            break
    push(np.zeros((len(detectors), 0), np.float32), last=True)
    return np.concatenate(levels, axis=1), np.concatenate(speeches, axis=1)
