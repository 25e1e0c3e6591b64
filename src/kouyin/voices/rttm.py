"""Turns in NIST's RTTM format, which diarisers read and write."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kouyin.errors import CorpusError, UsageError
from kouyin.files import StrPath
from kouyin.result import Result
from kouyin.words import notice

Turns = Mapping[str, Sequence[tuple[float, float, str]]]
"""For each recording's name, or for "" if they are of any: each turn's start, end and speaker."""


def recording_name(path: str | None) -> str:
    """As RTTM has it: with no folder, suffix or space."""
    return re.sub(r"\s", "_", Path(path or "audio").stem)


def read_turns(path: StrPath, *, of_one: bool) -> Turns:
    from kouyin.corpus import Layout
    from kouyin.corpus.tables import lines

    try:
        return parse_turns(lines(Path(path), Layout()), os.fspath(path), of_one=of_one)
    except (OSError, CorpusError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(notice("turns_unreadable", path=os.fspath(path), cause=cause)) from error


def parse_turns(lines: Iterable[str], name: str, *, of_one: bool) -> Turns:
    """If they are `of_one` recording and name only one, what they call it does not matter."""
    turns = defaultdict(list)
    for number, fields in enumerate(map(str.split, lines), 1):
        if fields[:1] != ["SPEAKER"]:
            continue
        try:
            start, duration = map(float, fields[3:5])
            if not (0 <= start < 1e7 and 0 <= duration < 1e7):
                raise ValueError(fields)
            turns[fields[1]].append((start, start + duration, fields[7]))
        except (ValueError, IndexError):
            raise UsageError(notice("bad_turn", path=name, line=number)) from None
    if not turns:
        raise UsageError(notice("bad_turn", path=name, line=1))
    return {"": turns.popitem()[1]} if of_one and len(turns) == 1 else dict(turns)


def to_rttm(result: Result) -> str:
    """A line for each turn of a voice, or a comment for a recording with none."""
    name, speaker = recording_name(result.path), f"voice{result.voice}"
    line = "SPEAKER {} {} {:.2f} {:.2f} <NA> <NA> {} <NA> <NA>\n".format
    channel, spans = (result.channel or 0) + 1, result.spans or ()
    turns = (line(name, channel, start, end - start, speaker) for start, end in spans)
    return "".join(turns) or f";; {name} {result.reason}\n"
