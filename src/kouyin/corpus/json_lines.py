"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from kouyin.corpus.columns import key
from kouyin.corpus.source import Source
from kouyin.corpus.table import NoTableError, Row, Table, is_comment
from kouyin.errors import CorpusError

MAX_KEYS = 1000
# Numbers stay as they were written, since they may be ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_key = lru_cache(MAX_KEYS)(key)


def open_json_lines(source: Source, file: Path) -> Table:
    # Writers leave out keys that have no value, so any line may bring a new column.
    names: dict[str, None] = {}
    for _, record in _records(source, file):
        names.update(dict.fromkeys(record or ()))
        if len(names) > MAX_KEYS:
            raise CorpusError(f"{file} is over the limit of {MAX_KEYS} different keys.")
    if not names:
        raise NoTableError(f"{file} has no line that is a whole JSON object. Write one a line.")
    header = {_key(name): name for name in names}

    def rows() -> Iterator[Row]:
        for number, record in _records(source, file):
            if record is None:
                yield number, "the line is not a JSON object"
            else:
                cells = {_key(name): value for name, value in record.items()}
                yield number, [_cell(cells.get(name)) for name in header]

    return Table(list(header.values()), rows())


def _records(source: Source, file: Path) -> Iterator[tuple[int, dict[str, Any] | None]]:
    for number, line in enumerate(source.lines(file), 1):
        text = line.strip().strip("[],")  # an array with one object a line will do
        if text and not is_comment(text):
            try:
                record = _DECODER.decode(text)
            except (ValueError, RecursionError):
                record = None
            yield number, record if isinstance(record, dict) else None


def _cell(value: object) -> str:
    if isinstance(value, dict):  # Hugging Face's {"audio": {"path": ...}}
        value = value.get("path")
    elif isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    return "" if value is None else str(value)
