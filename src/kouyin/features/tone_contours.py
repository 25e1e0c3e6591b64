"""Each voiced run of a pitch track as a least-squares cubic (Hou et al. 2010, section 3.3)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kouyin.arrays import Array, runs
from kouyin.errors import UsageError, check_range
from kouyin.features.pitch_track import PitchTrack

REFERENCE_HZ = 100
"""The pitch of zero semitones."""


@dataclass(frozen=True, eq=False)
class Contours:
    """One row a voiced run."""

    start: Array
    """The time of the run's first frame, in seconds."""
    end: Array
    """The time of its last frame."""
    coefficients: Array
    """(runs, 4): a0 + a1 x + a2 x² + a3 x³ is in semitones above `REFERENCE_HZ`, with x going
    from -1 at `start` to 1 at `end`. So a1 to a3 depend on neither register nor tempo."""

    def __len__(self) -> int:
        return len(self.start)

    def curves(self, points: int = 20) -> tuple[Array, Array]:
        """The cubics for drawing: times in seconds and pitches in Hz, each (runs, points)."""
        semitones = self.coefficients @ _powers(points).T
        times = np.linspace(self.start, self.end, points, axis=1)
        return times, REFERENCE_HZ * 2 ** (semitones / 12)


def contours(track: PitchTrack, *, min_frames: int = 5) -> Contours:
    """Fit a cubic to each voiced run, in semitones above 100 Hz over time scaled to -1 to 1.

    The result has `start` and `end` in seconds, and `coefficients` of (runs, 4).

    Parameters
    ----------
    track, min_frames
        What `pitch` returned, and the fewest frames in a run.

    Examples
    --------
    >>> kouyin.contours(kouyin.pitch(np.sin(np.arange(16000) / 10), 16000)).coefficients.shape
    (1, 4)
    """
    check_range("min_frames", min_frames, 4, whole=True)
    if not isinstance(track, PitchTrack):
        raise UsageError("contours takes a PitchTrack: call contours(pitch(samples, sample_rate)).")
    times, hz = np.asarray(track.times, float), np.asarray(track.hz, float)
    if hz.ndim != 1 or hz.shape != times.shape:
        raise UsageError("A pitch track needs one time for each pitch.")

    voiced = np.isfinite(hz) & (hz > 0)
    spans = runs(voiced)
    spans = spans[spans[:, 1] - spans[:, 0] >= min_frames]
    semitones = 12 * np.log2(np.where(voiced, hz, np.nan) / REFERENCE_HZ)
    fitted = [_solver(stop - first) @ semitones[first:stop] for first, stop in spans.tolist()]
    return Contours(times[spans[:, 0]], times[spans[:, 1] - 1], np.reshape(fitted, (-1, 4)))


def _powers(points: int) -> Array:
    return np.vander(np.linspace(-1, 1, points), 4, increasing=True)


@lru_cache(maxsize=256)
def _solver(frames: int) -> Array:
    """(4, frames): turns evenly spaced values into their cubic's coefficients."""
    return np.linalg.pinv(_powers(frames))
