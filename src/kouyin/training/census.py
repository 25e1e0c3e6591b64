"""What a corpus holds and what is wrong with it, as training would find it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip
from kouyin.errors import AudioError, CorpusError
from kouyin.model.hearing import DAMAGED
from kouyin.training.extraction import Source, extract_clip
from kouyin.training.feature_cache import FeatureCache
from kouyin.training.intake import Corpora, Intake
from kouyin.training.material import check_labels, screen
from kouyin.workers import local_workers

Kind = Literal["unusable", "damaged", "duplicate", "labels", "no_speaker", "no_label"]


@dataclass(frozen=True)
class Count:
    speakers: int
    clips: int
    speech_minutes: float

    @classmethod
    def of(cls, sources: Sequence[Source]) -> "Count":
        speakers = {source.clip.speaker for source in sources if source.clip.speaker}
        return cls(len(speakers), len(sources), round(sum(s.seconds for s in sources) / 60, 2))


@dataclass(frozen=True)
class Group:
    label: str | None
    count: Count
    by_gender: dict[str, Count]
    """Clips with no gender are under `unknown`."""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    reason: str
    path: str | None = None
    origin: str | None = None
    """The row that lists the clip."""


@dataclass(frozen=True)
class Census:
    listed: int
    total: Count
    """Like the groups, it counts only the clips that training would use."""
    groups: list[Group]
    problems: list[Problem]

    @property
    def usable(self) -> bool:
        """Whether every clip can be used, or is a copy of one that can."""
        return all(problem.kind != "unusable" for problem in self.problems)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def census(corpora: Corpora, **keywords: Any) -> Census:
    """Listen to every clip, and store nothing. The keywords are the fields of `Intake`."""
    intake = Intake(**keywords)
    clips, sources = intake.clips(corpora), []
    with local_workers(intake.workers) as workers:
        for source in workers.map(partial(_listen, intake.listening, FeatureCache()), clips):
            sources.append(source)
            intake.progress("Listening", len(sources), len(clips))
    sound = [source for source in sources if not source.problem]
    kept, copies = screen(sound)
    # Where copies disagree on the label, none of them is kept.
    heard = {source.fingerprint for source in kept}
    lost = {(s.clip.path, s.clip.origin) for s in sound if s.fingerprint not in heard}
    problems = [_at(s.clip, "unusable", s.problem) for s in sources if s.problem]
    problems += [_at(s.clip, "damaged", DAMAGED) for s in kept if s.speech and s.speech.damaged]
    for copy in copies:
        kind: Kind = "unusable" if (copy.path, copy.origin) in lost else "duplicate"
        problems.append(Problem(kind, copy.reason, copy.path, copy.origin))
    problems += _gaps([source.clip for source in kept])
    return Census(len(clips), Count.of(kept), list(_groups(kept)), problems)


def _listen(listening: Listening, cache: FeatureCache, clip: Clip) -> Source:
    source = Source(clip, listening, cache)
    try:
        source.speech = extract_clip((clip.path, clip.narrow(listening), []))[0]
    except AudioError as error:
        source.error = str(error)
    return source


def _at(clip: Clip, kind: Kind, reason: str) -> Problem:
    return Problem(kind, reason, clip.path, clip.origin)


def _gaps(clips: Sequence[Clip]) -> Iterator[Problem]:
    try:
        check_labels(clips, least_speakers=2)
    except CorpusError as error:
        yield Problem("labels", str(error))
    yield from (_at(clip, "no_speaker", "no speaker") for clip in clips if not clip.speaker)
    yield from (_at(clip, "no_label", "no label") for clip in clips if not clip.label)


def _groups(sources: Sequence[Source]) -> Iterator[Group]:
    sorted_by: dict[str, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        sorted_by[source.clip.label or ""][source.clip.gender or "unknown"].append(source)
    for label, genders in sorted(sorted_by.items()):
        count = Count.of([source for own in genders.values() for source in own])
        yield Group(label or None, count, {g: Count.of(genders[g]) for g in sorted(genders)})
