"""Speakers on a plane, placed by their features alone.

Labels play no part: with few speakers and many features, a supervised projection would draw
well-parted accents even from noise.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.audit.sample import in_turn
from kouyin.corpus import Clip
from kouyin.errors import AudioError
from kouyin.methods.contract import Method
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import CachedClip
from kouyin.workers import single_blas

_MAX_SPEAKERS, _MAX_CLIPS = 400, 600


@dataclass(frozen=True)
class Place:
    clip: Clip
    """One of the speaker's."""
    label: str
    x: float
    y: float


def speaker_map(dataset: Dataset, method: Method, labels: Sequence[str]) -> list[Place]:
    """The first two principal components of each speaker's mean and deviation of features."""
    groups = [[(label, own) for own in dataset.speakers_under(label)] for label in labels]
    chosen = in_turn(groups, _MAX_SPEAKERS)
    described = [
        (own[0].clip, label, vector)
        for label, own in chosen
        if (vector := _describe(method, own[: _MAX_CLIPS // len(chosen)])) is not None
    ]
    if len(described) < 3:
        return []
    vectors = np.array([vector for *_, vector in described])
    vectors = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-9)
    with single_blas:
        variances, axes = np.linalg.eigh(vectors @ vectors.T)
    points = (axes * np.sqrt(np.abs(variances)))[:, :-3:-1].tolist()
    return [Place(c, label, x, y) for (c, label, _), (x, y) in zip(described, points, strict=True)]


def _describe(method: Method, sources: Sequence[CachedClip]) -> Array | None:
    stream = next(iter(method.streams))
    with suppress(AudioError):  # the cache was trimmed, and the file has gone too
        rows = np.concatenate([s.features(method, 0)[stream] for s in sources], dtype=np.float32)
        if len(rows):
            return np.concatenate([rows.mean(axis=0), rows.std(axis=0)])
    return None
