"""Pitch by autocorrelation: candidates in each frame, then the best path through them.

The method is P. Boersma's, "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound", IFA Proceedings 17 (1993), as Praat also uses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from kouyin.arrays import Array
from kouyin.errors import check_range
from kouyin.features.cepstra import checked_samples

_PERIODS = 3  # of the lowest pitch in a window
_BLOCK_VALUES = 1 << 17  # a block of frames stays in the processor's cache
_DEPTH = 8  # lags on each side that interpolate a peak
_PHASES = 8  # interpolated points a lag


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

    from scipy.fft import irfft, rfft

    mean = float(signal.mean(dtype=float))
    peak = max(float(signal.max()) - mean, mean - float(signal.min()))
    period = int(rate / floor_hz)
    taper, size, taper_correlation = _window(int(_PERIODS * rate / floor_hz) // 2 * 2 - 2, period)
    starts = np.floor(times * rate + 0.5 + 1e-6).astype(np.intp) - len(taper) // 2
    # The costs are stated for a step of 10 ms.
    jump_cost, switch_cost = octave_jump_cost * 0.01 / step, voiced_unvoiced_cost * 0.01 / step

    # A frame's first candidate is "unvoiced". The others' pitches are octaves under the ceiling.
    ceiling = min(ceiling_hz, rate / 2)
    octaves = np.zeros((count, candidates), np.float32)
    strengths = np.zeros((count, candidates), np.float32)
    found = np.ones(count, np.intp)
    block_frames = max(1, int(_BLOCK_VALUES / max(size, step * rate)))
    padded = np.zeros((min(count, block_frames), size), np.float32)
    for first in range(0, count, block_frames):
        block = starts[first : first + block_frames]
        piece = ((signal[block[0] : block[-1] + len(taper)] - mean) / peak).astype(np.float32)
        loudness = np.empty(len(block))
        _compiled(_cut_frames)(piece, block - block[0], taper, period, padded, loudness)
        quietness = 2 - loudness * (1 + voicing_threshold) / max(silence_threshold, 1e-30)
        unvoiced = voicing_threshold + np.maximum(0, quietness)
        strengths[first : first + len(block), 0] = unvoiced
        # No voiced candidate exceeds 1, so the best path is sure to avoid the other frames.
        open_frames = np.flatnonzero(unvoiced < 1 + 2 * switch_cost)
        spectra = rfft(padded[open_frames])
        spectra *= spectra.conj()
        _compiled(_find_candidates)(
            irfft(spectra, size),
            taper_correlation,
            _interpolators(),
            (rate / ceiling, rate / floor_hz, voicing_threshold / 2, float(octave_cost)),
            first + open_frames,
            octaves,
            strengths,
            found,
        )

    path = np.zeros(count, np.intp)
    came_from = np.zeros((count, candidates), np.uint8)
    totals = np.zeros((2, candidates))
    _compiled(_best_path)(
        octaves, strengths, found, jump_cost, switch_cost, totals, came_from, path
    )
    hz = ceiling * np.exp2(-octaves[np.arange(count), path], dtype=float)
    return PitchTrack(times, np.where(path > 0, hz, np.nan))


@lru_cache(maxsize=16)
def _window(length: int, period: int) -> tuple[Array, int, Array]:
    """A Hann window, an FFT size that keeps the wanted lags from wrapping round, and the
    window's own normalised autocorrelation at those lags.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    taper = np.hanning(length + 2)[1:-1]
    lags = period + _DEPTH + 3
    size = next_fast_len(length + lags, real=True)
    correlation = irfft(np.abs(rfft(taper, size)) ** 2, size)[:lags]
    return taper.astype(np.float32), size, (correlation / correlation[0]).astype(np.float32)


@cache
def _interpolators() -> Array:
    """Windowed sinc weights of the lags around a peak, for each fraction from -1 to 1."""
    fractions = np.linspace(-1, 1, 2 * _PHASES + 1)
    distance = np.arange(-_DEPTH, _DEPTH + 1) - fractions[:, None]
    weights = np.sinc(distance) * np.cos(np.pi / 2 * np.minimum(1, abs(distance) / _DEPTH)) ** 2
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    """One of the loops below as machine code. They allocate nothing, so they compile quickly."""
    from numba import njit

    try:
        return njit(nogil=True, fastmath=True, error_model="numpy", cache=True)(loop)
    except RuntimeError:  # no folder for the cache is writable
        return njit(nogil=True, fastmath=True, error_model="numpy")(loop)


