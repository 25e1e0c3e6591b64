"""Results as the bytes of a JSON Lines or CSV file."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from kouyin.errors import UsageError
from kouyin.files import csv_line
from kouyin.result import Result

_COLUMNS = [field.name for field in fields(Result) if field.name != "probabilities"]


@dataclass(frozen=True)
class Format:
    encode: Callable[[Result], bytes]
    header: bytes
    opening: bytes
    """How every such file begins."""
    line_end: bytes


def format_of(path: Path, labels: Sequence[str]) -> Format:
    def as_json(result: Result) -> bytes:
        return f"{result.to_json()}\n".encode()

    def as_csv(result: Result) -> bytes:
        cells = [getattr(result, column) for column in _COLUMNS]
        return csv_line([*cells, *map(result.probabilities.get, labels)])

    if path.suffix.lower() == ".jsonl":
        return Format(as_json, b"", b'{"path": ', b"\n")
    if path.suffix.lower() == ".csv":
        # Without the mark, Excel reads Chinese in the system's code page.
        header = codecs.BOM_UTF8 + csv_line([*_COLUMNS, *(f"probabilities.{x}" for x in labels)])
        return Format(as_csv, header, header, b"\r\n")
    raise UsageError(f"the name {path} must end in .jsonl or .csv")
