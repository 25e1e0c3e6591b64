"""Filling a template, in either language, into one self-contained file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rich.cells import cell_len

from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.words import COMMAND_LINE, Notice, catalogue, notice


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def chance(probability: float) -> str:
    """A model is never quite sure."""
    return percent(min(probability, 0.99))


def points(difference: float, digits: int = 0) -> str:
    """Between two percentages."""
    return f"{100 * difference:+z.{digits}f}".replace("-", "−")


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


class Words:
    """The catalogue in one language."""

    def __init__(self, language: str) -> None:
        if language not in ("en", "zh"):
            raise UsageError(f"the language must be zh or en, not {language!r}")
        self.wording = replace(COMMAND_LINE, language=language)

    def say(self, code: str, /, **facts: Any) -> str:
        return notice(code, **facts).worded(self.wording)

    def sentence(self, told: Notice) -> str:
        """A result's messages follow a file's name, so they have no capital and no full stop."""
        if isinstance(label := told.facts.get("label"), Notice):
            told = replace(told, facts={**told.facts, "label": self.accent(str(label))})
        if (text := told.worded(self.wording)).endswith((".", "。")):
            return text
        return text[:1].upper() + text[1:] + self.say("page_full_stop")

    def accent(self, label: str, *, short: bool = False) -> str:
        """Only the built-in model's labels have names. `short` leaves out the label's parents."""
        if f"accent_{label}" in catalogue():
            return self.say(f"accent_{label}")
        return label.rpartition("/")[2] if short else label


@cache
def templates(language: str) -> Environment:
    words, here = Words(language), Path(__file__).parent
    found = Environment(
        loader=FileSystemLoader([here / "templates", here.parent]),  # look.css is the package's
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters |= {f.__name__: f for f in (percent, chance, points, minutes, cell_len)}
    found.filters |= {"sentence": words.sentence, "accent": words.accent}
    found.globals |= {"Axis": Axis, "zip": zip, "say": words.say, "notice": notice}
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return found


def write_page(path: StrPath, template: str, language: str, **values: Any) -> None:
    page = templates(language).get_template(template).stream(values)
    with Path(path).open("wb") as file:
        page.dump(file, "utf-8", "backslashreplace")  # a file's name need not be valid Unicode
