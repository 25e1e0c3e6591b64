"""One recording's verdict, with the stretches that it was pooled from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from kouyin.analysis.acoustics import Melody, extractor_of
from kouyin.arrays import Samples
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.stretches import Stretch
from kouyin.decision.evidence import Evidence
from kouyin.decision.rule import Priors
from kouyin.errors import AudioError
from kouyin.methods.classic.features import PitchShapes
from kouyin.model import Hearing, Model, load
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

    @property
    def start(self) -> float:
        return self.recording.listening.start or 0

    @property
    def end(self) -> float:
        """Where listening stopped."""
        return self.start + self.recording.seconds

    @property
    def used_pitch(self) -> bool:
        return extractor_of(self.model.method, PitchShapes) is not None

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
    progress: Progress = quiet,
    **listening: Any,
) -> Explanation:
    """Take what `Model.identify` takes. Unreadable audio raises `AudioError`."""
    model, priors, options = model or load(), priors or {}, Listening(**listening)
    model.decision.hierarchy.priors(priors)  # refuse bad ones before the work
    model.method.prepared(progress)
    recording, shapes = Recording(audio, options), extractor_of(model.method, PitchShapes)

    def study(stretch: Stretch) -> Passage:
        evidence = model.weigh(stretch)
        result = model.decision.decide(evidence, priors)
        return Passage(stretch.spans, evidence, result, Melody.of(stretch, shapes))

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
    return Explanation(result, passages, model, priors, recording)
