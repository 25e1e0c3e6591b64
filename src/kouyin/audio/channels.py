"""Choosing the channel to listen to, and noticing a second voice on another."""

from collections.abc import Iterable

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import HOP, Vad

_APART_DB = 12


def choose_channel(blocks: Iterable[Samples], enough: float) -> tuple[int, bool]:
    """The channel with the main voice, and whether another holds a different voice.

    One voice, however it is panned, delayed or inverted, rises and falls in all channels at once.
    A second voice is speech that is at full strength in its channel while the first is far down.
    Stops once a channel has `enough` seconds of speech.
    """
    level, speech = _survey(blocks, enough)
    amount = speech.sum(axis=1)
    if not amount.any():
        return 0, False
    usual = np.array(
        [np.percentile(v[s], 90) if s.any() else np.inf for v, s in zip(level, speech, strict=True)]
    )
    # The loudest of the channels that hold much speech: the others may only hear it from afar.
    main = int(np.where(amount >= amount.max() / 2, usual, -np.inf).argmax())
    relative = level - usual[:, None].astype(np.float32)
    own = speech & (relative > -_APART_DB) & (relative > relative[main] + _APART_DB)
    return main, bool(own.sum(axis=1).max() * HOP / RATE >= MIN_SECONDS / 2)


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
        heard = heard + push(block) * HOP / RATE
        if heard.max() >= enough:
            break
    push(np.zeros((len(detectors), 0), np.float32), last=True)
    return np.concatenate(levels, axis=1), np.concatenate(speeches, axis=1)
