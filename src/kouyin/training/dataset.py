"""A corpus made ready to learn from: bad clips and duplicates set aside, features in the cache."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.corpus.speakers import people
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker, without_only_children
from kouyin.errors import CorpusError
from kouyin.methods.contract import Examples, Method
from kouyin.training.extraction import CachedClip
from kouyin.words import Notice, notice

MAX_BAD_SHARE = 0.2
MAX_LABELS = 200
_ENOUGH_SPEAKERS = 5  # for a label to be learnt without the corpora that have no other


@dataclass(frozen=True)
class Skipped:
    path: str
    origin: str
    cause: Notice

    @property
    def reason(self) -> str:
        return str(self.cause)

    @property
    def notice(self) -> Notice:
        place = f"{self.path} ({self.origin})" if self.origin else self.path
        return notice("at", place=place, cause=self.cause)

    def __str__(self) -> str:
        return str(self.notice)


def distinct_labels(clips: Sequence[Clip]) -> tuple[list[Clip], list[Notice]]:
    """The clips, with labels no finer than they can teach."""
    cut = without_only_children({clip.label for clip in clips if clip.label})
    cut = {old: new for old, new in sorted(cut.items()) if old != new}
    notices = [notice("only_child", label=old, parent=new) for old, new in cut.items()]
    return [replace(c, label=cut[c.label]) if c.label in cut else c for c in clips], notices


def check_labels(clips: Sequence[Clip], different_speakers: bool = False) -> None:
    """Refuse labels that cannot be learnt. A clip without a speaker counts as its own."""
    speakers = defaultdict(set)
    keys, _ = people(clips, [""] * len(clips), different_speakers=different_speakers)
    for index, (clip, key) in enumerate(zip(clips, keys, strict=True)):
        if clip.label:
            speakers[clip.label].add(key or index)
    leaves = Hierarchy(speakers).leaves
    if not 2 <= len(leaves) <= MAX_LABELS:
        found = ", ".join(leaves[:5]) + (", ..." if leaves[5:] else "") or "none"
        raise CorpusError(notice("label_count", most=MAX_LABELS, count=len(leaves), labels=found))
    if few := [f"{leaf} has 1" for leaf in leaves if len(speakers[leaf]) < 2]:
        raise CorpusError(notice("few_speakers", counts=", ".join(few)))


def screen(cached: Sequence[CachedClip]) -> tuple[list[CachedClip], list[Skipped]]:
    """Keep the usable clips, and one of each set of identical ones."""
    skipped, copies = [], defaultdict(list)
    for each in cached:
        if problem := each.problem:
            skipped.append(Skipped(each.clip.path, each.clip.origin, problem))
        else:
            copies[each.speech.fingerprint].append(each)
    if len(skipped) > MAX_BAD_SHARE * len(cached):
        counts = {"count": len(skipped), "total": len(cached)}
        raise CorpusError(notice("too_many_bad_clips", **counts, first=skipped[0].notice))
    kept = []
    for same in copies.values():
        same.sort(key=lambda each: (-len(each.clip.label or ""), not each.clip.speaker))
        labels = {each.clip.label for each in same if each.clip.label}
        if len(Hierarchy(labels).leaves) > 1:
            cause = notice("same_audio_other_label", labels=" and ".join(sorted(labels)))
        else:
            kept.append(same.pop(0))
            cause = notice("same_audio", path=kept[-1].clip.path)
        skipped += [Skipped(each.clip.path, each.clip.origin, cause) for each in same]
    return kept, skipped


class Dataset:
    """Usable clips, with a column for each thing that splits and weights depend on."""

    def __init__(self, cached: Sequence[CachedClip], different_speakers: bool = False) -> None:
        self.cached, self.skipped = screen(cached)
        self.clips = [each.clip for each in self.cached]
        self.labels = np.array([clip.label or "" for clip in self.clips])
        self.corpora = np.array([clip.corpus for clip in self.clips])
        self.genders = np.array([clip.gender or "" for clip in self.clips])
        self.named = np.array([bool(clip.speaker) for clip in self.clips], bool)
        self.labelled = self.labels != ""
        fingerprints = ["" if each.problem else each.speech.fingerprint for each in cached]
        keys, self.notices = people(
            [each.clip for each in cached], fingerprints, different_speakers=different_speakers
        )
        key_of = {id(each): key for each, key in zip(cached, keys, strict=True)}
        keys = [key_of[id(each)] for each in self.cached]
        names = [f"={key}" if key else str(row) for row, key in enumerate(keys)]
        self.speakers = np.unique(names, return_inverse=True)[1]
        """Whole numbers. A clip that names no speaker has one of its own."""

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.labels[self.labelled].tolist())

    def teaching(self, among: Array) -> tuple[Array, list[Notice]]:
        """Which of the clips `among` a mask may teach their label, and what was decided.

        No weighting can part a label from the sound of a corpus that has no other. So such a
        corpus teaches nothing, as long as the others have enough speakers of its labels.
        """
        tree, labelled = self.hierarchy, self.labelled & among
        broad = tree.place(self.labels.tolist(), tree.broadest)
        rows = {
            name: labelled & (self.corpora == name) for name in np.unique(self.corpora[labelled])
        }
        lone = {name: own for name, own in rows.items() if len(set(broad[own])) == 1}
        mixed = labelled & ~np.isin(self.corpora, list(lone))
        teaching, notices = labelled.copy(), []
        for name, own in lone.items():
            others = (self.speakers[mixed & self._under(label)] for label in set(self.labels[own]))
            spare = all(len(set(speakers)) >= _ENOUGH_SPEAKERS for speakers in others)
            teaching[own] = not spare
            reason = "one_label_unused" if spare else "one_label_used"
            notices.append(notice(reason, corpus=name, label=tree.broadest[broad[own][0]]))
        return teaching, notices

    def pooled_splits(self) -> Iterator[Notice]:
        splits = defaultdict(set)
        for clip in self.clips:
            if clip.split:
                splits[clip.corpus].add(clip.split)
        for corpus, own in splits.items():
            if len(own) > 1:
                yield notice("splits_pooled", corpus=corpus, splits=", ".join(sorted(own)))

    def examples(self, method: Method, chosen: Array, teaching: Array, seed: int) -> Examples:
        """Every segment of the chosen clips, and of their copies if the method wants those."""
        augmentation = method.augmentation(seed)
        rows = [
            (clip, seconds, self.cached[clip].features(method, segment, version), condition)
            for clip in np.flatnonzero(chosen)
            for segment, seconds in enumerate(self.cached[clip].speech.seconds)
            for condition, version in self.cached[clip].versions(augmentation).items()
        ]
        clips, seconds = np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
        labels, known = self.labels[clips], teaching[clips]
        weights = np.zeros(len(rows))
        speakers, corpora = self.speakers[clips], self.corpora[clips]
        # A speaker with four times the clips tells about twice as much.
        damped = share_by_speaker(speakers[known], labels[known], np.ones(known.sum()), 0.5)
        weights[known] = self.hierarchy.balance(labels[known], corpora[known], damped)
        names, index = np.unique(labels, return_inverse=True)
        return Examples(
            features=[row[2] for row in rows],
            labels=self.hierarchy.leaves,
            targets=self.hierarchy.cover(names.tolist())[index] & known[:, None],
            weights=weights,
            speakers=speakers,
            genders=self.genders[clips],
            seconds=seconds,
            conditions=np.array([row[3] for row in rows]),
        )

    def speakers_under(self, label: str) -> list[list[CachedClip]]:
        """The clips of each named speaker under a label, shuffled the same way every time."""
        own, clips = defaultdict(list), np.flatnonzero(self._under(label) & self.named)
        for clip in np.random.default_rng(0).permutation(clips):
            own[self.speakers[clip]].append(self.cached[clip])
        return list(own.values())

    def _under(self, label: str) -> Array:
        return self.hierarchy.place(self.labels.tolist(), [label]) == 0
