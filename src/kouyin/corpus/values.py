"""Cells as people type them -> labels, genders, times and channels."""

import math
import re
import unicodedata
from functools import lru_cache

# Spelled exactly, because Na and Nan are names, and nan is pinyin for south.
_EXACT_BLANKS = frozenset({"NA", "NaN", "\\N"})
_BLANKS = frozenset(
    {"", "-", "--", "–", "—", "/", "?", "n/a", "n.a.", "#n/a", "<na>", "none", "null", "unknown"}
    | {"未知", "不详", "无"}
)
_GENDERS = {
    **dict.fromkeys(["f", "woman", "female_feminine", "女", "女性"], "female"),
    **dict.fromkeys(["m", "man", "male_masculine", "男", "男性"], "male"),
}
_SIDES = {"left": 0, "l": 0, "a": 0, "左": 0, "right": 1, "r": 1, "b": 1, "右": 1}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:\.\d*)?)")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}( )\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


def trim(cell: str) -> str:
    """Drop the spaces around a cell, the invisible ones too."""
    return cell.strip().strip("\0\ufeff\u200b\u200e\u200f\u202a\u202c").strip()


def present(cell: str) -> str | None:
    """The cell, unless it is empty or stands for a missing value."""
    return None if cell in _EXACT_BLANKS or cell.lower() in _BLANKS else cell


@lru_cache(4096)
def to_name(cell: str) -> str | None:
    name = " ".join(unicodedata.normalize("NFC", trim(cell)).split())
    return None if _SPREADSHEET_ERROR.fullmatch(name) else present(name)


@lru_cache(4096)
def to_label(cell: str) -> str | None:
    """One spelling for `South / Min`, `south/min.` and `ｓｏｕｔｈ／ｍｉｎ`."""
    levels = unicodedata.normalize("NFKC", to_name(cell) or "").rstrip(".。").split("/")
    label = present("/".join(filter(None, map(str.strip, levels))))
    return label and label.lower()


def to_gender(cell: str) -> str | None:
    gender = to_label(cell)
    return gender and _GENDERS.get(gender, gender)


def to_seconds(cell: str, *, decimal_comma: bool = False) -> float | None:
    """Read `90.5`, `90,5` or `1:30.5`. Raises ValueError with a message for the user."""
    if not present(cell):
        return None
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").removesuffix("s").strip()
    if not decimal_comma and _AMBIGUOUS.fullmatch(text):
        either = f"{text.replace(',', '.')} or {text.replace(',', '')}"
        raise ValueError(f"the time {cell!r} is ambiguous: write {either}")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    text = text.replace(",", ".")
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(float, clock.groups("0"))
        seconds += 3600 * hours + 60 * minutes
    else:
        try:
            seconds = float(text)
        except ValueError:
            seconds = math.nan
    if not math.isfinite(seconds):
        raise ValueError(f"{cell!r} is not a time: write seconds (90.5) or a clock time (1:30.5)")
    return seconds


def to_channel(cell: str) -> int | None:
    """Raises ValueError with a message for the user."""
    if not present(cell):
        return None
    if number := re.fullmatch(r"(\d{1,3})(?:[.,]0*)?", cell):
        return int(number[1])
    if cell.lower() in _SIDES:
        return _SIDES[cell.lower()]
    raise ValueError(
        f"{cell!r} is not a channel: write 0, 1, left or right, "
        "or ignore the column with --column channel="
    )
