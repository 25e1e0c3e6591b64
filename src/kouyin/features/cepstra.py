"""Mel-frequency cepstra as HTK computes them (The HTK Book, chapter 5)."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from kouyin.arrays import Array
from kouyin.errors import UsageError, check_range

_SCALE = 32768  # HTK's floors assume 16-bit samples
_BLOCK_VALUES = 1 << 17  # a block of frames stays in the processor's cache
_LOUDEST = 1e6  # far above any audio, and far below where float32 spectra overflow
_ENERGIES = ("normalized", "raw", "c0", None)


def mfcc(
    samples: ArrayLike,
    sample_rate: float,
    *,
    window_ms: float = 20,
    step_ms: float = 10,
    channels: int = 20,
    ceps: int = 12,
    preemphasis: float = 0.97,
    lifter: float = 22,
    low_hz: float = 0,
    high_hz: float | None = None,
    power: bool = False,
    energy: str | None = "normalized",
    deltas: int = 1,
) -> Array:
    """Take MFCCs as float32 of (frames, values). The defaults give HTK's MFCC_E_D, in HTK's order.

    Parameters
    ----------
    samples, sample_rate
        Mono floats of (samples,), and their rate in Hz. Less than a window of them gives no frame.
    window_ms, step_ms, preemphasis
        The length of a frame, the step between frames, and the coefficient of pre-emphasis.
    channels, low_hz, high_hz, power
        The number and range of the mel filters, and whether they take power and not magnitude.
    ceps, lifter, energy, deltas
        A frame holds c1 to c`ceps`, liftered unless that is 0; then "normalized" or "raw" energy,
        "c0" or None; then so many orders of differences.

    Examples
    --------
    >>> kouyin.mfcc(np.sin(np.arange(16000) / 10), 16000).shape
    (99, 26)
    """
    signal = checked_samples(samples, sample_rate)
    check_range("window_ms", window_ms, 4000 / sample_rate, 10_000)
    check_range("step_ms", step_ms, 1000 / sample_rate)
    check_range("channels", channels, 2, 1000, whole=True)
    check_range("ceps", ceps, 1, channels, whole=True)
    check_range("preemphasis", preemphasis, 0, 1)
    check_range("lifter", lifter, 0)
    check_range("deltas", deltas, 0, 3, whole=True)
    high_hz = sample_rate / 2 if high_hz is None else high_hz
    check_range("high_hz", high_hz, 1, sample_rate / 2)
    check_range("low_hz", low_hz, 0, high_hz - 1)
    if energy not in _ENERGIES:
        raise UsageError(f"energy must be one of {_ENERGIES}, not {energy!r}.")

    window, step = (int(ms * sample_rate / 1000 + 1e-6) for ms in (window_ms, step_ms))
    count = max(0, (len(signal) - window) // step + 1)
    width = ceps + (energy is not None)
    values = np.empty((count, width * (deltas + 1)), np.float32)
    if not count:
        return values

    size = 1 << (window - 1).bit_length()
    filters = _mel_filters(size, float(sample_rate), channels, float(low_hz), float(high_hz))
    cosines = _cosines(channels, ceps, float(lifter))
    taper = (_SCALE * size * np.hamming(window)).astype(np.float32)  # the FFT divides by size
    block_frames = min(count, max(1, _BLOCK_VALUES // max(size, step)))
    padded = np.zeros((block_frames, size), np.float32)
    for first in range(0, count, block_frames):
        out = values[first : first + block_frames]
        piece = signal[first * step : (first + len(out) - 1) * step + window]
        piece = np.ascontiguousarray(piece, np.float32)
        raw = sliding_frames(piece, window, step)
        # Pre-emphasis is per frame, but only a frame's first sample shows that.
        emphasised = np.zeros_like(piece)
        np.multiply(piece[:-1], np.float32(-preemphasis), out=emphasised[1:])
        emphasised += piece
        frames = padded[: len(out)]
        np.multiply(sliding_frames(emphasised, window, step), taper, out=frames[:, :window])
        frames[:, 0] = raw[:, 0] * (taper[0] * (1 - preemphasis))
        spectra = np.abs(np.fft.rfft(frames, norm="forward"))  # as in `arrays.spectra`
        if power:
            spectra *= spectra
        out[:, :width] = np.log(np.maximum(spectra @ filters, 1)) @ cosines[:, :width]
        if energy in ("normalized", "raw"):
            out[:, ceps] = np.log(np.maximum(np.vecdot(raw, raw) * _SCALE**2, 1))

    if energy == "normalized":
        below_peak = values[:, ceps].max() - values[:, ceps]
        values[:, ceps] = 1 - 0.1 * np.minimum(below_peak, math.log(1e5))  # floored at 50 dB
    for column in range(0, width * deltas, width):
        _differentiate(values[:, column : column + width], values[:, column + width :][:, :width])
    return values


def checked_samples(samples: ArrayLike, sample_rate: float) -> Array:
    """`samples` as an array, uncopied, if they are usable audio."""
    check_range("sample_rate", sample_rate, 1)
    try:
        signal = np.asarray(samples)
    except ValueError as error:
        raise UsageError("samples must be a one-dimensional array of floats.") from error
    if signal.dtype.kind != "f":
        raise UsageError(
            f"samples must be floats within [-1, 1], not {signal.dtype}. "
            "Divide 16-bit samples by 32768."
        )
    if signal.ndim != 1:
        raise UsageError(f"samples must be one channel, not an array of shape {signal.shape}.")
    if len(signal) and not -_LOUDEST < float(signal.min()) <= float(signal.max()) < _LOUDEST:
        raise UsageError("samples must be finite, and nominally within [-1, 1].")
    return signal


def sliding_frames(piece: Array, window: int, step: int) -> Array:
    """Overlapping frames as a view. NumPy's `sliding_window_view` costs too much a block."""
    shape = ((len(piece) - window) // step + 1, window)
    return np.ndarray(shape, piece.dtype, piece, strides=(step * piece.itemsize, piece.itemsize))


@lru_cache(maxsize=16)
def _mel_filters(size: int, rate: float, channels: int, low_hz: float, high_hz: float) -> Array:
    """(bins, channels): triangles that are linear in mel, over the bins that HTK admits."""
    bins = np.arange(size // 2 + 1)
    low, high = np.log1p(low_hz / 700), np.log1p(high_hz / 700)
    position = (np.log1p(bins * rate / size / 700) - low) / (high - low) * (channels + 1)
    filters = np.maximum(0, 1 - np.abs(position[:, None] - np.arange(1, channels + 1)))
    filters[: int(low_hz * size / rate + 1.5)] = 0
    filters[int(high_hz * size / rate + 0.5) :] = 0
    return filters.astype(np.float32)


@lru_cache(maxsize=16)
def _cosines(channels: int, ceps: int, lifter: float) -> Array:
    """(channels, ceps + 1): the liftered cosine transform, with c0 last."""
    order = np.roll(np.arange(ceps + 1), -1)
    cosines = np.cos(np.pi * np.outer(np.arange(channels) + 0.5, order) / channels)
    if lifter:
        cosines *= 1 + lifter / 2 * np.sin(np.pi * order / lifter)
    return (math.sqrt(2 / channels) * cosines).astype(np.float32)


def _differentiate(values: Array, out: Array) -> None:
    """The regression slope over five frames, with the edge frames repeated."""
    step = _BLOCK_VALUES // values.shape[1]
    for first in range(0, len(values), step):
        around = np.arange(first - 2, min(first + step, len(values)) + 2)
        near = values[np.maximum(np.minimum(around, len(values) - 1), 0)]
        out[first : first + step] = (near[3:-1] - near[1:-3] + 2 * (near[4:] - near[:-4])) / 10
