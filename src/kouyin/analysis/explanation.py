"""One recording's verdict, with the stretches that it was pooled from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from kouyin.analysis.acoustics import Melody, PitchRange, extractor_of, pitch_tracker
from kouyin.arrays import Samples
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.stretches import Stretch
from kouyin.decision.evidence import Evidence
from kouyin.decision.rule import Priors
from kouyin.errors import AudioError
from kouyin.methods.classic.features import PitchShapes
from kouyin.methods.contract import Features
from kouyin.methods.neural import Neural
from kouyin.model import Hearing, Model, load
from kouyin.model.habit import Habit
from kouyin.result import Result
from kouyin.workers import Progress, local_workers, quiet


@dataclass(frozen=True)
class Passage:
    """A stretch that the model scored."""

    spans: list[tuple[float, float]]
    evidence: Evidence
    result: Result
    """What the model would say of this stretch alone."""
    melody: Melody
    habits: dict[str, float]
    """The strength of each that the model knows."""

    @property
    def start(self) -> float:
        return self.spans[0][0]

    @property
    def end(self) -> float:
        return self.spans[-1][1]


@dataclass(frozen=True)
class Explanation:
    result: Result
    passages: list[Passage]
    model: Model
    priors: Priors
    recording: Recording
    tracker: PitchShapes

    @property
    def start(self) -> float:
        return self.recording.listening.start or 0

    @property
    def end(self) -> float:
        """Where listening stopped."""
        return self.start + self.recording.seconds

    @property
    def used_pitch(self) -> bool:
        return extractor_of(self.model.method, PitchShapes) == self.tracker

    @property
    def habits(self) -> dict[str, dict[str, float]]:
        """For each habit and broad label, the share of the label's clips that show less of it."""
        if self.result.status not in ("ok", "uncertain"):
            return {}
        heard = list(filter(self.counted, self.passages))
        seconds = [passage.evidence.seconds for passage in heard]
        return {
            habit.name: habit.ranks(fmean([p.habits[habit.name] for p in heard], seconds))
            for habit in Habit.all_in(self.model.learnt)
        }

    def counted(self, passage: Passage) -> bool:
        """Unfamiliar stretches have no vote, unless the whole recording is unfamiliar."""
        return passage.evidence.is_familiar or self.result.status == "unfamiliar"

    def samples(self) -> Iterator[Samples]:
        """Decode what was heard once more, so that a long recording is never held whole."""
        if self.recording.seconds:
            listening = replace(self.recording.listening, end=self.end)
            yield from Recording(self.recording.audio, listening).samples()


def explain(
    audio: Audio,
    *,
    model: Model | None = None,
    priors: Priors | None = None,
    pitch_range: PitchRange | None = None,
    progress: Progress = quiet,
    **listening: Any,
) -> Explanation:
    """Take what `Model.identify` takes. Unreadable audio raises `AudioError`."""
    model, priors, options = model or load(), priors or {}, Listening(**listening)
    model.decision.hierarchy.priors(priors)  # refuse bad ones before the work
    recording, tracker = Recording(audio, options), pitch_tracker(model.method, pitch_range)
    model.method.prepared(progress)

    def study(stretch: Stretch) -> Passage:
        features = model.extract(stretch.samples)
        evidence = model.weigh_features(features, stretch.seconds)
        result = model.decision.decide(evidence, priors)
        melody = Melody.of(stretch, tracker)
        return Passage(stretch.spans, evidence, result, melody, _strengths(model, features))

    passages = []
    try:
        with local_workers() as workers:
            for passage in workers.map(study, recording.stretches()):
                passages.append(passage)
                progress("Listening", len(passages), None)
    except AudioError as error:
        raise AudioError(f"{recording.place['path'] or 'the audio'}: {error}") from error
    pooled = sum((passage.evidence for passage in passages), Evidence())
    result = replace(model.verdict(Hearing.of(recording, pooled), priors), **recording.place)
    return Explanation(result, passages, model, priors, recording, tracker)


def _strengths(model: Model, features: Features) -> dict[str, float]:
    if not isinstance(model.method, Neural):
        return {}
    vector, _ = model.method.describe(model.learnt, features)
    return {habit.name: float(vector @ habit.direction) for habit in Habit.all_in(model.learnt)}
