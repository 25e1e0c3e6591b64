"""Balanced accuracy, and how often a model's answers are right."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.calibration import trial_weights
from kouyin.decision.decision import Decision
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker
from kouyin.decision.scores import Trial
from kouyin.metrics.intervals import Estimate, weighted_mean
from kouyin.result import Result


@dataclass(frozen=True)
class Predictions:
    """A forced choice among a set of labels, one trial a row. Labels are numbers here."""

    truth: Array
    guess: Array
    probabilities: Array
    speakers: Array
    clips: Array

    def where(self, chosen: Array) -> "Predictions":
        """Those whose clip is chosen by a mask over the dataset."""
        return self.select(chosen[self.clips])

    def select(self, rows: Array) -> "Predictions":
        return Predictions(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(*(np.concatenate([getattr(p, c.name) for p in parts]) for c in fields(cls)))

    @cached_property
    def weights(self) -> Array:
        """The sum is 1."""
        equal = share_by_speaker(self.speakers, self.truth, np.ones(len(self.truth)))
        balanced = equal / np.bincount(self.truth, equal)[self.truth]
        return balanced / balanced.sum()

    @property
    def right(self) -> Array:
        return (self.guess == self.truth).astype(float)

    @cached_property
    def accuracy(self) -> Estimate:
        return weighted_mean(self.right, self.weights, self.speakers)

    def gain_over(self, baseline: "Predictions") -> Estimate:
        """How much more accurate these are, on the same trials."""
        return weighted_mean(self.right - baseline.right, self.weights, self.speakers, lowest=-1)


def predict(
    decision: Decision, trials: Sequence[Trial], among: Sequence[str], *, raw: bool = False
) -> Predictions:
    """Choose with equal priors: the most probable label or, if `raw`, the highest score.

    Trials whose label is too coarse for `among` are left out.
    """
    tree, pooled = decision.hierarchy, [decision.pool(trial.segments) for trial in trials]
    priors = dict.fromkeys(among, 1.0 / len(among))
    best = probabilities = decision.probabilities(pooled, priors) @ tree.cover(among).T
    if raw:
        best = tree.node_scores(among, np.array([each.scores for each in pooled]))
    truth = tree.place([trial.label for trial in trials], among)
    speakers, clips = np.array([(trial.speaker, trial.clip) for trial in trials]).T
    return Predictions(truth, best.argmax(1), probabilities, speakers, clips).select(truth >= 0)


@dataclass(frozen=True)
class Accuracy:
    """Balanced, taking the best label without abstaining."""

    labels: list[str]
    per_clip: Estimate
    per_speaker: Estimate
    speakers: int

    @classmethod
    def of(cls, among: Sequence[str], clips: Predictions, speakers: Predictions) -> "Accuracy":
        present = [among[index] for index in np.unique(clips.truth)]
        return cls(present, clips.accuracy, speakers.accuracy, len(speakers.truth))

    @property
    def beats_chance(self) -> bool:
        return self.per_clip.low > 1 / len(self.labels)


@dataclass(frozen=True)
class Level:
    """The answers that reach one level of the labels, on the clips whose label can check them."""

    labels: list[str]
    answered: float
    precision: Estimate | None


@dataclass(frozen=True)
class Answers:
    """What `identify` would have said, as shares of the clips."""

    ok: float
    uncertain: float
    unfamiliar: float
    right_when_ok: float | None
    """Among the broadest labels. `levels` has the finer ones."""
    levels: list[Level]

    @classmethod
    def of(cls, tree: Hierarchy, trials: Sequence[Trial], results: Sequence[Result]) -> "Answers":
        weights, statuses = trial_weights(tree, trials), np.array([r.status for r in results])
        ok, uncertain, unfamiliar = (
            float(weights @ (statuses == status)) for status in ("ok", "uncertain", "unfamiliar")
        )
        levels = []
        for level, nodes in enumerate(tree.levels):
            rows = [row for row, trial in enumerate(trials) if tree.can_check(trial.label, level)]
            checked = [trials[row] for row in rows]
            truth = tree.place([trial.label for trial in checked], nodes)
            if (truth >= 0).any():
                answer = tree.place([results[row].accent or "" for row in rows], nodes)
                weights, given = trial_weights(tree, checked), answer >= 0
                speakers = np.array([trial.speaker for trial in checked])
                parts = (answer == truth)[given], weights[given], speakers[given]
                precision = weighted_mean(*parts) if given.any() else None
                levels.append(Level(list(nodes), float(weights @ given), precision))
        broad = levels[0].precision if levels else None
        return cls(ok, uncertain, unfamiliar, broad.value if broad else None, levels)
