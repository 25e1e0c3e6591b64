"""One recording's verdict, with the segments that it was pooled from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kouyin.analysis.acoustics import PitchContours, PitchRange, extractor_of, pitch_tracker
from kouyin.arrays import Samples
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.segment import Segment
from kouyin.decision.decision import Priors
from kouyin.decision.scores import SegmentScore
from kouyin.errors import AudioError
from kouyin.files import StrPath
from kouyin.methods.classic.features import PitchShapes
from kouyin.model import Model, load
from kouyin.model.scorer import scored
from kouyin.result import Result
from kouyin.sounds.profile import SoundProfile
from kouyin.words import notice
from kouyin.workers import Progress, local_workers, quiet


@dataclass(frozen=True)
class Passage:
    """A segment that the model scored."""

    score: SegmentScore
    result: Result
    """What the model would say of this segment alone."""
    pitch: PitchContours
    voice: int = 1

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The start and end of each unbroken part, in seconds."""
        return list(self.score.spans)

    @property
    def start(self) -> float:
        return self.spans[0][0]

    @property
    def end(self) -> float:
        return self.spans[-1][1]


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` returns: the `result`, and the `passages` that it was pooled from."""

    result: Result
    passages: list[Passage]
    model: Model
    priors: Priors
    recording: Recording
    tracker: PitchShapes
    voices: list[Result]
    sounds: SoundProfile | None = None

    def __repr__(self) -> str:
        return f"Explanation({self.result!r}, passages={len(self.passages)})"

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

    def counted(self, passage: Passage) -> bool:
        """Unfamiliar segments have no vote, unless the whole recording is unfamiliar."""
        return self.model.decision.is_familiar(passage.score) or self.result.status == "unfamiliar"

    def samples(self) -> Iterator[Samples]:
        """Decode what was heard once more, so that a long recording is never held whole."""
        if self.recording.seconds:
            listening = replace(self.recording.listening, end=self.end)
            yield from Recording(self.recording.audio, listening).samples()


def explain(
    audio: Audio,
    *,
    model: Model | StrPath | None = None,
    priors: Priors | None = None,
    pitch_range: PitchRange | None = None,
    sample_rate: int | None = None,
    encoding: str | None = None,
    channel: int | None = None,
    start: float | None = None,
    end: float | None = None,
    max_speech: float | None = None,
    max_seconds: float = Listening.max_seconds,
    progress: Progress = quiet,
) -> Explanation:
    """Identify a recording, and keep each segment's own result and pitch.

    Parameters
    ----------
    audio, priors, sample_rate, encoding, channel, start, end, max_speech, max_seconds
        As in `Model.identify`. Unreadable audio raises `AudioError`.
    model
        A model or its file. By default, the built-in one.
    pitch_range
        The floor and the ceiling of the voice, in Hz. It never changes the result.
    progress
        As in `train`.

    Examples
    --------
    >>> len(kouyin.explain("call.m4a").passages)
    1
    """
    model, priors = load(model), priors or {}
    model.decision.hierarchy.priors(priors)  # refuse bad ones before the work
    listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
    recording, tracker = Recording(audio, listening), pitch_tracker(model.method, pitch_range)
    model.method.prepared(progress)

    def study(segment: Segment) -> Passage:
        score = model.scorer.score_segment(segment)
        result = model.decision.decide([score], priors)
        return Passage(score, result, PitchContours.of(segment, tracker))

    passages = []
    try:
        with local_workers() as workers:
            for passage in workers.map(study, recording.segments()):
                passages.append(passage)
                progress("Listening", len(passages), None)
    except AudioError as error:
        place = recording.place["path"]
        raise AudioError(notice("at", place=place or "the audio", cause=error.notice)) from error
    result = model.decide([scored(recording, [passage.score for passage in passages])], priors)
    return Explanation(
        replace(result, **recording.place), passages, model, priors, recording, tracker, [result]
    )
