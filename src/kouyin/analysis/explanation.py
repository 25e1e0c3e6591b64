"""One recording's verdict, with its voices and the segments that it was pooled from."""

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
from kouyin.model.tally import score_conversation
from kouyin.result import Result
from kouyin.sounds.measure import measure
from kouyin.sounds.profile import SoundProfile
from kouyin.voices import Diarisation, diarise
from kouyin.words import notice
from kouyin.workers import Progress, local_workers, quiet


@dataclass(frozen=True)
class Passage:
    """A segment that the model scored."""

    score: SegmentScore
    result: Result
    """What the model would say of this segment alone."""
    pitch: PitchContours
    voice: int
    """Whose it is, from 1."""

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
    """What `explain` returns.

    Attributes
    ----------
    result, voices
        What `identify` gives, and a result for each voice, with its `spans`.
    passages
        Each segment's `voice`, `spans`, `pitch` and own `result`, in order of time.
    sounds
        The `SoundProfile`, if a text was given.
    """

    result: Result
    voices: list[Result]
    passages: list[Passage]
    sounds: SoundProfile | None
    model: Model
    priors: Priors
    recording: Recording
    channels: list[int]
    """Those that were heard."""
    tracker: PitchShapes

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
        """Unfamiliar segments have no vote, unless all of their voice is unfamiliar."""
        status = self.voices[passage.voice - 1].status
        return bool(self.model.decision.voters([passage.score])) or status == "unfamiliar"

    def samples(self) -> Iterator[Samples]:
        """Decode what was heard once more, so that a long recording is never held whole."""
        if self.recording.seconds:
            listening = replace(self.recording.listening, end=self.end)
            for block in Recording(self.recording.audio, listening, self.recording.name).blocks():
                yield block[self.channels].sum(axis=0)


def explain(
    audio: Audio,
    *,
    text: str | None = None,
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
    """Identify a recording, and keep each voice's result, and each segment's with its pitch.

    Parameters
    ----------
    audio, priors, sample_rate, encoding, channel, start, end, max_speech, max_seconds
        As in `Model.identify`. Unreadable audio raises `AudioError`.
    text
        What was read, to measure its sounds as `Model.sounds` does.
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
    sounds = None if text is None else measure(recording, text)

    def study(segment: Segment) -> Passage:
        score = model.scorer.score_segment(segment)
        result, pitch = model.decision.decide([score], priors), PitchContours.of(segment, tracker)
        return Passage(score, result, pitch, segment.voice if apart else 1)

    passages = []
    try:
        found = diarise(recording)
        scored = score_conversation(model.scorer, model.decision, found)
        result = replace(model.decide([scored], priors), **recording.place)
        # A reading is one person's, and a refusal of the whole outranks a guess about a part.
        whole = result.status == "unfamiliar" or (text and result.reason != "several_voices")
        if apart := len(found.voices) > 1 and not whole:
            found = diarise(recording, Diarisation(by_voice=True))
            scored = score_conversation(model.scorer, model.decision, found)
            voices, channels = (
                model.decide_voices(scored, priors, recording.place),
                [*found.timelines],
            )
        else:
            channels = [next(iter(found.timelines))]
            spans = [span for own in found.voices if own.channel in channels for span in own.spans]
            voices = [replace(result, voice=1, spans=sorted(spans))]
        # A verdict on long speech scores only some of its segments, and the page shows them all.
        with local_workers() as workers:
            segments = (segment for segment in found.segments() if segment.channel in channels)
            for passage in workers.map(study, segments):
                passages.append(passage)
                progress("Listening", len(passages), None)
    except AudioError as error:
        place = recording.place["path"]
        raise AudioError(notice("at", place=place or "the audio", cause=error.notice)) from error
    passages.sort(key=lambda passage: passage.start)
    return Explanation(
        result, voices, passages, sounds, model, priors, recording, channels, tracker
    )
