"""Features of a segment, with their times in the recording's own clock."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from kouyin.arrays import RATE, Array
from kouyin.audio.segment import Segment
from kouyin.audio.vad import HOP
from kouyin.features import Contours
from kouyin.methods.classic.features import PitchShapes
from kouyin.methods.contract import Method

Kind = TypeVar("Kind")
PitchRange = tuple[float, float]
"""The floor and the ceiling, in Hz."""


def extractor_of(method: Method, kind: type[Kind]) -> Kind | None:
    """The method's extractor of that kind, if it uses one."""
    return next((own for own in method.streams.values() if isinstance(own, kind)), None)


def pitch_tracker(method: Method, pitch_range: PitchRange | None) -> PitchShapes:
    """The method's own if it has one, with the user's range if they gave one."""
    tracker = extractor_of(method, PitchShapes) or PitchShapes()
    if pitch_range:
        tracker = replace(tracker, floor_hz=pitch_range[0], ceiling_hz=pitch_range[1])
        tracker(np.empty(0, np.float32))  # checks its settings
    return tracker


def clock(segment: Segment, times: Array) -> Array:
    """From times in a segment, which lacks its pauses, to times in the recording."""
    hops = np.minimum((times * RATE / HOP + 1e-6).astype(int), len(segment.times) - 1)
    return segment.times[hops] + times - hops * HOP / RATE


@dataclass(frozen=True)
class PitchContours:
    """The pitch of a segment, and the cubic of each voiced run."""

    times: Array
    hz: Array
    """NaN where unvoiced."""
    runs: Contours
    seconds: Array
    """The length of each run, less any pause that was cut out of it."""

    @classmethod
    def of(cls, segment: Segment, tracker: PitchShapes) -> "PitchContours":
        track, runs = tracker.trace(segment.samples)
        placed = Contours(clock(segment, runs.start), clock(segment, runs.end), runs.coefficients)
        return cls(clock(segment, track.times), track.hz, placed, runs.end - runs.start)
