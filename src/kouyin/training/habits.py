"""Teaching a neural model one sound change, from recordings that differ in nothing else."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.accuracy import choices
from kouyin.decision.evidence import Tally
from kouyin.errors import CorpusError, UsageError
from kouyin.methods.neural import Neural
from kouyin.model import Model
from kouyin.model.habit import Habit
from kouyin.training.extraction import Source, needs_of
from kouyin.training.intake import Corpora, Intake
from kouyin.training.material import Material
from kouyin.workers import local_workers

_QUANTILES = np.linspace(0, 1, 21)


def with_habit(model: Model, name: str, pairs: Corpora, usual: Corpora) -> Model:
    """`pairs` has the labels `plain` and `changed`. `usual` is real speech, to compare with."""
    synthetic, vectors = describe_clips(model, pairs, np.asarray)
    if set(synthetic.labels) != {"plain", "changed"}:
        raise CorpusError("the pairs need the labels plain and changed, and no others")
    changed = synthetic.labels == "changed"
    direction = (vectors[changed].mean(axis=0) - vectors[~changed].mean(axis=0)).astype(np.float32)
    real, strengths = describe_clips(model, usual, direction.dot)
    broad = model.decision.hierarchy.broadest
    index = choices(real.labels.tolist(), broad)
    quantiles = {broad[i]: np.quantile(strengths[index == i], _QUANTILES) for i in {*index} - {-1}}
    return replace(model, learnt=model.learnt | Habit(name, direction, quantiles).to_arrays())


def describe_clips(
    model: Model, corpora: Corpora, reduce: Callable[[Array], Array]
) -> tuple[Material, Array]:
    """The usable clips, and what `reduce` makes of each one's mean vector."""
    if not isinstance(method := model.method, Neural):
        raise UsageError(f"habits need a neural model, and this one is {method.name}")

    def describe(source: Source) -> Array:
        tally = Tally()
        for stretch, seconds in enumerate(source.stretches):
            vector, _ = method.describe(model.learnt, source.features(method, stretch))
            tally += Tally.of(vector, seconds)
        return reduce(tally.scores)

    intake = Intake()
    with (
        intake.material(intake.clips(corpora), needs_of([method], copies=False)) as material,
        local_workers() as workers,
    ):
        return material, np.array(list(workers.map(describe, material.sources)))
