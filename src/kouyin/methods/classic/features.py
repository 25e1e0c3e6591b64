"""The features of the two papers, as settings that a method inherits and as extractors."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.features import Contours, PitchTrack, contours, mfcc, pitch


@dataclass(frozen=True)
class MfccSettings:
    """As for `kouyin.features.mfcc`. The defaults are Hou's: HTK's MFCC_E_D."""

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

    def mfcc_extractor(self) -> "MfccFrames":
        return MfccFrames(**_values(self, MfccSettings))


@dataclass(frozen=True)
class ZhaoMfccSettings(MfccSettings):
    """Zhao's sections 2 and 4: 1,024 points every 256, and 12 cepstra (c0 too) of 12 filters."""

    window_ms: float = 64.0
    step_ms: float = 16.0
    channels: int = 12
    ceps: int = 11
    preemphasis: float = 0.95
    lifter: float = 0.0
    power: bool = True
    energy: str = "c0"
    deltas: int = 0


@dataclass(frozen=True)
class PitchSettings:
    """As for `kouyin.features.pitch` and `contours`. The defaults are Praat's."""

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

    def pitch_extractor(self) -> "PitchShapes":
        return PitchShapes(**_values(self, PitchSettings))


@dataclass(frozen=True)
class MfccFrames(MfccSettings):
    """A row for each frame."""

    def __call__(self, samples: Samples) -> Array:
        settings = asdict(self)
        if self.energy == "none":
            settings["energy"] = None
        return mfcc(samples, RATE, **settings)


@dataclass(frozen=True)
class PitchShapes(PitchSettings):
    """A row for each voiced run: its length in seconds, and its cubic's a1 and a2."""

    def trace(self, samples: Samples) -> tuple[PitchTrack, Contours]:
        settings = asdict(self)
        step_ms, min_frames = settings.pop("pitch_step_ms"), settings.pop("min_frames")
        track = pitch(samples, RATE, step_ms=step_ms, **settings)
        return track, contours(track, min_frames=min_frames)

    def __call__(self, samples: Samples) -> Array:
        _, runs = self.trace(samples)
        return np.c_[runs.end - runs.start, runs.coefficients[:, 1:3]].astype(np.float32)


def _values(source: object, settings: type) -> dict[str, Any]:
    """The fields of `settings` in `source`, with 20 made 20.0 so that equal ones print alike."""
    values = {field.name: getattr(source, field.name) for field in fields(settings)}
    for field in fields(settings):
        if field.type is float and isinstance(values[field.name], int):
            values[field.name] = float(values[field.name])
    return values
