"""The one record of scored speech. A file, a call, a speaker and a trial are groupings of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from kouyin.arrays import Array
from kouyin.words import Notice


@dataclass(frozen=True, slots=True, eq=False)
class SegmentScore:
    seconds: float
    scores: Array
    """(labels,), in the method's own units."""
    familiarity: float
    """How well it fits the training speech: an out-of-distribution score, where more is better."""
    spans: Sequence[tuple[float, float]] = ()
    """The start and end in the recording of each unbroken part, in seconds."""
    quality: float = 1.0
    fault: str = ""
    foreign: str = ""
    """These three are the method's `Screening`."""


@dataclass(frozen=True)
class ScoredVoice:
    segments: list[SegmentScore]
    channel: int | None = None
    """In a recording with voices in several channels."""
    spans: Sequence[Sequence[float]] = ()
    name: str | None = None


@dataclass(frozen=True)
class ScoredRecording:
    """A recording's segments, and what reading it showed. One that failed has only its error."""

    segments: list[SegmentScore] = field(default_factory=list)
    audio_seconds: float = 0
    damaged: bool = False
    error: Notice | None = None
    voices: Sequence[ScoredVoice] = ()
    """Each voice by itself, in order of first speaking."""
    left_out: Sequence[Notice] = ()
    """What speech had no vote."""


@dataclass(frozen=True, slots=True)
class Trial:
    """Scored speech whose label is known."""

    segments: list[SegmentScore]
    label: str
    speaker: int
    corpus: str = ""
    clip: int = 0
    """Its place in the dataset. A speaker's pooled trial has their first clip's."""
    condition: str = ""
    """How its audio was augmented, if it was."""


def seconds_of(segments: Iterable[SegmentScore]) -> float:
    return sum(segment.seconds for segment in segments)


def by_speaker(trials: Iterable[Trial]) -> list[Trial]:
    """A speaker with two labels, in their home accent and the standard one, say, gives two."""
    pooled: dict[tuple[int, str, str], Trial] = {}
    for trial in trials:
        if (key := (trial.speaker, trial.label, trial.condition)) not in pooled:
            pooled[key] = replace(trial, segments=[])
        pooled[key].segments.extend(trial.segments)
    return list(pooled.values())
