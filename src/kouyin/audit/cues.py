"""What could give a label away: how speakers are compared on it, and how it is put in words."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.audit.channel import BAND_EDGES, Traits
from kouyin.corpus import Clip

Values = Sequence[Sequence[Any]]
"""For each voice, the value of each of its clips."""
_MOST_CATEGORIES = 2000


@dataclass(frozen=True)
class Category:
    kind: str
    name: str
    advice: str
    wording: str
    """Of the value whose share differs most. It holds `{}` if a finding may quote the value."""

    def alike(self, values: Values) -> Array:
        """The chance that a clip of each of two voices has the same value."""
        shares = _shares(values)[1]
        return shares @ shares.T

    def difference(self, values: Values, inside: Array) -> str | None:
        names, shares = _shares(values)
        if not names or "{}" not in self.wording:
            return self.wording if names else None
        own, rest = shares[inside].mean(axis=0), shares[~inside].mean(axis=0)
        most = int(np.argmax(own - rest))
        # A corpus goes by its path when two have the same name, and findings hold no paths.
        name = "the same one" if "/" in names[most] else names[most]
        return f"{own[most]:.0%} against {rest[most]:.0%} {self.wording.format(name)}"


def _shares(values: Values) -> tuple[list[str], Array]:
    """The values that several voices have, and their share of each voice's clips."""
    counts = [Counter(own) for own in values]
    spread = Counter(value for own in counts for value in own).most_common(_MOST_CATEGORIES)
    columns = {value: column for column, (value, voices) in enumerate(spread) if voices > 1}
    shares = np.zeros((len(values), len(columns)))
    for row, own in enumerate(counts):
        for value in own.keys() & columns.keys():
            shares[row, columns[value]] = own[value] / len(values[row])
    return list(columns), shares


@dataclass(frozen=True)
class Quantity:
    kind: str
    name: str
    advice: str
    least: float
    """A smaller gap between averages does not matter, and could come from the accent itself."""
    show: Callable[[float], str]
    parts: Sequence[str] = ("",)
    """Where a value has several parts, what to call each."""

    def alike(self, values: Values) -> Array:
        points = _means(values)
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        return np.exp(-np.square(distances / max(np.median(distances), self.least)))

    def difference(self, values: Values, inside: Array) -> str | None:
        points = _means(values)
        own, rest = points[inside].mean(axis=0), points[~inside].mean(axis=0)
        part = int(np.argmax(np.abs(own - rest)))
        if abs(own[part] - rest[part]) < self.least:
            return None
        return (
            f"on average {self.show(own[part])} against {self.show(rest[part])}{self.parts[part]}"
        )


def _means(values: Values) -> Array:
    return np.array([np.mean(own, axis=0) for own in values]).reshape(len(values), -1)


def listed(clip: Clip) -> Traits:
    """What the corpus itself says. Punctuation does not make another prompt."""
    prompt = "".join(filter(str.isalnum, clip.text or "")).casefold()
    traits = {"gender": clip.gender, "corpus": clip.corpus, "text": prompt}
    return {kind: value for kind, value in traits.items() if value}


Cue = Category | Quantity
_CHANNEL = "the recording channel alone, through its "
_SAME_ROOMS = (
    "Record each label in the same rooms and on the same devices, or test on a corpus that was."
)
CUES: tuple[Cue, ...] = (
    Category(
        "format",
        _CHANNEL + "file format",
        "Get each label in the same format: converting afterwards leaves a codec's traces.",
        "of clips are {}",
    ),
    Quantity(
        "bit rate",
        _CHANNEL + "bit rate",
        "Encode each label from its originals at the same bit rate.",
        0.3,
        lambda octaves: f"{2**octaves:.0f} kbit/s",
    ),
    Quantity(
        "bandwidth",
        _CHANNEL + "bandwidth",
        "Filter all recordings to the narrowest band among them.",
        500,
        lambda hz: f"{hz / 1000:.1f} kHz",
    ),
    Quantity(
        "level",
        _CHANNEL + "level",
        "Models ignore the level, but it points to different equipment: check how each label "
        "was recorded.",
        3,
        "{:.0f} dBFS".format,
    ),
    Quantity(
        "noise",
        _CHANNEL + "background noise",
        _SAME_ROOMS,
        3,
        "{:.0f} dB".format,
        [" below the speech"],
    ),
    Quantity(
        "noise spectrum",
        _CHANNEL + "background spectrum",
        _SAME_ROOMS,
        3,
        "{:+z.0f} dB".format,
        [f" from {low} to {high} Hz" for low, high in pairwise(BAND_EDGES)],
    ),
    Category(
        "gender",
        "gender alone",
        "Balance the genders within each label, and read the results by gender.",
        "of speakers are {}",
    ),
    Category(
        "corpus",
        "the corpus alone",
        "Take each label from each corpus, read the results by corpus, and try "
        "`evaluate --hold-out`.",
        "of speakers are in {}",
    ),
    Quantity(
        "length",
        "clip length alone",
        "Check that each label had the same task, or even the clips out with --max-speech.",
        0.3,
        lambda octaves: f"{2**octaves:.1f} s",
    ),
    Category(
        "text",
        "the prompt text alone",
        "Have each label read the same prompts, or test on prompts that training never had.",
        "speakers share prompts mostly within their label",
    ),
)
