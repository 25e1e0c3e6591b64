"""Filling a template into one self-contained file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from kouyin.files import StrPath
from kouyin.result import Result

# The first few stay apart for colour-blind readers.
_COLOURS = ("#2a6fbb", "#e07b1a", "#1a9e82", "#b8488f", "#7a5230", "#63b4e4", "#d6b500", "#4b3a9b")


def colours(names: Iterable[str]) -> dict[str, str]:
    """Past the palette, hues step by the golden angle, so that neighbours differ."""
    return {
        name: _COLOURS[i] if i < len(_COLOURS) else f"hsl({i * 137.5 % 360} 62% {36 + i % 3 * 14}%)"
        for i, name in enumerate(names)
    }


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def chance(probability: float) -> str:
    """A model is never quite sure."""
    return percent(min(probability, 0.99))


def minutes(seconds: float) -> str:
    whole, tenths = divmod(round(seconds * 10), 600)
    return f"{whole}:{tenths / 10:04.1f}"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Iterable[float] = ()
    style: str = "{:.0%}"

    def at(self, value: float, first: float, last: float) -> float:
        """Where a value falls when the axis is drawn from `first` to `last`."""
        share = (value - self.low) / (self.high - self.low or 1)
        return round(first + share * (last - first), 2)


_TEMPLATES = Environment(
    loader=PackageLoader("kouyin.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": percent, "chance": chance, "minutes": minutes}
_TEMPLATES.globals |= {"Axis": Axis, "zip": zip}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def write_page(path: StrPath, template: str, **values: Any) -> None:
    with Path(path).open("wb") as file:
        # A file's name need not be valid Unicode.
        _TEMPLATES.get_template(template).stream(values).dump(file, "utf-8", "backslashreplace")


def outcome(result: Result) -> str:
    if result.confidence is None:
        return result.status.replace("_", " ")
    return f"{result.accent} {chance(result.confidence)}"


def odds(result: Result, most: int | None = None) -> str:
    ranked = list(result.probabilities.items())[:most]
    return ", ".join(f"{label} {chance(p)}" for label, p in ranked)
