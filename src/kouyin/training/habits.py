"""Teaching a neural model one sound change, from recordings that differ in nothing else."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array
from kouyin.errors import CorpusError
from kouyin.model import Model
from kouyin.model.habit import Habit
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import CachedClip, feature_specs
from kouyin.training.options import Corpora, DataOptions
from kouyin.workers import local_workers

_QUANTILES = np.linspace(0, 1, 21)


def with_habit(model: Model, name: str, pairs: Corpora, usual: Corpora) -> Model:
    """`pairs` has the labels `plain` and `changed`. `usual` is real speech, to compare with."""
    synthetic, vectors = embed_clips(model, pairs, np.asarray)
    if set(synthetic.labels) != {"plain", "changed"}:
        raise CorpusError("the pairs need the labels plain and changed, and no others")
    changed = synthetic.labels == "changed"
    direction = (vectors[changed].mean(axis=0) - vectors[~changed].mean(axis=0)).astype(np.float32)
    real, strengths = embed_clips(model, usual, direction.dot)
    broad = model.decision.hierarchy.broadest
    index = model.decision.hierarchy.place(real.labels.tolist(), broad)
    quantiles = {broad[i]: np.quantile(strengths[index == i], _QUANTILES) for i in {*index} - {-1}}
    return replace(model, habits=[*model.habits, Habit(name, direction, quantiles)])


def embed_clips(
    model: Model, corpora: Corpora, reduce: Callable[[Array], Array]
) -> tuple[Dataset, Array]:
    """The usable clips, and what `reduce` makes of each one's mean embedding."""
    method, options = model.method, DataOptions()

    def embed(cached: CachedClip) -> Array:
        features = (cached.features(method, index) for index in range(len(cached.speech.seconds)))
        vectors = [method.embed(model.scorer.parameters, each) for each in features]
        return reduce(np.average(vectors, axis=0, weights=cached.speech.seconds))

    with (
        options.dataset(options.clips(corpora), feature_specs([method])) as dataset,
        local_workers() as workers,
    ):
        return dataset, np.array(list(workers.map(embed, dataset.cached)))
