"""Whisper's input: a log-mel spectrogram of 100 frames a second."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import RATE, Array, Samples, spectra

_SIZE, _HOP = 400, 160
_WINDOW = np.hanning(_SIZE + 1)[:-1]


def power_spectrogram(samples: Samples) -> Array:
    """(frames, 201), with an even number of frames. The graph does the rest of the way."""
    windows = sliding_window_view(np.pad(samples, _SIZE // 2, "reflect"), _SIZE)[:-1:_HOP]
    spectrum = spectra(windows[: len(windows) // 2 * 2], _WINDOW)
    return np.square(spectrum.real) + np.square(spectrum.imag)


@cache
def mel_filters(bands: int) -> Array:
    """(201, bands): triangles of equal area on Slaney's scale, which is linear up to 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hz = np.linspace(0, RATE / 2, _SIZE // 2 + 1)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hz - low) / (centre - low), (high - hz) / (high - centre))
    return (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)
