"""From trials to a `Score`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.decision import Decision
from kouyin.decision.hierarchy import Hierarchy
from kouyin.decision.scores import Trial, by_speaker
from kouyin.evaluation.results import Comparison, Score, Speaker
from kouyin.metrics import probabilities as metrics
from kouyin.metrics.accuracy import Accuracy, Answers, Predictions, predict
from kouyin.metrics.intervals import Estimate
from kouyin.model.scorer import Scorer
from kouyin.training.dataset import Dataset


@dataclass(frozen=True)
class Fold:
    """One fitted model, and trials of speakers whom it never heard."""

    scorer: Scorer
    decision: Decision
    trials: list[Trial]

    def under(self, condition: str = "") -> list[Trial]:
        return [trial for trial in self.trials if trial.condition == condition]


class System:
    """One method with its settings, or one model, over all its folds."""

    def __init__(self, name: str, dataset: Dataset, folds: list[Fold]) -> None:
        self.name, self.dataset, self.folds = name, dataset, folds
        self.method, self._tree = folds[0].scorer.method, folds[0].decision.hierarchy
        self.trials = [trial for fold in folds for trial in fold.under()]
        tested = {trial.label for trial in self.trials}
        self.labels = list(Hierarchy(map(self._tree.nearest, tested)).leaves)
        """The finest that both the tested clips and the model have."""
        self.clips, self.speakers = self._per_clip_and_speaker(self.labels)

    def predict(
        self, trials: Callable[[Fold], Sequence[Trial]], among: Sequence[str]
    ) -> Predictions:
        own = [(fold.decision, found) for fold in self.folds if (found := trials(fold))]
        return Predictions.join(
            [predict(*each, among, raw=self.method.has_own_rule) for each in own]
        )

    def score(self, by_seconds: dict[int, Estimate]) -> Score:
        clips, matrix = self.clips, metrics.confusion(self.clips)
        broad = list(Hierarchy(self.labels).broadest)
        fine = (self.labels, clips, self.speakers)
        coarse = (broad, *self._per_clip_and_speaker(broad)) if broad != self.labels else None
        genders, corpora = self.dataset.genders, self.dataset.corpora
        results = [f.decision.decide(trial.segments) for f in self.folds for trial in f.under()]
        return Score(
            name=self.name,
            settings=self.method.settings,
            accuracy=Accuracy.of(*fine),
            broad_accuracy=Accuracy.of(*coarse) if coarse else None,
            recall=dict(zip(self.labels, matrix.diagonal().tolist(), strict=True)),
            confusion=matrix.tolist(),
            macro_f1=metrics.macro_f1(clips),
            log_loss=metrics.log_loss(clips),
            calibration_error=metrics.calibration_error(clips),
            cavg=metrics.cavg(clips),
            reliability=metrics.reliability(clips),
            abstention=metrics.abstention(clips),
            answers=Answers.of(self._tree, self.trials, results),
            by_gender=_by(genders, *fine),
            by_corpus=_by(corpora, *fine),
            broad_by_gender=_by(genders, *coarse) if coarse else {},
            broad_by_corpus=_by(corpora, *coarse) if coarse else {},
            by_seconds=by_seconds,
            telephone=self._change("telephone"),
            speakers=self._mistakes(),
        )

    def compare(self, baseline: "System") -> Comparison:
        ours, theirs = (metrics.confusion(s.clips).diagonal() for s in (self, baseline))
        by_label = map(metrics.error_reduction, ours.tolist(), theirs.tolist())
        return Comparison(
            self.name,
            baseline.name,
            self.clips.gain_over(baseline.clips),
            self.speakers.gain_over(baseline.speakers),
            metrics.error_reduction(float(ours.mean()), float(theirs.mean())),
            dict(zip(self.labels, by_label, strict=True)),
        )

    def _per_clip_and_speaker(self, among: Sequence[str]) -> tuple[Predictions, Predictions]:
        return self.predict(Fold.under, among), self.predict(lambda f: by_speaker(f.under()), among)

    def _change(self, condition: str) -> Estimate | None:
        """What a condition does to the accuracy of the clips that have a copy under it."""
        copied = np.zeros(len(self.dataset.clips), bool)
        copied[[trial.clip for fold in self.folds for trial in fold.under(condition)]] = True
        if len(set((clean := self.clips.where(copied)).truth)) < len(self.labels):
            return None
        return self.predict(lambda fold: fold.under(condition), self.labels).gain_over(clean)

    def _mistakes(self) -> list[Speaker]:
        clips, pooled, speakers = self.clips, self.speakers, []
        keys = np.rec.fromarrays([clips.speakers, self.dataset.labels[clips.clips]])
        group = np.zeros(len(self.dataset.clips), int)
        group[clips.clips] = index = np.unique(keys, return_inverse=True)[1]
        counts, wrong = np.bincount(index), np.bincount(index, 1 - clips.right)
        for row, first in enumerate(pooled.clips.tolist()):
            speaker = Speaker(
                self.dataset.clips[first].speaker or "",
                self.labels[pooled.truth[row]],
                int(counts[group[first]]),
                int(wrong[group[first]]),
                self.labels[pooled.guess[row]],
                pooled.probabilities[row].tolist(),
            )
            speakers.append(speaker)
        return sorted(speakers, key=lambda s: (-s.wrong_clips / (s.clips + 1), s.speaker))


def _by(
    column: Array, labels: Sequence[str], clips: Predictions, speakers: Predictions
) -> dict[str, Accuracy]:
    groups = {
        value: column == value for value in sorted(set(column[speakers.clips].tolist()) - {""})
    }
    return {
        v: Accuracy.of(labels, clips.where(own), speakers.where(own)) for v, own in groups.items()
    }
