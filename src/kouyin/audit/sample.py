"""A bounded sample of a corpus, in which labels count equally, and speakers within a label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TypeVar

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy, is_under
from kouyin.words import Notice, notice

Item = TypeVar("Item")
_CLIPS_A_SPEAKER = 500


@dataclass(frozen=True)
class Speaker:
    """One person's clips under one label. A clip that names nobody stands in for a speaker."""

    label: str
    person: str | None
    clips: list[Clip]


@dataclass(frozen=True)
class Contrast:
    """A label against its siblings."""

    label: str
    others: str | Notice
    """How a sentence names the siblings."""
    rows: Array
    """The speakers who take part."""
    inside: Array
    """Which of those have the label."""

    def among(self, known: Array) -> "Contrast":
        """Only the speakers for whom `known` is true."""
        kept = known[self.rows]
        return Contrast(self.label, self.others, self.rows[kept], self.inside[kept])

    @property
    def sizes(self) -> tuple[int, int]:
        return int(self.inside.sum()), int((~self.inside).sum())


def in_turn(groups: Iterable[Iterable[Item]], count: int) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    dealt = chain.from_iterable(zip_longest(*groups))
    return list(islice((item for item in dealt if item is not None), count))


def group_speakers(clips: Iterable[Clip]) -> list[Speaker]:
    speakers: dict[object, Speaker] = {}
    for index, clip in enumerate(clips):
        new = Speaker(clip.label or "", clip.person, [])
        speakers.setdefault((new.label, new.person or index), new).clips.append(clip)
    return list(speakers.values())


def draw(speakers: Sequence[Speaker], count: int, rng: np.random.Generator) -> list[Speaker]:
    """Up to `count` speakers, each with some of their clips in random order."""
    by_label = defaultdict(list)
    for index in rng.permutation(len(speakers)):
        by_label[speakers[index].label].append(speakers[index])
    drawn = []
    for speaker in in_turn(by_label.values(), count):
        order = rng.permutation(len(speaker.clips))[:_CLIPS_A_SPEAKER]
        drawn.append(Speaker(speaker.label, speaker.person, [speaker.clips[i] for i in order]))
    return drawn


def contrasts(labels: Sequence[str], people: Array) -> Iterator[Contrast]:
    """A speaker labelled only `south` takes no part in the contrasts within `south`."""
    for parent, family in Hierarchy(labels).families.items():
        among = [i for i, own in enumerate(labels) if own != parent and is_under(own, parent)]
        rest = notice("audit_rest_of", parent=parent) if parent else notice("audit_other_labels")
        for label in family if len(family) > 2 else family[:-1]:
            # A person counts once on each side, however many labels they have there.
            rows = {(people[i], is_under(labels[i], label)): i for i in among[::-1]}
            others = family[1] if len(family) == 2 else rest
            inside = np.array([side for _, side in rows])
            yield Contrast(label, others, np.array(list(rows.values())), inside)
