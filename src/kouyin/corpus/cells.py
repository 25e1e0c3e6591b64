"""Rows of text, as every importer gives them and as people type them -> clips."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kouyin.audio.formats import SUFFIXES
from kouyin.corpus.clip import Clip
from kouyin.errors import CorpusError
from kouyin.words import Notice, notice

MAX_LABEL_LEVELS = 16
SPLIT = re.compile(r"(train(ing)?|dev|val(id(ation)?)?|test(ing)?|eval)([-_]?(set|data))?", re.I)
# Spelled exactly, because Na and Nan are names, and nan is pinyin for south.
_EXACT_BLANKS = {"NA", "NaN", "\\N"}
_BLANKS = {"", *"-–—/?", "--", "n/a", "n.a.", "#n/a", "<na>", "null", "unknown", "未知", "不详"}
_NONE = {"none", "无", "無"}  # as a label, "no accent"; anywhere else, a blank
_BLANKS |= _NONE
_GENDERS = {
    **dict.fromkeys(["f", "woman", "female_feminine", "女", "女性"], "female"),
    **dict.fromkeys(["m", "man", "male_masculine", "男", "男性"], "male"),
}
_SIDES = {"left": 0, "l": 0, "a": 0, "左": 0, "right": 1, "r": 1, "b": 1, "右": 1}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:\.\d*)?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}( )\d{3}")
AMBIGUOUS_TIME = re.compile(r"[1-9]\d{0,2},\d{3}")


class LabelError(CorpusError):
    """The clips can be listed, but their labels cannot be read."""


class Row(NamedTuple):
    origin: str
    fields: dict[str, str]
    """Text by role. The path starts from the current directory."""
    problem: Notice | None = None


def to_clip(row: Row, corpus: str, carried: Iterable[tuple[str, str | None]] = ()) -> Clip:
    """A field that cannot be read becomes the clip's problem."""
    origin, fields, problem = row
    path, label = fields["path"], to_label(fields.get("label", ""))
    if label and label.count("/") >= MAX_LABEL_LEVELS:
        raise LabelError(notice("label_too_deep", where=origin, limit=MAX_LABEL_LEVELS))
    start = end = channel = None
    try:
        channel = _channel(fields["channel"]) if "channel" in fields else None
        if "start" in fields or "end" in fields:
            start, end = _span(fields)
    except CorpusError as error:
        problem = problem or error.notice
    if not path or "\0" in path:
        problem = problem or notice("row_without_path")
    gender = to_label(to_name(fields.get("gender", "")) or "")
    return Clip(
        path,
        id=fields.get("id") or None,
        speaker=to_name(fields.get("speaker", "")),
        label=label,
        gender=gender and _GENDERS.get(gender, gender),
        text=fields.get("text") or None,
        start=start,
        end=end,
        channel=channel,
        corpus=corpus,
        origin=origin,
        problem=problem,
        split=to_label(fields.get("split", "")),
        input=tuple(carried),
    )


def trim(cell: str) -> str:
    """Drop the spaces around a cell, the invisible ones too."""
    return cell.strip().strip("\0\ufeff\u200b\u200e\u200f\u202a\u202c").strip()


def _is_blank(cell: str) -> bool:
    return cell in _EXACT_BLANKS or cell.lower() in _BLANKS


@lru_cache(4096)
def to_name(cell: str) -> str | None:
    name = " ".join(unicodedata.normalize("NFC", trim(cell)).split())
    return None if _is_blank(name) or re.fullmatch(r"#[A-Z/0]+[!?]", name) else name  # as #REF!


@lru_cache(4096)
def to_label(cell: str) -> str | None:
    """One spelling for `South / Min`, `south/min.` and `ｓｏｕｔｈ／ｍｉｎ`."""
    levels = unicodedata.normalize("NFKC", trim(cell)).rstrip(".。").split("/")
    label = "/".join(filter(None, (" ".join(level.split()) for level in levels)))
    return label.lower() if label.lower() in _NONE or (to_name(cell) and to_name(label)) else None


def is_audio(name: str) -> bool:
    return (dot := name.rfind(".")) > 0 and name[dot:].lower() in SUFFIXES


def prefix(folder: Path) -> str:
    """What to put before a path that is relative to `folder`."""
    return "" if folder == Path() else f"{folder.as_posix().rstrip('/')}/"


def locate(base: str, cell: str) -> str:
    """A path from a corpus file, as seen from the current directory. `base` is a `prefix`."""
    path = "" if _is_blank(cell) else cell.replace("\\", "/").removeprefix("./")
    if path.startswith("~/"):
        return prefix(Path.home()) + path[2:]
    return path if not path or path[0] == "/" or path[1:3] == ":/" else base + path


def _span(fields: dict[str, str]) -> tuple[float | None, float | None]:
    start, end = _seconds(fields.get("start", "")), _seconds(fields.get("end", ""))
    if start is not None and "end" not in fields:
        duration = _seconds(fields.get("duration", ""))
        end = start + duration if duration else None
    if end == -1:  # Kaldi's "to the end of the file"
        end = None
    if start is not None and start < 0:
        raise CorpusError(notice("row_negative_start", start=start))
    if end is not None and end <= (start or 0):
        raise CorpusError(notice("row_empty_span", start=start or 0, end=end))
    return start, end


def _seconds(cell: str) -> float | None:
    """Read `90.5`, `90,5`, `1:30.5` or `90500 ms`."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    per_second = 1000 if text.endswith("ms") else 1
    if _is_blank(text := text.removesuffix("ms").removesuffix("s").strip()):
        return None
    if AMBIGUOUS_TIME.fullmatch(text):
        small, large = text.replace(",", "."), text.replace(",", "")
        raise CorpusError(notice("row_ambiguous_time", cell=text, small=small, large=large))
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    text = text.replace(",", ".")
    clock = _CLOCK.fullmatch(text)
    try:
        hours, minutes, seconds = map(float, clock.groups("0") if clock else ("0", "0", text))
        seconds += 3600 * hours + 60 * minutes
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise CorpusError(notice("row_bad_time", cell=cell))
    return seconds / per_second if seconds > 0 else seconds


def _channel(cell: str) -> int | None:
    if number := re.fullmatch(r"(\d{1,3})(?:[.,]0*)?", cell):
        return int(number[1])
    if cell.lower() in _SIDES or _is_blank(cell):
        return _SIDES.get(cell.lower())
    raise CorpusError(notice("row_bad_channel", cell=cell))
