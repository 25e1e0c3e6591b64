"""What a corpus holds and what is wrong with it, as training would find it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip, Layout
from kouyin.errors import AudioError, CorpusError
from kouyin.training.dataset import Dataset, check_labels, distinct_labels
from kouyin.training.extraction import CachedClip, extract_clip
from kouyin.training.feature_cache import FeatureCache
from kouyin.training.options import Corpora, DataOptions
from kouyin.words import PYTHON, Notice, Wording, notice
from kouyin.workers import Progress, limit_workers, local_workers, quiet

Kind = Literal["unusable", "damaged", "duplicate", "labels", "note", "no_speaker", "no_label"]


@dataclass(frozen=True)
class Count:
    speakers: int
    clips: int
    speech_minutes: float

    @classmethod
    def of(cls, cached: Sequence[CachedClip]) -> "Count":
        speakers = {(c.clip.corpus, c.clip.speaker_key) for c in cached if c.clip.speaker}
        return cls(len(speakers), len(cached), round(sum(c.seconds for c in cached) / 60, 2))


@dataclass(frozen=True)
class Group:
    label: str | None
    count: Count
    by_gender: dict[str, Count]
    """Clips with no gender are under `unknown`."""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    cause: Notice
    path: str | None = None
    origin: str | None = None
    """The row that lists the clip."""

    @property
    def reason(self) -> str:
        return str(self.cause)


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

    def to_dict(self, wording: Wording = PYTHON) -> dict[str, Any]:
        problems = [
            {"kind": p.kind, "reason": p.cause.worded(wording), "path": p.path, "origin": p.origin}
            for p in self.problems
        ]
        return asdict(replace(self, problems=[])) | {"problems": problems}


def census(
    corpora: Corpora,
    *,
    label: str | None = None,
    layout: Layout | None = None,
    listening: Listening = Listening(),
    clips_per_speaker: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = quiet,
) -> Census:
    """Count a corpus and list its problems. It listens to every clip, and stores nothing.

    Parameters
    ----------
    corpora, label, layout, listening, clips_per_speaker, seed, workers, progress
        As in `train`.

    Examples
    --------
    >>> kouyin.census("corpus/").problems
    []
    """
    clips = DataOptions(label, layout, listening, clips_per_speaker, seed=seed).clips(corpora)
    heard = []
    with limit_workers(workers), local_workers(workers) as pool:
        for cached in pool.map(partial(_listen, listening, FeatureCache()), clips):
            heard.append(cached)
            progress("Listening", len(heard), len(clips))
    dataset = Dataset([cached for cached in heard if not cached.problem])
    problems = [_at(cached.clip, "unusable", cached.problem) for cached in heard if cached.problem]
    damaged = (cached.clip for cached in dataset.cached if cached.speech.damaged)
    problems += [_at(clip, "damaged", notice("partly_damaged")) for clip in damaged]
    for copy in dataset.skipped:
        kind: Kind = "duplicate" if copy.cause.reason == "same_audio" else "unusable"
        problems.append(Problem(kind, copy.cause, copy.path, copy.origin))
    problems += _gaps(dataset)
    return Census(len(clips), Count.of(dataset.cached), list(_groups(dataset.cached)), problems)


def _listen(listening: Listening, cache: FeatureCache, clip: Clip) -> CachedClip:
    try:
        speech, _ = extract_clip((clip.path, clip.narrow(listening), []))
    except AudioError as error:
        return CachedClip(clip, listening, cache, error=error.notice)
    return CachedClip(clip, listening, cache, speech=speech)


def _at(clip: Clip, kind: Kind, cause: Notice) -> Problem:
    return Problem(kind, cause, clip.path, clip.origin)


def _gaps(dataset: Dataset) -> Iterator[Problem]:
    clips, notices = distinct_labels(dataset.clips)
    try:
        check_labels(clips)
    except CorpusError as error:
        yield Problem("labels", error.notice)
    yield from (Problem("note", each) for each in [*notices, *dataset.notices])
    yield from (_at(clip, "no_speaker", notice("no_speaker")) for clip in clips if not clip.speaker)
    yield from (_at(clip, "no_label", notice("no_label")) for clip in clips if not clip.label)


def _groups(sources: Sequence[CachedClip]) -> Iterator[Group]:
    sorted_by: dict[str, dict[str, list[CachedClip]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        sorted_by[source.clip.label or ""][source.clip.gender or "unknown"].append(source)
    for label, genders in sorted(sorted_by.items()):
        count = Count.of([source for own in genders.values() for source in own])
        yield Group(label or None, count, {g: Count.of(genders[g]) for g in sorted(genders)})
