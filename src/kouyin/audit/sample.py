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

Item = TypeVar("Item")
_CLIPS_A_VOICE = 500


@dataclass(frozen=True)
class Voice:
    """One speaker's clips under one label. A clip that names no speaker is a voice of its own."""

    label: str
    speaker: str
    person: str
    clips: list[Clip]


@dataclass(frozen=True)
class Contrast:
    """A label against its siblings."""

    label: str
    others: str
    """How a sentence names the siblings."""
    rows: Array
    """The voices that take part."""
    inside: Array
    """Which of those have the label."""


def in_turn(groups: Iterable[Iterable[Item]], count: int) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    dealt = chain.from_iterable(zip_longest(*groups))
    return list(islice((item for item in dealt if item is not None), count))


def draw_voices(clips: Sequence[Clip], count: int, rng: np.random.Generator) -> list[Voice]:
    own = defaultdict(list)
    for index, clip in enumerate(clips):
        own[clip.label or "", clip.corpus, clip.speaker or f"/{index}"].append(clip)
    keys, by_label = list(own), defaultdict(list)
    for index in rng.permutation(len(keys)):  # by speaker: many clips must not raise the odds
        by_label[keys[index][0]].append(keys[index])
    voices = []
    for label, corpus, speaker in in_turn(by_label.values(), count):
        theirs = own[label, corpus, speaker]
        drawn = [theirs[index] for index in rng.permutation(len(theirs))[:_CLIPS_A_VOICE]]
        voices.append(Voice(label, speaker, theirs[0].person or speaker, drawn))
    return voices


def contrasts(voices: Sequence[Voice]) -> Iterator[Contrast]:
    """A voice labelled only `south` takes no part in the contrasts within `south`."""
    for parent, family in Hierarchy(voice.label for voice in voices).families.items():
        among = [i for i, v in enumerate(voices) if v.label != parent and is_under(v.label, parent)]
        for label in family if len(family) > 2 else family[:-1]:
            # A speaker counts once on each side, however many labels or corpora they have there.
            rows = {(voices[i].speaker, is_under(voices[i].label, label)): i for i in among[::-1]}
            rest = f"the rest of {parent}" if parent else "the other labels"
            others = family[1] if len(family) == 2 else rest
            inside = np.array([side for _, side in rows])
            yield Contrast(label, others, np.array(list(rows.values())), inside)
