"""A spectrogram of any length, a tile at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import RATE, Array, Samples, spectra

TOP_HZ = 5000
_WINDOW, _SIZE = np.hanning(400), 512
_COLUMNS = 1000


def spectrogram_tiles(blocks: Iterable[Samples], hop: int) -> Iterator[Array]:
    """(frequencies, times) in decibels. Each column is centred on its own `hop` samples."""
    overlap = len(_WINDOW) - hop
    waiting, full = np.zeros(overlap // 2, np.float32), _COLUMNS * hop
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= full + overlap:
            yield _decibels(waiting[: full + overlap], hop)
            waiting = waiting[full:]
    if len(waiting) >= len(_WINDOW):
        yield _decibels(waiting, hop)


def _decibels(samples: Samples, hop: int) -> Array:
    emphasised = np.diff(samples, prepend=samples[:1])  # or the upper formants would be faint
    spectrum = spectra(sliding_window_view(emphasised, len(_WINDOW))[::hop], _WINDOW, _SIZE)
    return 20 * np.log10(np.abs(spectrum[:, : TOP_HZ * _SIZE // RATE].T) + 1e-7)
