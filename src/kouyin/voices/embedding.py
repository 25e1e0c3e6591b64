"""Speaker embeddings from a small convolutional network, which `recipes/voice_embedding.py` trains.

It costs a small part of what the accent encoder does and needs none, so it serves every method.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from kouyin.arrays import RATE, Array, Arrays, Samples, spectra
from kouyin.audio.vad import HOP

WEIGHTS = Path(__file__).with_name("embedding.safetensors")
BANDS, DIMENSIONS = 80, 128
LAYERS = [(16, (1, 2)), (32, (2, 2)), (48, (1, 2)), (64, (1, 1))]
"""The channels of each 3 x 3 convolution, and its strides in time and frequency."""
FLOOR = 1e-4
"""Power this far below the mean is hidden, since it says more of the room than of the voice."""
_WINDOW = np.hanning(2 * HOP)  # long enough to show a low voice's harmonics


def band_powers(samples: Samples) -> Array:
    """(frames, BANDS): the power in mel bands of each 20 ms."""
    windows = sliding_window_view(np.pad(samples, HOP // 2), 2 * HOP)[::HOP]
    spectrum = spectra(windows, _WINDOW)
    return (np.square(spectrum.real) + np.square(spectrum.imag)) @ _filters()


def network(powers: Array, weights: Arrays) -> Array:
    """Convolutions, the mean and deviation of their output over time, and a projection."""
    x = np.log(powers / (powers.mean() + 1e-20) + FLOOR)[..., None] + 4
    for layer, (_, (in_time, in_bands)) in enumerate(LAYERS):
        padded = np.zeros((len(x) + 2, x.shape[1] + 2, x.shape[2]), np.float32)
        padded[1:-1, 1:-1] = x
        patches = sliding_window_view(padded, (3, 3, x.shape[2]))[::in_time, ::in_bands]
        kernel = weights[f"kernel{layer}"]
        x = np.maximum(patches.reshape(-1, len(kernel)) @ kernel + weights[f"bias{layer}"], 0)
        x = x.reshape(*patches.shape[:2], -1)
    pooled = np.concatenate([x.mean(axis=0), x.std(axis=0)], axis=None)
    return pooled @ weights["projection"] - weights["centre"]


def embed(samples: Samples) -> Array:
    """(DIMENSIONS,) at unit length, for about a second of one voice."""
    return unit(network(band_powers(samples - samples.mean()), _weights()))


def across_channels(embeddings: Array, other: Array) -> tuple[Array, Array]:
    """Cosine distances from another recording's embedding, and how unlike their channels are.

    The distances leave out the few directions in which rooms and lines move an embedding.
    """
    channel = _weights()["channel"]
    these, that = (unit(each - each @ channel.T @ channel) for each in (embeddings, other))
    return 1 - these @ that, np.linalg.norm((embeddings - other) @ channel.T, axis=-1)


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@cache
def _weights() -> Arrays:
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}


@cache
def _filters() -> Array:
    hz = np.linspace(0, RATE / 2, HOP + 1)
    edges = np.geomspace(60 + 700, 7_600 + 700, BANDS + 2) - 700
    triangles = [np.interp(hz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return (triangles * (hz + 200) / 1000).T.astype(np.float32)  # the tilt evens out speech
