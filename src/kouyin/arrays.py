"""The array types that cross module borders, and helpers that several layers use on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Samples = NDArray[np.float32]
Arrays = dict[str, Array]

RATE = 16_000
"""Samples a second of all audio past the decoder."""


def named_under(prefix: str, arrays: Arrays) -> Arrays:
    """Those whose names begin with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): v for name, v in arrays.items() if name.startswith(prefix)}


def runs(mask: Array) -> Array:
    """(runs, 2): where each run of true values starts and ends."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def spectra(frames: Array, window: Array, size: int | None = None) -> Array:
    """The spectrum of each row of float32, under a window and padded to `size`."""
    size = size or len(window)
    # Unless it has a factor to apply, NumPy works in float64, four times as slowly.
    return np.fft.rfft(frames * (window * size).astype(np.float32), size, norm="forward")


def widened(halves: Array) -> Array:
    """Finite float16 as float32, exactly. Moving the bits is several times faster than `astype`."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~(7 << 28)  # the copies of the sign
    values = bits.view(np.float32)
    values *= 2.0**112  # the difference between the exponents' biases
    return values
