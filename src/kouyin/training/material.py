"""A corpus made ready to learn from: bad clips and duplicates set aside, features in the cache."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker
from kouyin.errors import CorpusError
from kouyin.methods.contract import Examples, Method
from kouyin.training.extraction import Source

MAX_BAD_SHARE = 0.2
MAX_LABELS = 200


@dataclass(frozen=True)
class Skipped:
    path: str
    origin: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path}{f' ({self.origin})' if self.origin else ''}: {self.reason}"


def check_labels(clips: Sequence[Clip], least_speakers: int) -> None:
    """Refuse labels that cannot be learnt. A clip without a speaker counts as its own."""
    voices = defaultdict(set)
    for index, clip in enumerate(clips):
        if clip.label:
            voices[clip.label].add(clip.person or index)
    leaves = Hierarchy(voices).leaves
    if not 2 <= len(leaves) <= MAX_LABELS:
        found = ", ".join(leaves[:5]) + (", ..." if leaves[5:] else "") or "none"
        raise CorpusError(
            f"from 2 to {MAX_LABELS} labels are needed, and the corpus has {len(leaves)} "
            f"({found}). --label names the column that holds them."
        )
    if few := [
        f"{leaf} has {len(voices[leaf])}" for leaf in leaves if len(voices[leaf]) < least_speakers
    ]:
        raise CorpusError(
            f"each label needs at least {least_speakers} speakers, or the model learns a voice "
            f"instead of an accent: {', '.join(few)}. Add speakers, or use --drop or --merge."
        )


def screen(sources: Sequence[Source]) -> tuple[list[Source], list[Skipped]]:
    """Keep the usable clips, and one of each set of identical ones."""
    skipped, copies = [], defaultdict(list)
    for source in sources:
        if problem := source.problem:
            skipped.append(Skipped(source.clip.path, source.clip.origin, problem))
        else:
            copies[source.fingerprint].append(source)
    if len(skipped) > MAX_BAD_SHARE * len(sources):
        raise CorpusError(
            f"{len(skipped)} of {len(sources)} clips cannot be used; `kouyin inspect` lists them "
            f"all. The first is {skipped[0]}"
        )
    kept = []
    for same in copies.values():
        same.sort(key=lambda source: (-len(source.clip.label or ""), not source.clip.speaker))
        labels = {source.clip.label for source in same if source.clip.label}
        if len(Hierarchy(labels).leaves) > 1:
            reason = f"the same audio has the labels {' and '.join(sorted(labels))}"
        else:
            kept.append(same.pop(0))
            reason = f"the same audio as {kept[-1].clip.path}"
        skipped += [Skipped(source.clip.path, source.clip.origin, reason) for source in same]
    return kept, skipped


def _one_name_each(sources: Sequence[Source]) -> dict[str, str]:
    """Two ids that share a recording are one person. A jingle that many share joins nobody."""
    ids: dict[str, set[str]] = defaultdict(set)
    sharers = defaultdict(set)
    for source in sources:
        if (person := source.clip.person) and source.clip.speaker:
            ids[person].add(source.clip.speaker)
            if not source.problem:
                sharers[source.fingerprint].add(person)
    aliases = {person: {person} for person in ids}
    for people in sharers.values():
        if 1 < len(people) <= 3:
            joined = set().union(*(aliases[person] for person in people))
            aliases |= dict.fromkeys(joined, joined)
    return {person: min(min(ids[p]) for p in own) for person, own in aliases.items()}


class Material:
    """Usable clips, with a column for each thing that splits and weights depend on."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources, self.skipped = screen(sources)
        self.clips = [source.clip for source in self.sources]
        self.labels = np.array([clip.label or "" for clip in self.clips])
        self.corpora = np.array([clip.corpus for clip in self.clips])
        self.genders = np.array([clip.gender or "" for clip in self.clips])
        self.named = np.array([bool(clip.speaker) for clip in self.clips], bool)
        known_as = _one_name_each(sources)
        people = [
            f"={known_as[c.person]}" if c.person else str(i) for i, c in enumerate(self.clips)
        ]
        self.speakers = np.unique(people, return_inverse=True)[1]
        """Whole numbers. A clip that names no speaker has one of its own."""
        self.labelled = self.labels != ""

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.labels[self.labelled].tolist())

    def examples(self, method: Method, chosen: Array) -> Examples:
        """Every stretch of the chosen clips, and of their copies if the method wants those."""
        rows = [
            (clip, stretch, telephone, seconds)
            for clip in np.flatnonzero(chosen)
            for stretch, seconds in enumerate(self.sources[clip].stretches)
            for telephone in self.sources[clip].copies(method.telephone)
        ]
        clips, seconds = np.array([row[0] for row in rows]), np.array([row[3] for row in rows])
        labels, known = self.labels[clips], self.labelled[clips]
        weights = np.zeros(len(rows))
        speakers, corpora = self.speakers[clips], self.corpora[clips]
        # A speaker with four times the clips tells about twice as much.
        damped = share_by_speaker(speakers[known], labels[known], np.ones(known.sum()), 0.5)
        weights[known] = self.hierarchy.balance(labels[known], corpora[known], damped)
        names, index = np.unique(labels, return_inverse=True)
        return Examples(
            features=[self.sources[c].features(method, s, t) for c, s, t, _ in rows],
            labels=self.hierarchy.leaves,
            targets=self.hierarchy.cover(names.tolist())[index] & known[:, None],
            weights=weights,
            speakers=speakers,
            genders=self.genders[clips],
            seconds=seconds,
        )
