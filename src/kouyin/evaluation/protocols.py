"""The three ways to find unseen speakers: folds, a held-out corpus, or a finished model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy
from kouyin.errors import CorpusError, UsageError
from kouyin.evaluation.scoring import Fold
from kouyin.model import Model
from kouyin.training.cross_fit import NEVER, CrossFit, assign_folds, score_trials
from kouyin.training.dataset import Dataset
from kouyin.words import notice

Split = tuple[Array, list[frozenset[int]]]
"""The part that each clip is in, and the parts that each fold tests."""


def speaker_split(dataset: Dataset, folds: int, seed: int) -> Split:
    # With few folds, each is halved, so that calibration has inner folds to work with.
    parts = assign_folds(dataset, folds if folds > 3 else 2 * folds, seed, dataset.named)
    tests = [frozenset(parts[(parts >= 0) & (parts % folds == k)].tolist()) for k in range(folds)]
    return parts, [test for test in tests if test]


def held_out_split(dataset: Dataset, held: Array, seed: int) -> Split:
    """Test on the clips of a mask. Their speakers are left out of the rest too."""
    tested = held & dataset.labelled & dataset.named
    apart = held | np.isin(dataset.speakers, dataset.speakers[tested])
    parts = assign_folds(dataset, 5, seed, dataset.named & ~apart)
    return np.where(tested, 5, parts), [frozenset({5})]


def within_reach(clips: Sequence[Clip], corpus: str) -> list[Clip]:
    """The clips, with a held-out corpus's labels no finer than those that the others can teach."""
    if not any(clip.corpus == corpus and clip.label and clip.speaker for clip in clips):
        names = ", ".join(sorted({clip.corpus for clip in clips if clip.label}))
        raise UsageError(f"there is no labelled corpus {corpus!r} to hold out, only {names}")
    tree = Hierarchy(clip.label for clip in clips if clip.label and clip.corpus != corpus)
    return [replace(c, label=c.label and (tree.nearest(c.label) or c.label)) for c in clips]


def cross_validate(cross: CrossFit, tests: Sequence[frozenset[int]]) -> list[Fold]:
    """Each fold's calibration, like its fit, comes only from its training speakers."""
    if lacking := sorted({label for test in tests for label in cross.lacking(test)}):
        raise CorpusError(f"too few usable speakers to both train and test {', '.join(lacking)}")
    scorers = ((test, cross.fit({*test, NEVER})) for test in tests)
    return [Fold(s, cross.calibrate(test)[0], cross.score(s, test)) for test, s in scorers]


def check_unseen(model: Model, clips: Sequence[Clip], different_speakers: bool) -> None:
    labels = {clip.label for clip in clips if clip.label}
    if strange := sorted(label for label in labels if not model.decision.hierarchy.nearest(label)):
        known = ", ".join(model.labels)
        raise CorpusError(notice("unknown_labels", strange=", ".join(strange[:10]), labels=known))
    if different_speakers:
        return
    if model.training["clips_without_speaker"]:
        raise CorpusError(notice("vouch", doubt=notice("may_have_heard")))
    people = sorted({clip.person for clip in clips if clip.person})
    if heard := np.array(people)[model.index.has_speakers(people)].tolist():
        doubt = notice("has_heard", count=len(heard), total=len(people), ids=", ".join(heard[:3]))
        raise CorpusError(notice("vouch", doubt=doubt))


def score_model(model: Model, dataset: Dataset) -> list[Fold]:
    if heard := model.index.has_recordings(c.speech.fingerprint for c in dataset.cached).sum():
        raise CorpusError(f"the model was trained on {heard} of these very recordings")
    trials = score_trials(model.scorer, dataset, dataset.labelled)
    return [Fold(model.scorer, model.decision, trials)]