def _cut_frames(
    signal: Array, starts: Array, taper: Array, period: int, frames: Array, loudness: Array
) -> None:
    """Fill in each tapered frame, less its local mean, and its peak over the middle period."""
    middle = len(taper) // 2
    for index in range(len(starts)):
        source, frame = signal[starts[index] :], frames[index]
        around = source[middle - period : middle + period]
        total = np.float32(0)
        for i in range(len(around)):
            total += around[i]
        mean = np.float32(total / len(around))
        for i in range(len(taper)):
            frame[i] = (source[i] - mean) * taper[i]
        centre = frame[middle - period // 2 - 1 : middle + period // 2 + 1]
        peak = np.float32(0)
        for i in range(len(centre)):
            peak = max(peak, abs(centre[i]))
        loudness[index] = peak


def _find_candidates(
    correlations: Array,
    taper_correlation: Array,
    interpolators: Array,
    settings: tuple[float, float, float, float],
    frames: Array,
    octaves: Array,
    strengths: Array,
    found: Array,
) -> None:
    """Fill in the strongest peaks of each frame's autocorrelation."""
    shortest, longest, weakest, octave_cost = settings
    room = octaves.shape[1]
    for index in range(len(frames)):
        frame, r = frames[index], correlations[index]
        energy = r[0]
        if energy < 1e-20:
            continue
        for lag in range(len(taper_correlation)):
            r[lag] /= energy * taper_correlation[lag]
        for lag in range(max(2, int(shortest)), int(longest) + 2):
            if not ((r[lag] > weakest) & (r[lag] > r[lag - 1]) & (r[lag] >= r[lag + 1])):
                continue
            # A parabola through whole lags finds the peak roughly, but underrates a sharp one.
            # A second goes through three interpolated points around it.
            shift = (r[lag + 1] - r[lag - 1]) / (2 * (2 * r[lag] - r[lag - 1] - r[lag + 1]))
            phase = min(max(int((shift + 1) * _PHASES + 0.5), 1), 2 * _PHASES - 1)
            left = top = right = np.float32(0)
            for tap in range(2 * _DEPTH + 1):
                value = r[abs(lag + tap - _DEPTH)]
                left += value * interpolators[phase - 1, tap]
                top += value * interpolators[phase, tap]
                right += value * interpolators[phase + 1, tap]
            bend = max(float(2 * top - left - right), 1e-12)
            nudge = min(max(float(right - left) / (2 * bend), -1.0), 1.0)
            height = top + (right - left) * nudge / 4
            exact_lag = lag - 1 + (phase + nudge) / _PHASES
            if exact_lag < shortest:
                continue
            octave = math.log2(exact_lag / shortest)
            # Heights over 1 come from dividing by the window's correlation; they are no better.
            strength = (height if height <= 1 else 1 / height) - octave_cost * octave

            slot = found[frame]
            if slot < room:
                found[frame] += 1
            else:
                slot = 1
                for other in range(2, room):
                    if strengths[frame, other] < strengths[frame, slot]:
                        slot = other
                if strengths[frame, slot] >= strength:
                    continue
            octaves[frame, slot], strengths[frame, slot] = octave, strength


def _best_path(
    octaves: Array,
    strengths: Array,
    found: Array,
    jump_cost: float,
    switch_cost: float,
    totals: Array,
    came_from: Array,
    path: Array,
) -> None:
    """Fill in the candidates with the most strength less the costs of moving between them."""
    for frame in range(len(path)):
        now, before = frame % 2, 1 - frame % 2
        for new in range(found[frame]):
            best = -1e30 if frame else 0.0
            for old in range(found[frame - 1] if frame else 0):
                if old and new:
                    cost = jump_cost * abs(octaves[frame, new] - octaves[frame - 1, old])
                else:
                    cost = switch_cost if old or new else 0.0
                if totals[before, old] - cost > best:
                    best, came_from[frame, new] = totals[before, old] - cost, old
            totals[now, new] = best + strengths[frame, new]
    last = len(path) - 1
    for candidate in range(found[last]):
        if totals[last % 2, candidate] > totals[last % 2, path[last]]:
            path[last] = candidate
    for frame in range(last, 0, -1):
        path[frame - 1] = came_from[frame, path[frame]]
