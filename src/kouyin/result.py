"""One answer, in the one shape that every interface gives."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal["ok", "uncertain", "unfamiliar", "no_speech", "too_short", "error"]
OPTIONAL_FIELDS = ("id", "speaker", "channel", "start", "end", "clips")


@dataclass(frozen=True, kw_only=True)
class Result:
    path: str | None = None
    id: str | None = None
    speaker: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    clips: int | None = None
    """In a verdict for a speaker, how many clips were heard."""
    status: Status
    accent: str | None = None
    """The finest label that is likely enough. Set only when the status is `ok`."""
    confidence: float | None = None
    """The probability of `accent`."""
    speech_seconds: float = 0.0
    message: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of the finest labels, highest first. They sum to 1."""

    def to_dict(self) -> dict[str, Any]:
        return {k: v for k, v in asdict(self).items() if v is not None or k not in OPTIONAL_FIELDS}

    def to_json(self) -> str:
        return to_json(self.to_dict())


def to_json(value: object) -> str:
    """One line, with Chinese left readable, and nothing in it that a terminal would act on."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
