"""The ways to find unseen speakers: folds, a held-out corpus or part, or a finished model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.corpus.splits import named_parts, role
from kouyin.decision.hierarchy import Hierarchy
from kouyin.errors import CorpusError, UsageError
from kouyin.evaluation.results import Tried
from kouyin.evaluation.scoring import Fold
from kouyin.metrics.accuracy import predict
from kouyin.model import Model
from kouyin.model.scorer import Scorer
from kouyin.training.cross_fit import NEVER, CrossFit, assign_folds, score_trials
from kouyin.training.dataset import Dataset
from kouyin.words import Notice, notice

Split = tuple[Array, list[frozenset[int]]]
"""The part that each clip is in, and the parts that each fold tests."""
TEST, DEV = 5, 6
"""Parts that are set aside. The rest of the speakers are dealt into the parts 0 to 4."""


def speaker_split(dataset: Dataset, folds: int, seed: int) -> Split:
    # With few folds, each is halved, so that calibration has inner folds to work with.
    parts = assign_folds(dataset, folds if folds > 3 else 2 * folds, seed, dataset.named)
    tests = [frozenset(parts[(parts >= 0) & (parts % folds == k)].tolist()) for k in range(folds)]
    return parts, [test for test in tests if test]


def held_out_split(dataset: Dataset, held: Array, seed: int) -> Split:
    """Test on the clips of a mask. Their speakers are left out of the rest too."""
    tested = held & dataset.labelled & dataset.named
    apart = held | np.isin(dataset.speakers, dataset.speakers[tested])
    parts = assign_folds(dataset, TEST, seed, dataset.named & ~apart)
    return np.where(tested, TEST, parts), [frozenset({TEST})]


class Parts:
    """A corpus's own division. One part is tested, `dev` serves a sweep, and `train` trains."""

    def __init__(self, clips: Sequence[Clip], name: str, has_sweep: bool) -> None:
        self.tested = named_parts(clips, name)
        self._uses: dict[str | None, int | None] = {}
        for part in {clip.split for clip in clips}:
            if part in self.tested:
                self._uses[part] = TEST
            elif role(part) == "dev" and has_sweep:
                self._uses[part] = DEV
            else:
                self._uses[part] = NEVER if role(part) in ("dev", "test") else None

    def clips(self, clips: Sequence[Clip], use: int | None) -> list[Clip]:
        """Those to test, to pick on or, with None, to train on."""
        return [clip for clip in clips if self._uses[clip.split] == use]

    def split(self, dataset: Dataset, seed: int) -> tuple[Split, list[Notice]]:
        """Some corpora put a speaker in several parts. Such a speaker stays in the last alone."""
        uses = np.array([self._uses[clip.split] or 0 for clip in dataset.clips])
        if not ((uses == TEST) & dataset.labelled & dataset.named).any():
            raise CorpusError(notice("no_speaker_ids"))
        shared = np.zeros(len(uses), bool)
        for use in (TEST, DEV):
            theirs = dataset.speakers[(uses == use) & ~shared]
            shared |= (uses != use) & np.isin(dataset.speakers, theirs)
        parts = assign_folds(dataset, TEST, seed, dataset.named & ~shared & (uses == 0))
        parts = np.where((uses > 0) & ~shared & dataset.labelled & dataset.named, uses, parts)
        count = len(set(dataset.speakers[shared]))
        notices = [notice("parts_share_speakers", count=count)] if count else []
        return (parts, [frozenset({TEST})]), notices


def pick(fits: Mapping[str, CrossFit]) -> list[Tried]:
    """The best settings of each method: on `dev` or, without one, on folds of `train`."""
    figures = {}
    for name, cross in fits.items():
        decision, trials = cross.calibrate(frozenset({TEST, DEV}))
        if DEV in cross.folds:
            trials = cross.score(_fit_without(cross, frozenset({TEST, DEV})), {DEV})
        if not (trials := [trial for trial in trials if not trial.condition]):
            raise CorpusError("too few usable speakers to pick settings on")
        tree = decision.hierarchy
        among = Hierarchy(tree.nearest(trial.label) for trial in trials).leaves
        figures[name] = predict(decision, trials, among, raw=cross.method.has_own_rule).accuracy
    ranked = sorted(figures, key=lambda name: -figures[name].value)
    best = {fits[name].method.name: name for name in reversed(ranked)}
    return [Tried(name, figure, name in best.values()) for name, figure in figures.items()]


def within_reach(clips: Sequence[Clip], corpus: str) -> list[Clip]:
    """The clips, with a held-out corpus's labels no finer than those that the others can teach."""
    if not any(clip.corpus == corpus and clip.label and clip.speaker for clip in clips):
        names = ", ".join(sorted({clip.corpus for clip in clips if clip.label}))
        raise UsageError(f"there is no labelled corpus {corpus!r} to hold out, only {names}")
    tree = Hierarchy(clip.label for clip in clips if clip.label and clip.corpus != corpus)
    return [replace(c, label=c.label and (tree.nearest(c.label) or c.label)) for c in clips]


def cross_validate(
    cross: CrossFit, tests: Sequence[frozenset[int]], aside: Collection[int] = ()
) -> list[Fold]:
    """Each fold's calibration, like its fit, comes only from its training speakers."""
    folds = []
    for test in tests:
        scorer = _fit_without(cross, without := test.union(aside))
        folds.append(Fold(scorer, cross.calibrate(without)[0], cross.score(scorer, test)))
    return folds


def _fit_without(cross: CrossFit, test: frozenset[int]) -> Scorer:
    if lacking := cross.lacking(test):
        raise CorpusError(f"too few usable speakers to both train and test {', '.join(lacking)}")
    return cross.fit({*test, NEVER})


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
