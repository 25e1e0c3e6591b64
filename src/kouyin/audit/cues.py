"""What could give a label away, and how speakers are compared on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.audit.channel import BAND_EDGES, Traits
from kouyin.corpus import Clip
from kouyin.words import notice

Values = Sequence[Sequence[Any]]
"""For each speaker, the value of each of their clips."""
Facts = dict[str, Any]
_MOST_CATEGORIES = 2000


@dataclass(frozen=True)
class Category:
    kind: str

    def similarity(self, values: Values) -> Array:
        """The chance that a clip of each of two speakers has the same value."""
        shares = _shares(values)[1]
        return shares @ shares.T

    def difference(self, values: Values, inside: Array) -> Facts | None:
        """The value whose share differs most between the sides."""
        names, shares = _shares(values)
        if not names:
            return None
        own, rest = shares[inside].mean(axis=0), shares[~inside].mean(axis=0)
        most = int(np.argmax(own - rest))
        # A corpus goes by its path when two have the same name, and findings hold no paths.
        name = notice("audit_same_one") if {"/", "\\"} & set(names[most]) else names[most]
        return {"own": own[most], "rest": rest[most], "value": name}


def _shares(values: Values) -> tuple[list[str], Array]:
    """The values that several speakers have, and their share of each speaker's clips."""
    counts = [Counter(own) for own in values]
    spread = Counter(value for own in counts for value in own).most_common(_MOST_CATEGORIES)
    columns = {value: column for column, (value, speakers) in enumerate(spread) if speakers > 1}
    shares = np.zeros((len(values), len(columns)))
    for row, own in enumerate(counts):
        for value in own.keys() & columns.keys():
            shares[row, columns[value]] = own[value] / len(values[row])
    return list(columns), shares


@dataclass(frozen=True)
class Quantity:
    kind: str
    least: float
    """A smaller gap between averages does not matter, and could come from the accent itself."""
    log2: bool = False
    """Whether values, and so `least`, are logarithms."""
    parts: Sequence[str] = ("",)
    """Where a value has several parts, what to call each."""

    def similarity(self, values: Values) -> Array:
        points = _means(values)
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        return np.exp(-np.square(distances / max(np.median(distances), self.least)))

    def difference(self, values: Values, inside: Array) -> Facts | None:
        """The average of each side, if the gap matters."""
        points = _means(values)
        sides = np.array([points[inside].mean(axis=0), points[~inside].mean(axis=0)])
        gaps = np.ptp(sides, axis=0)
        part = int(np.argmax(gaps))
        own, rest = np.exp2(sides[:, part]) if self.log2 else sides[:, part]
        facts = {"own": own, "rest": rest, "part": self.parts[part]}
        return facts if gaps[part] >= self.least else None


def _means(values: Values) -> Array:
    return np.array([np.mean(own, axis=0) for own in values]).reshape(len(values), -1)


def listed(clip: Clip) -> Traits:
    """What the corpus itself says. Punctuation does not make another prompt."""
    prompt = "".join(filter(str.isalnum, clip.text or "")).casefold()
    traits = {"gender": clip.gender, "corpus": clip.corpus, "text": prompt}
    return {kind: value for kind, value in traits.items() if value}


CUES: tuple[Category | Quantity, ...] = (
    Category("corpus"),
    Category("format"),
    Category("gender"),
    # Three semitones: accents move a speaker's median by less, and the sexes lie about nine apart.
    Quantity("pitch", 3 / 12, log2=True),
    Quantity("bandwidth", 500),
    Quantity("bit rate", 0.3, log2=True),
    Quantity("noise", 3),
    Quantity("noise spectrum", 3, parts=[f"{low}-{high}" for low, high in pairwise(BAND_EDGES)]),
    Quantity("level", 3),
    Quantity("length", 0.3, log2=True),
    Category("text"),
)
"""Of cues that tell a label equally well, the earlier is the likelier cause."""
