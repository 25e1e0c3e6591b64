"""Fitting without some speakers and scoring them: the ground of calibration and of evaluation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.decision.calibration import Trials, calibrate, uninformed
from kouyin.decision.evidence import Evidence, Tally
from kouyin.decision.rule import Decision
from kouyin.learners.folds import speaker_folds
from kouyin.methods.contract import Method
from kouyin.training.extraction import Source
from kouyin.training.material import Material
from kouyin.workers import Progress, local_workers

ALWAYS, NEVER = -1, -2
"""In place of a fold: a clip that every partial fit may use, and one that none may."""
_EXCERPT_SECONDS = 1.5


@dataclass(frozen=True)
class Scored:
    """A clip as one fit heard it: the scores, fit and seconds of each stretch."""

    clip: int
    telephone: bool
    stretches: list[tuple[Array, float, float]]
    excerpt: Tally

    @property
    def tally(self) -> Tally:
        return sum((Tally.of(scores, seconds) for scores, _, seconds in self.stretches), Tally())

    def evidence(self, decision: Decision) -> Evidence:
        return sum((decision.evidence(*stretch) for stretch in self.stretches), Evidence())


def score_clip(method: Method, learnt: Arrays, job: tuple[int, bool, Source]) -> Scored:
    clip, telephone, source = job
    stretches, excerpt = [], Tally()
    for index, seconds in enumerate(source.stretches):
        features = dict(source.features(method, index, telephone))
        stretches.append((*method.score(learnt, features), seconds))
        if index == 0:
            share = min(1, _EXCERPT_SECONDS / seconds)
            start = {name: rows[: round(share * len(rows))] for name, rows in features.items()}
            excerpt = Tally.of(method.score(learnt, start)[0], share * seconds)
    return Scored(clip, telephone, stretches, excerpt)


def trials(material: Material, clips: Sequence[int], tallies: Sequence[Tally]) -> Trials:
    rows = np.array(clips, int)
    return Trials(
        np.array([tally.scores for tally in tallies]),
        np.array([tally.seconds for tally in tallies]),
        material.labels[rows],
        material.speakers[rows],
        material.corpora[rows],
    )


def deal(material: Material, count: int, seed: int, trusted: Array) -> Array:
    """The fold of each clip. A speaker's unlabelled clips go wherever their labelled ones go.

    A clip that is not `trusted` to name its speaker could be anyone's, so no partial fit uses it.
    """
    tested = trusted & material.labelled
    fold_of = np.full(material.speakers.max() + 1, ALWAYS)
    speakers = material.speakers[tested]
    fold_of[speakers] = speaker_folds(speakers, material.labels[tested], count, seed)
    return np.where(trusted, fold_of[material.speakers], NEVER)


class CrossFit:
    def __init__(
        self, material: Material, method: Method, folds: Array, seed: int, progress: Progress
    ) -> None:
        self.material, self.method, self.folds = material, method, folds
        self._seed, self._progress = seed, progress
        self._scored: dict[frozenset[int], list[Scored]] = {}
        self._fits = 0

    def lacking(self, without: Iterable[int]) -> list[str]:
        """The labels that would have no clip left."""
        left = set(self.material.labels[~np.isin(self.folds, [*without, NEVER])])
        return [label for label in self.material.hierarchy.leaves if label not in left]

    def fit(self, without: Iterable[int]) -> Arrays:
        self._progress(f"Fitting {self.method.name}", self._fits, None)
        self._fits += 1
        chosen = ~np.isin(self.folds, list(without))
        return self.method.fit(self.material.examples(self.method, chosen), self._seed)

    def score(self, learnt: Arrays, folds: Iterable[int]) -> list[Scored]:
        clips = np.flatnonzero(np.isin(self.folds, list(folds)) & self.material.labelled).tolist()
        sources, wanted = self.material.sources, self.method.telephone
        jobs = [(c, copy, sources[c]) for c in clips for copy in sources[c].copies(wanted)]
        with local_workers() as workers:
            return list(workers.map(partial(score_clip, self.method, learnt), jobs))

    def unseen(self, without: frozenset[int] = frozenset()) -> list[Scored]:
        """Each clip outside `without`, from a fit that heard neither its fold nor `without`."""
        rest = sorted(set(self.folds.tolist()) - without - {ALWAYS, NEVER})
        scored = []
        for part in np.array_split(rest, 5):
            # The fit without folds 1 and 2 serves both: as 1's inner fold, and as 2's.
            left_out = without.union(part.tolist())
            if len(part) and not self.lacking(left_out):
                if left_out not in self._scored:
                    self._scored[left_out] = self.score(self.fit({*left_out, NEVER}), left_out)
                scored += [s for s in self._scored[left_out] if self.folds[s.clip] in part]
        return scored

    def calibrate(self, scored: Sequence[Scored]) -> Decision:
        if not scored:
            return uninformed(self.material.hierarchy)
        clips = [s.clip for s in scored]
        return calibrate(
            self.material.hierarchy,
            trials(self.material, clips, [s.tally for s in scored]),
            trials(self.material, clips, [s.excerpt for s in scored]),
            np.array([fit for s in scored for _, fit, _ in s.stretches]),
        )
