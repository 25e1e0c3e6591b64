"""What can be exported: for each table, its columns and its rows for one segment."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kouyin.analysis.acoustics import PitchContours, clock, extractor_of
from kouyin.arrays import RATE, Array
from kouyin.audio.segment import Segment
from kouyin.features.whisper.encoder import Encoder
from kouyin.methods.classic.features import MfccFrames, PitchShapes
from kouyin.methods.contract import Method

NAMES = ("embeddings", "mfcc", "pitch", "contours")
TIMES = ("time", "start", "end")
"""The columns that are in the recording's clock."""


@dataclass(frozen=True)
class Tables:
    """Features follow the method's own settings where it has them, and else the defaults."""

    names: Collection[str]
    method: Method
    tracker: PitchShapes

    @cached_property
    def encoder(self) -> Encoder | None:
        return extractor_of(self.method, Encoder)

    @cached_property
    def _mfcc(self) -> MfccFrames:
        return extractor_of(self.method, MfccFrames) or MfccFrames()

    def columns(self, name: str) -> list[str]:
        if name == "embeddings" and self.encoder:
            width = self.encoder(np.zeros(RATE // 2, np.float32)).shape[1]
            return [f"e{index}" for index in range(width)]
        if name == "mfcc":
            static = [f"c{order + 1}" for order in range(self._mfcc.ceps)]
            static += {"none": [], "c0": ["c0"]}.get(self._mfcc.energy, ["energy"])
            orders = range(self._mfcc.deltas + 1)
            return ["time", *("d_" * order + value for order in orders for value in static)]
        if name == "pitch":
            return ["time", "hz"]
        return ["start", "end", "seconds", "a0", "a1", "a2", "a3"]

    def rows(self, segment: Segment) -> Iterator[tuple[str, Array]]:
        """An embedding is still the segment's own: a clip's is their mean."""
        if "embeddings" in self.names and self.encoder:
            yield "embeddings", self.encoder(segment.samples).mean(0, float, keepdims=True)
        if "mfcc" in self.names:
            frames = self._mfcc(segment.samples)
            step = int(self._mfcc.step_ms * RATE / 1000 + 1e-6) / RATE  # whole samples
            centres = np.arange(len(frames)) * step + self._mfcc.window_ms / 2000
            yield "mfcc", np.c_[clock(segment, centres), frames]
        if "pitch" in self.names or "contours" in self.names:
            pitch = PitchContours.of(segment, self.tracker)
            if "pitch" in self.names:
                yield "pitch", np.c_[pitch.times, pitch.hz]
            if "contours" in self.names:
                runs = pitch.runs
                yield "contours", np.c_[runs.start, runs.end, pitch.seconds, runs.coefficients]
