"""The three ways to find unseen speakers: folds, a held-out corpus, or a finished model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy
from kouyin.errors import CorpusError, UsageError
from kouyin.evaluation.scoring import Round, nearest_node
from kouyin.model import Model
from kouyin.training.cross_fit import NEVER, CrossFit, deal, score_clip
from kouyin.training.material import Material
from kouyin.workers import local_workers

Split = tuple[Array, list[frozenset[int]]]
"""The part that each clip is in, and the parts that each round tests."""
_VOUCH = "If they are different people, say so with --different-speakers."


def speaker_split(material: Material, folds: int, seed: int) -> Split:
    # With few folds, each is halved, so that calibration has inner folds to work with.
    parts = deal(material, folds if folds > 3 else 2 * folds, seed, material.named)
    tests = [frozenset(parts[(parts >= 0) & (parts % folds == k)].tolist()) for k in range(folds)]
    return parts, [test for test in tests if test]


def corpus_split(material: Material, corpus: str, seed: int) -> Split:
    held = (material.corpora == corpus) & material.labelled & material.named
    if not held.any():
        names = ", ".join(sorted(set(material.corpora[material.labelled].tolist())))
        raise UsageError(f"there is no labelled corpus {corpus!r} to hold out, only {names}")
    apart = (material.corpora == corpus) | np.isin(material.speakers, material.speakers[held])
    return np.where(held, 5, deal(material, 5, seed, material.named & ~apart)), [frozenset({5})]


def within_reach(clips: Sequence[Clip], corpus: str) -> list[Clip]:
    """A held-out corpus's labels, made no finer than those that the others can teach."""
    nodes = Hierarchy(clip.label for clip in clips if clip.label and clip.corpus != corpus).nodes
    return [replace(c, label=c.label and (nearest_node(c.label, nodes) or c.label)) for c in clips]


def cross_validate(cross: CrossFit, tests: Sequence[frozenset[int]]) -> list[Round]:
    """Each round's calibration, like its fit, comes only from its training speakers."""
    if lacking := sorted({label for test in tests for label in cross.lacking(test)}):
        raise CorpusError(f"too few usable speakers to both train and test {', '.join(lacking)}")
    rounds = []
    for test in tests:
        learnt = cross.fit({*test, NEVER})
        rounds.append(Round(learnt, cross.calibrate(cross.unseen(test)), cross.score(learnt, test)))
    return rounds


def check_unseen(model: Model, clips: Sequence[Clip], different_speakers: bool) -> None:
    nodes = model.decision.hierarchy.nodes
    if strange := sorted({c.label for c in clips if c.label and not nearest_node(c.label, nodes)}):
        raise CorpusError(
            f"the model does not know {', '.join(strange[:10])}; it has {', '.join(model.labels)}. "
            "Use --label, --merge or --drop."
        )
    if different_speakers:
        return
    if model.training["clips_without_speaker"]:
        raise CorpusError(
            f"the model was trained without speaker ids, so it may have heard these. {_VOUCH}"
        )
    people = sorted({clip.person for clip in clips if clip.person})
    if heard := np.array(people)[model.roster.has_speakers(people)].tolist():
        raise CorpusError(
            f"the model was trained on {len(heard)} of these {len(people)} speakers "
            f"({', '.join(heard[:3])}), so its score would mislead. {_VOUCH}"
        )


def score_model(model: Model, material: Material) -> list[Round]:
    if heard := model.roster.has_recordings(s.fingerprint for s in material.sources).sum():
        raise CorpusError(f"the model was trained on {heard} of these very recordings")
    jobs = [(clip, False, source) for clip, source in enumerate(material.sources)]
    with local_workers() as workers:
        scored = list(workers.map(partial(score_clip, model.method, model.learnt), jobs))
    return [Round(model.learnt, model.decision, scored)]
