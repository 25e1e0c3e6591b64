"""From a segment of a reading to frames, and what the shipped linear detectors hear in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from kouyin.arrays import RATE, Array, widened
from kouyin.audio.segment import Segment
from kouyin.features.pitch_track import pitch
from kouyin.features.whisper.encoder import Encoder
from kouyin.workers import check_cancelled, single_blas

SHIPPED = Path(__file__).with_name("detectors.safetensors")
# The shipped arrays were learnt on exactly this encoder.
ENCODER = Encoder("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d", 6, 3)


@dataclass(frozen=True)
class Frames:
    """One row for each 20 ms."""

    times: Array
    fourth: Array
    sixth: Array
    """Those layers of the encoder, as float16."""
    hz: Array
    """(frames, 2): the pitch of each half, or NaN."""

    @classmethod
    def of(cls, segment: Segment) -> "Frames":
        count = len(segment.times)
        track = pitch(segment.samples, RATE, floor_hz=65, ceiling_hz=550)
        hz = np.full(2 * count, np.nan, np.float32)
        hz[np.floor(track.times * 100 + 1e-6).astype(int)] = track.hz
        fourth, sixth = ENCODER.taps(segment.samples, [4, 6])
        return cls(segment.times, fourth, sixth, hz.reshape(count, 2))

    def for_aligning(self) -> Array:
        """The fourth layer, less what the voice and the microphone add to every frame."""
        frames = widened(self.fourth)
        return frames - frames.mean(axis=0)


@dataclass(frozen=True)
class Evidence:
    """All that is kept of the frames, row for row."""

    times: Array
    hz: Array
    likelihoods: Array
    """(frames, states), as logarithms."""
    scores: Array
    """(frames, steps, detectors): what a frame adds to a syllable's scores, at each step."""
    gains: Array
    """(frames, contrasts): how much of each contrast the room and the line let through."""


@dataclass(frozen=True, eq=False)
class Detectors:
    """What recipes/sounds_model.py learns. Weights act on frames, and have a last row of biases."""

    states: Array
    scores: Array
    """(width + 1, steps, 12): the seven contrasts, then the five tones. A contrast's sides score
    about 0.5 and -0.5 in a speaker who keeps them apart."""
    gains: Array
    spreads: Array
    """For each contrast, the usual deviation of a syllable's score."""
    odds: Array
    """For each, the slope and intercept from a score to the log-likelihood ratio of its sides."""
    regions: Array
    """(contrasts, regions, 21): evenly spaced quantiles of the speakers' figures."""

    def hear(self, segments: Iterable[Frames]) -> Evidence | None:
        parts = []
        for frames in segments:
            sixth = widened(frames.sixth)
            with single_blas:
                likelihoods = _affine(frames.for_aligning(), self.states)
                scores = _affine(sixth, self.scores)
                gains = np.tile(_affine(sixth.mean(axis=0), self.gains), (len(sixth), 1))
            parts.append((frames.times, frames.hz, likelihoods, scores, gains))
            check_cancelled()
        return Evidence(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


@cache
def shipped() -> Detectors:
    return Detectors(**safetensors.numpy.load_file(SHIPPED))


def _affine(rows: Array, weights: Array) -> Array:
    return np.tensordot(rows, weights[:-1], 1) + weights[-1]
