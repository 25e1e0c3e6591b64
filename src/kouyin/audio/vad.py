"""Telling speech from silence, noise, ring tones and music, at any level, as audio arrives.

Speech is louder than the pauses around it, has harmonics (noise has none), and its harmonics
keep moving (those of a tone or a note stand still).
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import RATE, Array, Samples, spectra

VERSION = 1
"""Models record it. A change to what counts as speech is a new version, beside this one."""
FRAME_RATE = 50
HOP = RATE // FRAME_RATE
_WINDOW = np.hanning(1024)  # long enough to part a low voice's harmonics
_LEAD = (len(_WINDOW) - HOP) // 2
_NEAR = 40  # frames on each side that a frame is compared with
_MARGIN = 3  # frames kept on each side of speech, for weak consonants
_CONTEXT = 2 * _NEAR + _MARGIN
_LAGS = (1, 2, 5)  # frames between the two spectra that are compared


@dataclass(frozen=True)
class Frames:
    """Consecutive frames of `HOP` samples."""

    samples: Samples
    """(frames, HOP)"""
    level: Array
    """Decibels, within the telephone band."""
    speech: Array


class Vad:
    """The outcome is the same however the audio is cut into blocks."""

    def __init__(self) -> None:
        self._unmeasured = np.zeros(0, np.float32)
        self._started = False
        self._harmonics = np.zeros((_LAGS[-1], 154), np.float32)
        self._measures = np.zeros((0, 1 + len(_LAGS)))  # level, and likeness at each lag
        self._undecided = np.zeros((0, HOP), np.float32)

    def push(self, samples: Samples, *, last: bool = False) -> Frames:
        """Return the frames that can be decided by now: all but the last 0.9 s, or all."""
        self._measure(samples, last)
        behind = len(self._measures) - len(self._undecided)
        count = max(0, len(self._undecided) - (0 if last else _NEAR + _MARGIN))
        ready = slice(behind, behind + count)
        speech = _is_speech(*self._measures.T)[ready] if count else np.zeros(0, bool)
        frames = Frames(self._undecided[:count], self._measures[ready, 0], speech)
        self._undecided = self._undecided[count:]
        self._measures = self._measures[max(0, ready.stop - _CONTEXT) :]
        return frames

    def run(self, blocks: Iterable[Samples]) -> Iterator[Frames]:
        yield from map(self.push, blocks)
        yield self.push(np.zeros(0, np.float32), last=True)

    def _measure(self, samples: Samples, last: bool) -> None:
        waiting = np.concatenate([self._unmeasured, samples])
        if len(waiting):  # repeating the edges adds no step to audio with an offset
            ends = (0 if self._started else _LEAD, _LEAD if last else 0)
            waiting, self._started = np.pad(waiting, ends, "edge"), True
        count = max(0, (len(waiting) - 2 * _LEAD) // HOP)
        self._unmeasured = waiting[count * HOP :]
        if not count:
            return
        windows = sliding_window_view(waiting, len(_WINDOW))[::HOP]
        spectrum = np.abs(spectra(windows, _WINDOW)[:, :240])
        level = 10 * np.log10(np.square(spectrum[:, 10:]).sum(axis=1) + 1e-6)
        harmonics = np.concatenate([self._harmonics, _harmonics(spectrum)])
        now = harmonics[_LAGS[-1] :]
        alike = [(now * harmonics[-count - lag : -lag]).sum(1) for lag in _LAGS]
        self._harmonics = harmonics[-_LAGS[-1] :]
        self._measures = np.concatenate([self._measures, np.column_stack([level, *alike])])
        middles = waiting[_LEAD : _LEAD + count * HOP].reshape(count, HOP)
        self._undecided = np.concatenate([self._undecided, middles])


def _harmonics(spectrum: Array) -> Array:
    """The ripple of the spectrum from 90 to 2,500 Hz, without its envelope, at unit length."""
    root = np.sqrt(spectrum[:, np.maximum(np.arange(-2, 167), 5)])
    sums = np.cumsum(root, axis=1)
    ripple = root[:, 8:-7] - (sums[:, 15:] - sums[:, :-15]) / 15
    return ripple / (np.linalg.norm(ripple, axis=1, keepdims=True) + 1e-9)


def _around(values: Array, reach: int, join: Callable[[Array, Array], Array], fill: float) -> Array:
    """Each value joined with its neighbours, by doubling the span."""
    edge = np.full(reach, fill, values.dtype)
    joined, span = np.concatenate([edge, values, edge]), 1
    while span <= 2 * reach:
        step = min(span, 2 * reach + 1 - span)
        joined, span = join(joined[:-step], joined[step:]), span + step
    return joined


def _is_speech(level: Array, alike_next: Array, alike_soon: Array, alike_later: Array) -> Array:
    floor = _around(level, _NEAR, np.minimum, np.inf)
    peak = _around(level, _NEAR, np.maximum, -np.inf)
    loud = (level > floor + 6) & (level > peak - 30)
    weight = 10 ** (level / 40) * (level > np.minimum(floor + 6, peak - 6))

    def nearby(values: Array) -> Array:
        return np.convolve(weight * values, np.ones(2 * _NEAR + 1))[_NEAR:-_NEAR]

    total = nearby(np.ones(1))
    voiced = nearby(alike_next) > 0.29 * total
    # Level tones last too. What clears them is the deep dips between syllables, which music lacks.
    lasting = np.interp(peak - floor, [18, 30, 42, 55], [0.3, 0.5, 0.55, 0.8])
    moving = (nearby(alike_soon > 0.95) < 0.4 * total) & (nearby(alike_later) < lasting * total)
    return _around(loud & voiced & moving & (alike_later < 0.98), _MARGIN, np.logical_or, False)
