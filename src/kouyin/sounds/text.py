"""Text as people type it, to Mandarin syllables with their possible readings."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from kouyin.corpus import Layout
from kouyin.corpus.tables import lines
from kouyin.errors import UsageError
from kouyin.words import notice

MAX_CHARACTERS = 5_000
INITIALS = "b p m f d t n l g k h j q x zh ch sh r z c s y w yu ' ".split()  # noqa: SIM905
"""The last four are the ways in which a syllable without a consonant begins."""
FINALS = """a o e er ai ei ao ou an en ang eng ong i ia ie iao iou ian in iang ing iong
u ua uo uai uei uan uen uang v ve van vn ɿ ʅ""".split()  # noqa: SIM905
"""In full spelling, with v for ü. The last two are the vowels of zi and zhi."""

_HANZI = "〇㐀-鿿\U00020000-\U0003134f"
_PIECES = re.compile(
    rf"(?P<hanzi>[{_HANZI}]+)"
    r"|(?P<latin>(?:[A-Za-zÀ-ÖØ-öø-ɡ][\u0300-\u036f]*(?:(?<=[uU]):)?(?:[0-5](?!\d))?)+)"
    r"|(?P<number>\d+(?:,\d{3}(?!\d))*(?:[.．]\d+)?[%％]?)"
    r"|(?s:.)"
)
_TONE_MARKS = "\u0304\u0301\u030c\u0300"
_VOWEL = f"[aeiouv][{_TONE_MARKS}]?"
_PINYIN = re.compile(
    rf"((?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?(?:{_VOWEL}){{1,3}}(?:ng?(?![aeiouv]))?)"
    r"([0-5]?(?:r(?![aeiouv]))?[0-5]?)"
)
_SPOKEN_DIGITS = {"二": ("liang3",), "一": ("yao1",)}
# Readings that stand outside words, where the dictionary cannot count them.
_COLLOQUIAL = {
    "地": "de",
    "得": "de děi",
    "著": "zhe zháo",
    "这": "zhèi",
    "那": "nèi",
    "谁": "shéi",
}


@dataclass(frozen=True)
class Piece:
    """A syllable of the text, or what stands between syllables, such as punctuation."""

    text: str
    readings: tuple[str, ...] = ()
    """Pinyin with a tone number, 5 for the neutral tone, the likeliest first."""

    @property
    def pinyin(self) -> str:
        """The likeliest reading, with its tone mark. Empty if it is no syllable."""
        return with_tone_mark(self.readings[0]) if self.readings else ""

    @property
    def is_erhua(self) -> bool:
        """Whether it may be no syllable, but an r on the end of the one before."""
        return self.text in ("儿", "兒", "r", "R")


def passage() -> str:
    """A text of about a minute, with enough of both sides of every contrast."""
    return Path(__file__).with_name("passage.txt").read_text("utf-8")


def text_or_file(given: str, encoding: str | None = None) -> str:
    """The content of the file of that name, if there is one, or else the text itself."""
    if os.path.isfile(given):  # noqa: PTH113 - `Path` raises on a text too long for a name
        if Path(given).suffix.lower() in (".doc", ".docx", ".pdf", ".rtf", ".wps"):
            raise UsageError(notice("not_plain_text", path=given))
        read = lines(Path(given), Layout(text_encoding=encoding))
        return "\n".join(islice(read, MAX_CHARACTERS + 2))
    if re.fullmatch(r".*\.(txt|md|docx?)", given, re.IGNORECASE):
        raise UsageError(notice("at", place=given, cause=notice("no_such_file")))
    return given


def parse(text: str) -> list[Piece]:
    """Split a text into syllables and what lies between them. Digits are spelt out.

    >>> [piece.readings for piece in parse("銀行, ok")][:3]
    [('yin2',), ('hang2',), ()]
    """
    if len(text) > MAX_CHARACTERS:
        raise UsageError(notice("text_too_long", characters=MAX_CHARACTERS))
    text = "\n".join(unicodedata.normalize("NFC", text).strip("\ufeff").splitlines())
    # Among characters, a word such as Linda is pinyin only if it has a tone.
    toneless = not re.search(f"[{_HANZI}]", text)
    pieces: list[Piece] = []
    for match in _PIECES.finditer(text):
        if match["hanzi"]:
            pieces += _characters(match[0])
        elif match["number"]:
            spelt = _characters(_spell(match[0], year=text.startswith("年", match.end())))
            pieces += [Piece(p.text, p.readings + _SPOKEN_DIGITS.get(p.text, ())) for p in spelt]
        else:
            pieces += (match["latin"] and _pinyin(match[0], toneless)) or [Piece(match[0])]
    if not any(piece.readings for piece in pieces):
        raise UsageError(notice("no_text"))
    return pieces


@cache
def phones(reading: str) -> tuple[str, str]:
    """The initial and the final of a reading: `phones("shi2")` is `("sh", "ʅ")`."""
    from pypinyin.contrib.tone_convert import to_finals, to_initials

    initial, final = to_initials(reading[:-1]), to_finals(reading[:-1])
    if final == "i" and initial[:1] in ("z", "c", "s", "r"):
        final = "ɿ" if initial in ("z", "c", "s") else "ʅ"
    glide = {"i": "y", "u": "w", "v": "yu"}.get(final[:1], "'")
    return initial or glide, {"ueng": "eng"}.get(final, final)


def spelt_phones(reading: str) -> tuple[str, str]:
    """The initial, which may be empty, and the final, as the table of pinyin spells them."""
    initial, final = phones(reading)
    final = final.translate(str.maketrans("vɿʅ", "üii"))
    return "" if initial in INITIALS[-4:] else initial, final


@cache
def with_tone_mark(reading: str) -> str:
    """`"shi2"` as `"shí"`."""
    from pypinyin.contrib.tone_convert import to_tone

    return to_tone(reading.removesuffix("5"))


def _characters(run: str) -> Iterator[Piece]:
    from pypinyin import pinyin

    simplified = _simplifier().convert(run)  # the dictionary of words is in that script
    blanks: Any = lambda unknown: [[""]] * len(unknown)  # noqa: E731
    found = pinyin(simplified, heteronym=True, errors=blanks)
    for shown, character, (first, *others) in zip(run, simplified, found, strict=False):
        usual = [first, *(other for other in others if _uses()[character, other] > 1)]
        usual += _COLLOQUIAL.get(character, "").split()
        readings = dict.fromkeys(_numbered(reading) for reading in usual if reading)
        yield Piece(shown, tuple(r for r in readings if phones(r)[1] in FINALS))


@cache
def _numbered(reading: str) -> str:
    from pypinyin.contrib.tone_convert import to_tone3

    return to_tone3(reading, neutral_tone_with_five=True)


@cache
def _uses() -> Counter[tuple[str, str]]:
    """In how many words each character has each reading. One that no word uses is archaic."""
    from pypinyin.constants import PHRASES_DICT

    return Counter(
        (character, readings[0])
        for word, spelling in PHRASES_DICT.items()
        for character, readings in zip(word, spelling, strict=False)
    )


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def _spell(number: str, *, year: bool) -> str:
    from cn2an import an2cn

    whole, _, decimals = unicodedata.normalize("NFKC", number).rstrip("%").partition(".")

    def one_by_one(digits: str) -> str:
        return "".join("零一二三四五六七八九"[int(digit)] for digit in digits if digit != ",")

    is_code = whole.startswith("0") or len(whole) > (15 if "," in whole else 8)
    if is_code or (year and len(whole) == 4 and not decimals):
        spelt = one_by_one(whole)
    else:
        spelt = an2cn(int(whole.replace(",", "")))
    return "百分之" * (number[-1] in "%％") + spelt + "点" * bool(decimals) + one_by_one(decimals)


def _pinyin(word: str, toneless: bool) -> list[Piece]:
    """The syllables of a word in pinyin, or none if it is some other word."""
    letters = unicodedata.normalize("NFD", word.lower()).replace("\u0306", "\u030c")
    letters = re.sub("u[\u0308:]", "v", letters.replace("ɑ", "a").replace("ɡ", "g"))
    found = list(_PINYIN.finditer(letters))
    has_tone = re.search(f"[{_TONE_MARKS}0-5]", letters)
    if "".join(match[0] for match in found) != letters or not (has_tone or toneless):
        return []
    pieces = []
    for spelling, ending in (match.groups() for match in found):
        r, digit = "r" in ending, ending.strip("r0")[:1]
        marks = [str(tone) for tone, mark in enumerate(_TONE_MARKS, 1) if mark in spelling]
        base = re.sub(f"[{_TONE_MARKS}]", "", spelling)
        if base == "e" and r:
            base, r = "er", False
        reading = base + (marks[0] if marks else digit or "5")
        if phones(reading)[1] not in FINALS:
            return []
        pieces += [Piece(with_tone_mark(reading), (reading,))] + [Piece("r", ("er5",))] * r
    return pieces
