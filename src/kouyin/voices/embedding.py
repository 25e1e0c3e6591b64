"""Speaker embeddings from a small convolutional network, which `recipes/voice_embedding.py` trains.

It costs a small part of what the accent encoder does and needs none, so it serves every method.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import as_strided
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
_EDGE = np.zeros(HOP // 2)


def band_powers(samples: Samples) -> Array:
    """(frames, BANDS): the power in mel bands of each 20 ms."""
    padded = np.concatenate([_EDGE, samples, _EDGE], dtype=np.float32)
    windows = as_strided(padded, (len(samples) // HOP, 2 * HOP), (4 * HOP, 4))
    spectrum = spectra(windows, _WINDOW)
    return (np.square(spectrum.real) + np.square(spectrum.imag)) @ _filters()


def network(powers: Array, weights: Arrays) -> Array:
    """Convolutions, the mean and deviation of their output over time, and a projection."""
    x = np.log(powers / (powers.mean() + 1e-20) + FLOOR)[..., None] + 4
    for layer, (_, (in_time, in_bands)) in enumerate(LAYERS):
        padded = np.zeros((len(x) + 2, x.shape[1] + 2, x.shape[2]), np.float32)
        padded[1:-1, 1:-1] = x
        row, column, value = padded.strides
        shape = (-(-len(x) // in_time), x.shape[1] // in_bands, 3, 3 * x.shape[2])
        patches = as_strided(padded, shape, (in_time * row, in_bands * column, row, value))
        x = patches.reshape(shape[0] * shape[1], -1) @ weights[f"kernel{layer}"]
        x += weights[f"bias{layer}"]
        x = np.maximum(x, 0, out=x).reshape(*shape[:2], -1)
    mean = x.mean(axis=0)
    pooled = np.concatenate([mean, np.sqrt(np.square(x - mean).mean(axis=0))], axis=None)
    return pooled @ weights["projection"] - weights["centre"]


def embed(samples: Samples) -> Array:
    """(DIMENSIONS,) at unit length, for about a second of one voice."""
    return unit(network(band_powers(samples - samples.mean()), _weights()))


def across_recordings(embeddings: Array, other: Array) -> Array:
    """Distances from another recording's embedding, whether or not its channel is the same."""
    channel = _weights()["channel"]  # the few directions in which rooms and lines move them
    these, that = (unit(each - each @ channel.T @ channel) for each in (embeddings, other))
    mismatch = np.linalg.norm((embeddings - other) @ channel.T, axis=-1)
    return np.minimum(1 - these @ that - 0.2 * mismatch, 1.15 - embeddings @ other)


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
