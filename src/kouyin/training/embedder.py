"""A model's embeddings as a step of a scikit-learn pipeline."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio
from kouyin.corpus import Clip, read_corpora
from kouyin.corpus.tables import DataFrame
from kouyin.errors import AudioError
from kouyin.files import StrPath
from kouyin.model import Model, load
from kouyin.model.embedding import embedding
from kouyin.training.extraction import CachedClip, feature_specs
from kouyin.training.feature_cache import FeatureCache
from kouyin.training.options import DataOptions
from kouyin.words import notice


class Embedder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from recordings to (recordings, values) of `Model.embed`.

    It takes paths, `Clip`s, a DataFrame of clips, or any audio. It learns nothing, and files go
    through the feature cache, so that each is encoded once however many folds there are.

    Parameters
    ----------
    model, listening, workers
        As in `identify_all`.

    Examples
    --------
    >>> kouyin.Embedder().fit_transform(["call.m4a", "other.m4a"]).shape
    (2, 32768)
    """

    def __init__(
        self,
        model: Model | StrPath | None = None,
        *,
        listening: Listening = Listening(),
        workers: int | None = None,
    ) -> None:
        self.model, self.listening, self.workers = model, listening, workers

    def fit(self, X: object, y: object = None) -> "Embedder":
        return self

    def transform(self, X: Iterable[Audio | Clip] | DataFrame) -> Array:
        model = load(self.model)
        if isinstance(X, DataFrame):
            X = read_corpora([X])
        elif isinstance(X, np.ndarray) and X.shape[1:] == (1,):
            X = X[:, 0]
        given = [Clip(os.fspath(x)) if isinstance(x, str | os.PathLike) else x for x in X]
        wanted = [(clip, self.listening) for clip in given if isinstance(clip, Clip)]
        specs = feature_specs([model.method.prepared()])
        cached = iter(DataOptions(workers=self.workers).extract(wanted, specs, "Listening"))
        rows = [
            _embed(model, next(cached))
            if isinstance(x, Clip)
            else model.embed(x, **vars(self.listening))
            for x in given
        ]
        FeatureCache().trim()
        return np.array(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _embed(model: Model, cached: CachedClip) -> Array:
    if cached.problem:
        raise AudioError(notice("at", place=cached.clip.path, cause=cached.problem))
    segments = (
        (dict(cached.features(model.method, segment)), seconds)
        for segment, seconds in enumerate(cached.speech.seconds)
    )
    return embedding(model.scorer, model.decision, segments)
