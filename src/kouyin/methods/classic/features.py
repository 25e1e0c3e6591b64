"""The features of the two papers. An extractor's fields are its settings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.features import Contours, PitchTrack, contours, mfcc, pitch
from kouyin.methods.contract import Extractor, Method


@dataclass(frozen=True)
class MfccFrames:
    """A row for each frame, by `kouyin.features.mfcc`. The defaults are Hou's: HTK's MFCC_E_D."""

    light: ClassVar = True
    window_ms: float = 20.0
    step_ms: float = 10.0
    channels: int = 20
    ceps: int = 12
    preemphasis: float = 0.97
    lifter: float = 22.0
    low_hz: float = 0.0
    high_hz: float = RATE / 2
    power: bool = False
    energy: str = "normalized"
    """Or "raw", "c0" or "none"."""
    deltas: int = 1

    def __call__(self, samples: Samples) -> Array:
        settings = dict(vars(self))
        if self.energy == "none":
            settings["energy"] = None
        return mfcc(samples, RATE, **settings)


@dataclass(frozen=True)
class PitchShapes:
    """A row for each voiced run: its length in seconds, and its cubic's a1 and a2.

    The settings are those of `kouyin.features.pitch` and `contours`, with Praat's defaults.
    """

    light: ClassVar = True
    floor_hz: float = 75.0
    ceiling_hz: float = 600.0
    pitch_step_ms: float = 10.0
    candidates: int = 15
    silence_threshold: float = 0.03
    voicing_threshold: float = 0.45
    octave_cost: float = 0.01
    octave_jump_cost: float = 0.35
    voiced_unvoiced_cost: float = 0.14
    min_frames: int = 5

    def trace(self, samples: Samples) -> tuple[PitchTrack, Contours]:
        settings = dict(vars(self))
        step_ms, min_frames = settings.pop("pitch_step_ms"), settings.pop("min_frames")
        track = pitch(samples, RATE, step_ms=step_ms, **settings)
        return track, contours(track, min_frames=min_frames)

    def __call__(self, samples: Samples) -> Array:
        _, runs = self.trace(samples)
        return np.c_[runs.end - runs.start, runs.coefficients[:, 1:3]].astype(np.float32)


@dataclass(frozen=True)
class ClassicMethod(Method):
    """A method whose streams are its fields `mfcc` and `pitch`, or one of them."""

    def __post_init__(self) -> None:
        for extractor in self.streams.values():
            extractor(np.empty(0, np.float32))  # checks its settings

    @property
    def streams(self) -> dict[str, Extractor]:
        return {name: getattr(self, name) for name in ("mfcc", "pitch") if hasattr(self, name)}
