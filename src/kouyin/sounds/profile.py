"""What a reading shows of its speaker's sounds, in the one shape that every interface gives."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.polynomial.polynomial import polyval

from kouyin.arrays import Array
from kouyin.result import OPTIONAL_FIELDS, html_table, to_json
from kouyin.sounds.contrasts import CONTRASTS, REGIONS, swapped
from kouyin.sounds.detectors import shipped
from kouyin.sounds.text import Piece, with_tone_mark
from kouyin.words import Notice, Wording

TONES = ("1", "2", "3", "4")


@dataclass(frozen=True)
class Contrast:
    """How far a speaker keeps two sounds apart."""

    kept: float
    """1 for a typical speaker who keeps them apart, and 0 for a full merger."""
    low: float
    high: float
    """With `low`, the 95% interval."""
    tokens: tuple[int, int]
    """How many syllables of each side were heard."""
    verdict: Literal["distinct", "reduced", "merged", "unclear"]
    regions: dict[str, float]
    """The share of each region's speakers who keep them apart less."""


@dataclass(frozen=True)
class Tone:
    """A speaker's usual way of saying one tone."""

    contour: tuple[float, ...]
    """a0 + a1 x + a2 x² + a3 x³ is in semitones above the speaker's median, for x from -1 to 1."""
    tokens: int

    def curve(self, points: int = 20) -> Array:
        """The contour for drawing: (points,) in semitones."""
        return polyval(np.linspace(-1, 1, points), self.contour)


@dataclass(frozen=True)
class Phone:
    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Syllable:
    """One syllable as it was said. Times are in seconds from the beginning of the file."""

    text: str
    pinyin: str
    """As in a dictionary, with a tone number. The neutral tone is 5."""
    start: float
    end: float
    leans: dict[str, float]
    """The contrasts on whose other side it was very likely said, with that probability."""
    index: int
    """Its place among the profile's `pieces`."""
    phones: tuple[Phone, ...]
    """The initial, if it has one, and the final."""
    tone: int
    """What is expected after tone sandhi."""
    heard_tone: int | None
    """Another tone, if it was very likely said with that one."""
    contour: tuple[float, ...] | None
    """The pitch of the final, as in `Tone`."""

    @property
    def marked(self) -> str:
        """The pinyin with a tone mark."""
        return with_tone_mark(self.pinyin)

    def sounded_like(self, contrast: str) -> str:
        """The pinyin on the other side of a contrast: sí for shí."""
        return with_tone_mark(swapped(self.pinyin, contrast))


@dataclass(frozen=True, kw_only=True, repr=False)
class SoundProfile:
    """Which sounds a speaker keeps apart, from `Model.sounds`.

    Attributes
    ----------
    path, id, speaker, channel, start, end, clips, speech_seconds, reason, message, notices
        As in `Result`.
    status
        `ok`, `no_speech`, `too_short` or `error`. A wrong text has the reason `text_mismatch`.
    contrasts, withheld
        For `zh-z` and the six others, `kept`, `low`, `high`, `tokens`, `verdict` and `regions`,
        or None; and a code for why each None is one.
    tones, pitch_hz
        The `contour` of tones "1" to "4", in semitones above the median pitch; and that pitch.
    syllables, pieces
        What was said, in order of time; and the whole text, with its punctuation.
    """

    path: str | None = None
    id: str | None = None
    speaker: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    clips: int | None = None
    status: Literal["ok", "no_speech", "too_short", "error"]
    reason: str | None = None
    message: str | None = None
    speech_seconds: float = 0.0
    contrasts: dict[str, Contrast | None] = field(default_factory=lambda: dict.fromkeys(CONTRASTS))
    withheld: dict[str, str] = field(default_factory=dict)
    tones: dict[str, Tone | None] = field(default_factory=lambda: dict.fromkeys(TONES))
    pitch_hz: float | None = None
    syllables: list[Syllable] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    notices: tuple[Notice, ...] = field(default=(), compare=False)

    def worded(self, wording: Wording) -> "SoundProfile":
        """With its message in one interface's words."""
        return replace(self, message="; ".join(n.worded(wording) for n in self.notices) or None)

    def to_dict(self) -> dict[str, Any]:
        """The fields that every interface gives, ready for JSON."""
        values = asdict(replace(self, pieces=[], notices=()))
        return {k: values[k] for k in _FIELDS if values[k] is not None or k not in OPTIONAL_FIELDS}

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return to_json(self.to_dict())

    def __repr__(self) -> str:
        shown = {"path": self.path, "speaker": self.speaker, "status": self.status}
        kept = {name: contrast.kept for name, contrast in self.contrasts.items() if contrast}
        given = (shown | {"reason": self.reason, "kept": kept}).items()
        return f"SoundProfile({', '.join(f'{name}={value!r}' for name, value in given if value)})"

    def _repr_html_(self) -> str:
        rows = [(k, c.kept, c.low, c.high, c.verdict) for k, c in self.contrasts.items() if c]
        return html_table(self.message or self.status, ("", "kept", "low", "high", ""), rows)


def regions() -> dict[str, dict[str, list[float]]]:
    """For each contrast and region, `kept` at the 10th, 25th, 50th, 75th and 90th percentiles."""
    chosen = shipped().regions[..., [2, 5, 10, 15, 18]].astype(float).round(2).tolist()
    return {k: dict(zip(REGIONS, v, strict=True)) for k, v in zip(CONTRASTS, chosen, strict=True)}


_FIELDS = [f.name for f in fields(SoundProfile) if f.name not in ("pieces", "notices")]
