"""The settings and frame sampling of all five methods."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.errors import CorpusError, check_range
from kouyin.methods.contract import Examples, Method


@dataclass(frozen=True)
class ClassicMethod(Method):
    frames: int = 50_000
    """The most frames of a label that train its GMM or codewords. More are sampled."""
    iterations: int = 20
    """The most steps of EM or k-means."""

    def __post_init__(self) -> None:
        check_range("frames", self.frames, 100, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)
        for extractor in self.streams.values():
            extractor(np.empty(0, np.float32))  # checks its settings


def sample_rows(examples: Examples, mask: Array, stream: str, limit: int, seed: int) -> Array:
    return examples.select(mask).sample(stream, limit, np.random.default_rng(seed))


def poor_fit(rows: Array) -> float:
    """The fit of a stretch with no rows: finite, and below that of any ordinary speech."""
    return -5.0 * rows.shape[1]


def too_little(stream: str, owner: str) -> CorpusError:
    missing = "voiced runs (syllables with a pitch)" if stream == "pitch" else "frames of speech"
    return CorpusError(f"{owner} has too few {missing} to learn from. Add clips.")
