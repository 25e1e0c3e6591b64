"""Pitch by autocorrelation: candidates in each frame, then the best path through them.

The method is P. Boersma's, "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound", IFA Proceedings 17 (1993), as Praat also uses.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kouyin.arrays import Array
from kouyin.errors import check_range
from kouyin.features.cepstra import checked_samples, sliding_frames

_PERIODS = 3  # of the lowest pitch in a window
_BLOCK_VALUES = 1 << 18  # enough to hide NumPy's overhead, few enough to stay in cache
_DEPTH = 8  # lags on each side that interpolate a peak
_PHASES = 8  # interpolated points a lag

_Candidate = tuple[float, float]
"""A pitch in octaves under the ceiling, and how much stronger it is than "unvoiced"."""
_Path = tuple[float, float, Any]


@dataclass(frozen=True, eq=False)
class PitchTrack:
    """One value a frame."""

    times: Array
    """The frames' centres in seconds. The frames as a whole are centred in the signal."""
    hz: Array
    """NaN where unvoiced."""


def pitch(
    samples: ArrayLike,
    sample_rate: float,
    *,
    floor_hz: float = 75,
    ceiling_hz: float = 600,
    step_ms: float = 10,
    candidates: int = 15,
    silence_threshold: float = 0.03,
    voicing_threshold: float = 0.45,
    octave_cost: float = 0.01,
    octave_jump_cost: float = 0.35,
    voiced_unvoiced_cost: float = 0.14,
) -> PitchTrack:
    """Track pitch as Praat's raw autocorrelation does: `times` in seconds, and `hz` or NaN.

    Parameters
    ----------
    samples, sample_rate
        Mono floats of (samples,), and their rate in Hz.
    floor_hz, ceiling_hz, step_ms
        The range of the voice, and the step between frames. A frame is three periods of the floor.
    candidates, silence_threshold, voicing_threshold
        As in Praat.
    octave_cost, octave_jump_cost, voiced_unvoiced_cost
        As in Praat.

    Examples
    --------
    >>> round(kouyin.pitch(np.sin(np.arange(16000) / 10), 16000).hz[50])
    255
    """
    signal = checked_samples(samples, sample_rate)
    check_range("floor_hz", floor_hz, 1, sample_rate / 8)
    check_range("ceiling_hz", ceiling_hz, floor_hz + 1)
    check_range("step_ms", step_ms, 1000 / sample_rate)
    check_range("candidates", candidates, 2, 255, whole=True)
    check_range("silence_threshold", silence_threshold, 0, 1)
    check_range("voicing_threshold", voicing_threshold, 0, 1)
    check_range("octave_cost", octave_cost, 0, 100)
    check_range("octave_jump_cost", octave_jump_cost, 0, 100)
    check_range("voiced_unvoiced_cost", voiced_unvoiced_cost, 0, 100)

    rate, step = float(sample_rate), step_ms / 1000
    seconds = len(signal) / rate
    count = max(0, math.floor((seconds - _PERIODS / floor_hz) / step + 1e-9) + 1)
    times = seconds / 2 + (np.arange(count) - (count - 1) / 2) * step
    if not count or signal.min() == signal.max():
        return PitchTrack(times, np.full(count, np.nan))

    mean = float(signal.mean(dtype=float))
    peak = max(float(signal.max()) - mean, mean - float(signal.min()))
    period, ceiling = int(rate / floor_hz), min(ceiling_hz, rate / 2)
    middle = int(_PERIODS * rate / floor_hz) // 2 - 1
    taper, taper_correlation = _window(2 * middle, period)
    starts = np.floor(times * rate + 0.5 + 1e-6).astype(np.intp) - middle
    # The costs are stated for a step of 10 ms.
    jump_cost, switch_cost = octave_jump_cost * 0.01 / step, voiced_unvoiced_cost * 0.01 / step

    def voiced_candidates(block: Array) -> list[list[_Candidate]]:
        source = signal[block[0] : block[-1] + 2 * middle]
        piece = np.zeros(block[-1] - block[0] + len(taper), np.float32)
        piece[: len(source)] = (source - mean) / peak
        frames = sliding_frames(piece, len(taper), 1)[block - block[0]]
        around = frames[:, middle - period : middle + period]
        frames -= np.einsum("ij->i", around)[:, None] / (2 * period)  # twice as fast as `mean`
        frames *= taper
        loudness = abs(frames[:, middle - period // 2 - 1 : middle + period // 2 + 1]).max(axis=1)
        quietness = 2 - loudness * (1 + voicing_threshold) / max(silence_threshold, 1e-30)
        unvoiced = voicing_threshold + np.maximum(0, quietness)
        # The best path avoids whatever gains by a detour through "unvoiced", and no peak exceeds 1.
        heard = np.flatnonzero(unvoiced < 1 + 2 * switch_cost)
        if not len(heard):
            return [[]] * len(block)
        correlations = _autocorrelations(frames[heard], period) / taper_correlation
        rows, lags, heights = _peaks(correlations, rate / ceiling, voicing_threshold / 2)
        owners, octaves = heard[rows], np.log2(lags * ceiling / rate)
        gains = heights - octave_cost * octaves - unvoiced[owners]
        order = np.lexsort((-gains, owners))
        order = order[gains[order] > -2 * switch_cost]
        found = list(zip(octaves[order].tolist(), gains[order].tolist(), strict=True))
        edges = np.searchsorted(owners[order], np.arange(len(block) + 1)).tolist()
        return [found[first : min(stop, first + candidates - 1)] for first, stop in pairwise(edges)]

    block_frames = max(1, int(_BLOCK_VALUES / max(len(taper), step * rate)))
    blocks = (starts[first : first + block_frames] for first in range(0, count, block_frames))
    path = _best_path(chain.from_iterable(map(voiced_candidates, blocks)), jump_cost, switch_cost)
    return PitchTrack(times, ceiling * np.exp2(-np.array(path)))


@lru_cache(maxsize=16)
def _window(length: int, period: int) -> tuple[Array, Array]:
    """A Hann window and its own autocorrelation.

    It is padded to a size that is quick to transform, and keeps those lags from wrapping round.
    """
    least = length + period + _DEPTH + 2
    size = min(odd << (least // odd).bit_length() for odd in (1, 3, 5, 9, 15, 27))
    taper = np.pad(np.hanning(length + 2)[1:-1], (0, size - length))
    return taper.astype(np.float32), _autocorrelations(taper[None], period)[0].astype(np.float32)


@cache
def _interpolators() -> Array:
    """(lags, fractions): windowed sinc weights around a peak, for fractions from -1 to 1."""
    distance = np.arange(-_DEPTH, _DEPTH + 1)[:, None] - np.linspace(-1, 1, 2 * _PHASES + 1)
    weights = np.sinc(distance) * np.cos(np.pi / 2 * np.minimum(1, abs(distance) / _DEPTH)) ** 2
    return (weights / weights.sum(axis=0)).astype(np.float32)


def _autocorrelations(frames: Array, period: int) -> Array:
    """As shares of each frame's energy, from `_DEPTH` lags before 0 to as many past the period."""
    spectra = np.fft.rfft(frames, norm="ortho")  # as in `arrays.spectra`, a factor keeps float32
    spectra *= spectra.conj()
    products = np.fft.irfft(spectra, frames.shape[1], out=frames)
    wanted = np.hstack([products[:, -_DEPTH:], products[:, : period + _DEPTH + 2]])
    return wanted / np.maximum(products[:, :1], 1e-20)


def _peaks(correlations: Array, shortest: float, weakest: float) -> tuple[Array, Array, Array]:
    """The row, the exact lag and the height of each peak."""
    flat, width = correlations.ravel(), correlations.shape[1]
    before, at, after = flat[:-2], flat[1:-1], flat[2:]
    starts = np.flatnonzero((at > weakest) & (at > before) & (at >= after)) + 1 - _DEPTH
    lags = starts % width
    starts = starts[(lags >= max(2, int(shortest))) & (lags < width - 2 * _DEPTH)]
    rows, lags = np.divmod(starts, width)
    around = sliding_frames(flat, 2 * _DEPTH + 1, 1)[starts]
    # A parabola through whole lags finds the peak roughly, but underrates a sharp one.
    # A second goes through three interpolated points around it.
    shift, _ = _vertex(*around.T[_DEPTH - 1 : _DEPTH + 2])
    phase = ((shift + 1) * _PHASES + 0.5).astype(np.intp)
    fine = around @ _interpolators()
    nudge, heights = _vertex(*fine[np.arange(len(fine)), phase + np.array([[-1], [0], [1]])])
    lags = lags - 1 + (phase + nudge) / _PHASES
    kept = lags >= shortest
    # Heights over 1 come from dividing by the window's correlation; they are no better.
    return rows[kept], lags[kept], (heights / np.maximum(heights, 1) ** 2)[kept]


def _vertex(left: Array, top: Array, right: Array) -> tuple[Array, Array]:
    """The place, from -1 to 1, and the height of the top of a parabola through three points."""
    slope = right - left
    place = (slope / (2 * np.maximum((top - left) + (top - right), 1e-12))).clip(-1, 1)
    return place, top + slope * place / 4


def _best_path(
    frames: Iterable[list[_Candidate]], jump_cost: float, switch_cost: float
) -> list[float]:
    """Each frame's octaves, or NaN, on the path with the most gain less the costs of its moves.

    Few candidates survive a frame, so plain Python is faster here than NumPy.
    """
    # A path is its total, its last octaves, and the path that led there.
    unvoiced: _Path = (0.0, math.nan, None)
    voiced: list[_Path] = []
    for candidates in frames:
        onset = unvoiced[0] - switch_cost if unvoiced[2] else 0.0  # the first frame is no switch
        extended, stay, source = [], unvoiced[0], unvoiced
        for octaves, gain in candidates:
            best, origin = onset, unvoiced
            for path in voiced:
                if path[0] > best:
                    total = path[0] - jump_cost * abs(octaves - path[1])
                    if total > best:
                        best, origin = total, path
            extended.append((best + gain, octaves, origin))
        for path in voiced:
            if path[0] - switch_cost > stay:
                stay, source = path[0] - switch_cost, path
        unvoiced, voiced = (stay, math.nan, source), extended
    last, track = max([unvoiced, *voiced], key=itemgetter(0)), []
    while last[2]:
        track.append(last[1])
        last = last[2]
    return track[::-1]
