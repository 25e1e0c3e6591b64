"""One answer, in the one shape that every interface gives."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from html import escape
from typing import Any, Literal

from kouyin.words import PYTHON, Notice, Wording

Status = Literal["ok", "uncertain", "unfamiliar", "no_speech", "too_short", "error"]
OPTIONAL_FIELDS = ("id", "speaker", "channel", "start", "end", "clips", "voice", "spans")


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """What a model made of some speech.

    Attributes
    ----------
    path, id, speaker, channel, start, end
        What was heard, as far as the input says. Times are in seconds.
    clips
        In a result for a speaker, how many clips were tried.
    status
        `ok`, `uncertain`, `unfamiliar`, `no_speech`, `too_short` or `error`.
    accent, confidence
        The finest label that is likely enough, and its probability. None unless the status is `ok`.
    speech_seconds, unfamiliar_seconds
        How much speech was heard, and how much of that was left out of the vote.
    reason
        A stable code for why there is no answer, such as `low_confidence`.
    message
        The reason and any warnings, in words.
    voice, spans
        In a result for a voice: 1, 2, ... in order of first speaking, and its `[start, end]` turns.
    probabilities
        Of the finest labels, highest first. They sum to 1.
    input
        The text of the corpus's columns that `Layout.carry` names.
    notices
        What `message` says, as codes with their facts.
    """

    path: str | None = None
    id: str | None = None
    speaker: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    clips: int | None = None
    status: Status
    accent: str | None = None
    confidence: float | None = None
    speech_seconds: float = 0.0
    message: str | None = None
    reason: str | None = None
    unfamiliar_seconds: float = 0.0
    voice: int | None = None
    spans: list[list[float]] | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    input: dict[str, str | None] | None = None
    notices: tuple[Notice, ...] = field(default=(), compare=False)

    def because(self, cause: Notice) -> "Result":
        """The same result with no answer, for this reason alone."""
        why = replace(self, accent=None, confidence=None, reason=cause.code, notices=())
        return why.noting(cause)

    def noting(self, *notices: Notice) -> "Result":
        return replace(self, notices=self.notices + notices).worded(PYTHON) if notices else self

    def worded(self, wording: Wording) -> "Result":
        """With its message in another interface's words."""
        message = "; ".join(notice.worded(wording) for notice in self.notices)
        return replace(self, message=message or self.message)

    def to_dict(self) -> dict[str, Any]:
        """The fields that every interface gives, ready for JSON."""
        values = ((name, getattr(self, name)) for name in FIELDS if name != "input" or self.input)
        return {name: v for name, v in values if v is not None or name not in OPTIONAL_FIELDS}

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return to_json(self.to_dict())

    def __repr__(self) -> str:
        shown = {"path": self.path, "speaker": self.speaker, "voice": self.voice}
        shown |= {"status": self.status, "accent": self.accent, "reason": self.reason}
        parts = [f"{name}={value!r}" for name, value in shown.items() if value]
        parts += [f"confidence={self.confidence:.2f}"] if self.confidence else []
        return f"Result({', '.join(parts)}, speech_seconds={self.speech_seconds:g})"

    def _repr_html_(self) -> str:
        rows = [(label, f"{p:.0%}") for label, p in self.probabilities.items()]
        return html_table(f"{self!r} {self.message or ''}", ("label", "probability"), rows)


FIELDS = [field.name for field in fields(Result) if field.name != "notices"]


def html_table(caption: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """For a notebook."""
    lines = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in (header, *rows))
    return f"<p>{escape(caption)}</p><table><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def to_json(value: object) -> str:
    """One line, with Chinese left readable, and nothing in it that a terminal would act on."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
