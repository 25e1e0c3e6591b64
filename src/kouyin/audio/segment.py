"""Gathering speech, without its pauses, into segments: the unit that methods score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.vad import FRAME_RATE, HOP, Frames, Vad

# A segment is cut once there is enough left over for the next one to stand on its own.
_SHORTEST_CUT, _LONGEST_CUT, _FULL = (seconds * FRAME_RATE for seconds in (6, 10, 12))
MIN_SECONDS = 0.5
"""Less speech than this is not judged."""


@dataclass(frozen=True)
class Segment:
    """Up to 12 s of speech, with no offset and a peak of 1."""

    samples: Samples
    times: Array
    """When each 20 ms of it begins in the recording."""
    channel: int = 0
    voice: int = 0
    """The voice that has most of it, from 1. It is 0 if none was looked for."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The start and end, in the recording, of each unbroken part."""
        parts = np.split(self.times, np.flatnonzero(np.diff(self.times) > 1.5 * HOP / RATE) + 1)
        return [(float(part[0]), float(part[-1]) + HOP / RATE) for part in parts]

    def only(self, frames: Array) -> "Segment":
        """The frames that a mask picks, which must be some."""
        samples = self.samples.reshape(-1, HOP)[frames].ravel()
        return replace(self, samples=normalised(samples), times=self.times[frames])


def normalised(samples: Samples) -> Samples:
    centred = samples - samples.mean()
    return centred / max(np.abs(centred).max(), np.float32(1e-9))


class Segmenter:
    """Takes one channel in blocks of any size, and gives segments as they fill."""

    def __init__(self, *, start: float = 0, max_speech: float | None = None) -> None:
        self._detector = Vad()
        self._start, self._decided = start, 0
        self._room = math.inf if max_speech is None else math.ceil(max_speech * FRAME_RATE)
        self._samples = np.zeros((0, HOP), np.float32)
        self._times, self._level = np.zeros(0), np.zeros(0)

    @property
    def satisfied(self) -> bool:
        """Whether it has as much speech as was asked for."""
        return self._room <= 0

    @property
    def open(self) -> Segment | None:
        """The speech that is not yet in a segment."""
        return self._segment(len(self._times)) if len(self._times) else None

    @property
    def full(self) -> bool:
        return len(self._times) > _FULL

    def push(self, samples: Samples, *, last: bool = False) -> list[Segment]:
        self.add(self._detector.push(samples, last=last))
        return self.take(last=last)

    def add(self, frames: Frames) -> None:
        """In place of `push`, for frames that are already decided."""
        kept = np.flatnonzero(frames.speech)
        kept = kept[: int(min(self._room, len(kept)))]
        times = self._start + (self._decided + kept) / FRAME_RATE
        self._samples = np.concatenate([self._samples, frames.samples[kept]])
        self._times = np.concatenate([self._times, times])
        self._level = np.concatenate([self._level, frames.level[kept]])
        self._decided += len(frames.speech)
        self._room -= len(kept)

    def keep(self, wanted: Callable[[Array], Array]) -> None:
        """Drop the open speech that is not wanted, given its times."""
        self._select(wanted(self._times))

    def take(self, *, last: bool = False) -> list[Segment]:
        segments = []
        while self.full:
            quietest = int(self._level[_SHORTEST_CUT:_LONGEST_CUT].argmin())
            segments.append(self._take(_SHORTEST_CUT + quietest))
        if last and len(self._times):
            segments.append(self._take(len(self._times)))
        return segments

    def _segment(self, count: int) -> Segment:
        return Segment(normalised(self._samples[:count].ravel()), self._times[:count])

    def _take(self, count: int) -> Segment:
        segment = self._segment(count)
        self._select(slice(count, None))
        return segment

    def _select(self, frames: Array | slice) -> None:
        self._samples, self._times = self._samples[frames], self._times[frames]
        self._level = self._level[frames]
