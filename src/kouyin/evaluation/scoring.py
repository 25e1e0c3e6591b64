"""From scored clips to a `Score`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.decision.accuracy import Estimate, Guesses, guess
from kouyin.decision.evidence import Evidence
from kouyin.decision.hierarchy import Hierarchy, is_under
from kouyin.decision.rule import Decision
from kouyin.evaluation import metrics
from kouyin.evaluation.outcome import Accuracy, Answers, Comparison, Score, Speaker
from kouyin.methods.contract import Method
from kouyin.training.cross_fit import Scored, trials
from kouyin.training.material import Material


@dataclass(frozen=True)
class Round:
    """One fitted model, and clips of speakers whom it never heard."""

    learnt: Arrays
    decision: Decision
    scored: list[Scored]


@dataclass(frozen=True)
class Judged:
    """Guesses, and for each the clip that it is about or, for a speaker, their first."""

    guesses: Guesses
    clips: Array

    def where(self, chosen: Array) -> Guesses:
        return self.guesses.select(chosen[self.clips])


class Scorer:
    def __init__(self, name: str, method: Method, material: Material, rounds: list[Round]) -> None:
        self.name, self.method, self.material, self.rounds = name, method, material, rounds
        self.labels = finest_labels(material, rounds)
        self.clips, self.speakers = self._judge(self.labels)

    def guess(self, round_: Round, heard: Mapping[int, Evidence], among: Sequence[str]) -> Judged:
        tried = trials(self.material, list(heard), [e.counted for e in heard.values()])
        guesses = guess(round_.decision, tried, among, raw=self.method.has_own_rule)
        known = guesses.truth >= 0
        return Judged(guesses.select(known), np.array(list(heard))[known])

    def score(self, by_seconds: dict[int, Estimate]) -> Score:
        guesses, matrix = self.clips.guesses, metrics.confusion(self.clips.guesses)
        broad = list(Hierarchy(self.labels).broadest)
        fine = (self.labels, self.clips, self.speakers)
        coarse = (broad, *self._judge(broad)) if broad != self.labels else None
        genders, corpora = self.material.genders, self.material.corpora
        return Score(
            name=self.name,
            settings=self.method.settings,
            accuracy=self._accuracy(*fine),
            broad_accuracy=self._accuracy(*coarse) if coarse else None,
            recall=dict(zip(self.labels, matrix.diagonal().tolist(), strict=True)),
            confusion=matrix.tolist(),
            macro_f1=metrics.macro_f1(guesses),
            log_loss=metrics.log_loss(guesses),
            calibration_error=metrics.calibration_error(guesses),
            cavg=metrics.cavg(guesses),
            reliability=metrics.reliability(guesses),
            abstention=metrics.abstention(guesses),
            answers=self._answers(),
            by_gender=self._by(genders, *fine),
            by_corpus=self._by(corpora, *fine),
            broad_by_gender=self._by(genders, *coarse) if coarse else {},
            broad_by_corpus=self._by(corpora, *coarse) if coarse else {},
            by_seconds=by_seconds,
            telephone=self._telephone_change(),
            speakers=self._mistakes(),
        )

    def compare(self, baseline: "Scorer") -> Comparison:
        ours, theirs = (metrics.confusion(s.clips.guesses).diagonal() for s in (self, baseline))
        by_label = map(metrics.error_reduction, ours.tolist(), theirs.tolist())
        return Comparison(
            self.name,
            baseline.name,
            metrics.difference(self.clips.guesses, baseline.clips.guesses),
            metrics.difference(self.speakers.guesses, baseline.speakers.guesses),
            metrics.error_reduction(float(ours.mean()), float(theirs.mean())),
            dict(zip(self.labels, by_label, strict=True)),
        )

    def _judge(self, among: Sequence[str], telephone: bool = False) -> tuple[Judged, Judged]:
        """For each clip, and for each speaker and label."""
        clips, speakers = [], []
        for round_ in self.rounds:
            scored = (s for s in round_.scored if s.telephone == telephone)
            if not (heard := {s.clip: s.evidence(round_.decision) for s in scored}):
                continue
            pooled = {
                own[0]: sum((heard[clip] for clip in own), Evidence())
                for own in clips_by_speaker(self.material, list(heard))
            }
            clips.append(self.guess(round_, heard, among))
            speakers.append(self.guess(round_, pooled, among))
        return join(clips), join(speakers)

    def _accuracy(
        self, labels: Sequence[str], clips: Judged, speakers: Judged, chosen: Array | None = None
    ) -> Accuracy:
        if chosen is None:
            chosen = self.material.labelled
        per_clip, per_speaker = clips.where(chosen), speakers.where(chosen)
        present = [labels[index] for index in np.unique(per_clip.truth)]
        return Accuracy(present, per_clip.accuracy, per_speaker.accuracy, len(per_speaker.truth))

    def _telephone_change(self) -> Estimate | None:
        copied = np.zeros(len(self.material.clips), bool)
        copied[[s.clip for round_ in self.rounds for s in round_.scored if s.telephone]] = True
        wide = self.clips.where(copied)
        if len(set(wide.truth)) < len(self.labels):
            return None
        return metrics.difference(self._judge(self.labels, telephone=True)[0].guesses, wide)

    def _by(
        self, column: Array, labels: Sequence[str], clips: Judged, speakers: Judged
    ) -> dict[str, Accuracy]:
        values = sorted(set(column[speakers.clips].tolist()) - {""})
        return {v: self._accuracy(labels, clips, speakers, column == v) for v in values}

    def _answers(self) -> Answers:
        heard = [(r.decision, s) for r in self.rounds for s in r.scored if not s.telephone]
        results = [decision.decide(scored.evidence(decision)) for decision, scored in heard]
        tried = trials(self.material, [s.clip for _, s in heard], [s.tally for _, s in heard])
        weights = tried.weights(self.material.hierarchy)
        statuses = np.array([result.status for result in results])
        right = [
            bool(r.accent) and (is_under(truth, r.accent or "") or is_under(r.accent or "", truth))
            for r, truth in zip(results, tried.labels.tolist(), strict=True)
        ]
        ok, uncertain, unfamiliar = (
            float(weights @ (statuses == status)) for status in ("ok", "uncertain", "unfamiliar")
        )
        return Answers(ok, uncertain, unfamiliar, float(weights @ right / ok) if ok else None)

    def _mistakes(self) -> list[Speaker]:
        wrong = np.zeros(len(self.material.clips), bool)
        wrong[self.clips.clips] = self.clips.guesses.guess != self.clips.guesses.truth
        owns = {own[0]: own for own in clips_by_speaker(self.material, self.clips.clips.tolist())}
        pooled = self.speakers.guesses
        speakers = [
            Speaker(
                self.material.clips[first].speaker or "",
                self.labels[pooled.truth[row]],
                len(owns[first]),
                int(wrong[owns[first]].sum()),
                self.labels[pooled.guess[row]],
                pooled.probabilities[row].tolist(),
            )
            for row, first in enumerate(self.speakers.clips.tolist())
        ]
        return sorted(speakers, key=lambda s: (-s.wrong_clips / (s.clips + 1), s.speaker))


def finest_labels(material: Material, rounds: Sequence[Round]) -> list[str]:
    """The finest labels that both the tested clips and the model have."""
    known = rounds[0].decision.hierarchy.nodes
    tested = {str(material.labels[scored.clip]) for round_ in rounds for scored in round_.scored}
    return sorted(Hierarchy(nearest_node(label, known) for label in tested).leaves)


def nearest_node(label: str, nodes: Sequence[str]) -> str:
    return max((node for node in nodes if is_under(label, node)), key=len, default="")


def clips_by_speaker(material: Material, clips: Sequence[int]) -> list[list[int]]:
    """A speaker with two labels, in their home accent and in the standard one, say, is two."""
    own = defaultdict(list)
    for clip in clips:
        own[material.speakers[clip], material.labels[clip]].append(clip)
    return list(own.values())


def join(parts: Sequence[Judged]) -> Judged:
    return Judged(
        Guesses.join([p.guesses for p in parts]), np.concatenate([p.clips for p in parts])
    )
