"""Fitting without some speakers and scoring them: the ground of calibration and of evaluation."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.audio.augment import Augmentation
from kouyin.decision.calibration import calibrate, uninformed
from kouyin.decision.decision import Decision
from kouyin.decision.scores import SegmentScore, Trial
from kouyin.learners.folds import speaker_folds
from kouyin.methods.contract import Examples, Method
from kouyin.model.scorer import Scorer
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import CachedClip
from kouyin.workers import Progress, local_workers

ALWAYS, NEVER = -1, -2
"""In place of a fold: a clip that every partial fit may use, and one that none may."""
_EXCERPT_SECONDS = 1.5


def score_cached(
    scorer: Scorer, cached: CachedClip, augmentation: Augmentation | None = None
) -> list[SegmentScore]:
    return [
        scorer.score_features(dict(cached.features(scorer.method, segment, augmentation)), seconds)
        for segment, seconds in enumerate(cached.speech.seconds)
    ]


def _score_excerpt(
    scorer: Scorer, cached: CachedClip, augmentation: Augmentation | None
) -> list[SegmentScore]:
    share = min(1, _EXCERPT_SECONDS / (seconds := cached.speech.seconds[0]))
    features = cached.features(scorer.method, 0, augmentation)
    start = {name: rows[: round(share * len(rows))] for name, rows in features.items()}
    return [scorer.score_features(start, share * seconds)]


def score_trials(
    scorer: Scorer,
    dataset: Dataset,
    chosen: Array,
    augmentation: Augmentation | None = None,
    *,
    excerpts: bool = False,
) -> list[Trial]:
    """A trial for each chosen clip and each of their copies: whole, or only how they begin."""
    score = _score_excerpt if excerpts else score_cached

    def trials(clip: int) -> list[Trial]:
        cached, speaker = dataset.cached[clip], int(dataset.speakers[clip])
        known = Trial([], cached.clip.label or "", speaker, cached.clip.corpus, clip)
        return [
            replace(known, segments=score(scorer, cached, version), condition=condition)
            for condition, version in cached.versions(augmentation).items()
        ]

    with local_workers() as workers:
        return [t for own in workers.map(trials, np.flatnonzero(chosen).tolist()) for t in own]


def assign_folds(dataset: Dataset, count: int, seed: int, trusted: Array) -> Array:
    """The fold of each clip. A speaker's unlabelled clips go wherever their labelled ones go.

    A clip that is not `trusted` to name its speaker could be anyone's, so no partial fit uses it.
    """
    tested = trusted & dataset.labelled
    fold_of = np.full(dataset.speakers.max() + 1, ALWAYS)
    speakers = dataset.speakers[tested]
    fold_of[speakers] = speaker_folds(speakers, dataset.labels[tested], count, seed)
    return np.where(trusted, fold_of[dataset.speakers], NEVER)


class CrossFit:
    """`teaching` is a mask of the clips whose labels may be learnt from."""

    def __init__(
        self,
        dataset: Dataset,
        method: Method,
        folds: Array,
        teaching: Array,
        seed: int,
        progress: Progress,
    ) -> None:
        self.dataset, self.method, self.folds = dataset, method, folds
        self._teaching, self._seed, self._progress = teaching, seed, progress
        self._held_out: dict[frozenset[int], list[list[Trial]]] = {}
        self._fits = 0

    def lacking(self, without: Iterable[int]) -> list[str]:
        """The labels that would have no clip left."""
        left = set(self.dataset.labels[self._teaching & ~self._within({*without, NEVER})])
        return [label for label in self.dataset.hierarchy.leaves if label not in left]

    def fit(self, without: Iterable[int], outside: Examples | None = None) -> Scorer:
        self._progress(f"Fitting {self.method.name}", self._fits, None)
        self._fits += 1
        chosen = ~self._within(without)
        examples = self.dataset.examples(self.method, chosen, self._teaching, self._seed)
        return Scorer(self.method, self.learn(replace(examples, outside=outside), self._seed))

    def learn(self, examples: Examples, seed: int) -> Arrays:
        return self.method.fit(examples, seed)

    def score(self, scorer: Scorer, folds: Iterable[int], excerpts: bool = False) -> list[Trial]:
        chosen = self._within(folds) & self.dataset.labelled
        augmentation = self.method.augmentation(self._seed)
        return score_trials(scorer, self.dataset, chosen, augmentation, excerpts=excerpts)

    def calibrate(self, without: frozenset[int] = frozenset()) -> tuple[Decision, list[Trial]]:
        """A decision, and its trials: each from a fit that heard neither its fold nor `without`."""
        rest = sorted(set(self.folds.tolist()) - without - {ALWAYS, NEVER})
        clips: list[Trial] = []
        excerpts: list[Trial] = []
        for part in np.array_split(rest, 5):
            # The fit without folds 1 and 2 serves both: as 1's inner fold, and as 2's.
            left_out = without.union(part.tolist())
            if len(part) and not self.lacking(left_out):
                if left_out not in self._held_out:
                    scorer = self.fit({*left_out, NEVER})
                    self._held_out[left_out] = [
                        self.score(scorer, left_out, e) for e in (False, True)
                    ]
                wanted = self._within(part) & self._teaching
                for kept, own in zip((clips, excerpts), self._held_out[left_out], strict=True):
                    kept += [trial for trial in own if wanted[trial.clip]]
        tree = self.dataset.hierarchy
        if not clips:
            return uninformed(tree), clips
        return calibrate(tree, clips, excerpts, screened=self.method.screens), clips

    def _within(self, folds: Iterable[int]) -> Array:
        return np.isin(self.folds, list(folds))
