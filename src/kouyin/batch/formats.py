"""Results as the bytes of a JSON Lines or CSV file, and back."""

import codecs
import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from kouyin.errors import UsageError
from kouyin.files import csv_line
from kouyin.result import FIELDS, Result
from kouyin.voices.rttm import to_rttm


class JsonLines:
    header = b""
    opening = b'{"path": '
    """How every such file begins."""
    line_end = b"\n"

    def encode(self, result: Result) -> bytes:
        return f"{result.to_json()}\n".encode()

    def read_row(self, file: BinaryIO) -> bytes:
        return file.readline()

    def decode(self, row: bytes, header: bytes) -> dict[str, Any]:
        """The fields of a row of a file with that header. Raises `ValueError` if it is no row."""
        if not row.startswith(self.opening):
            raise ValueError("not a result")
        return json.loads(row)

    def upgrade(self, row: bytes, header: bytes) -> bytes:
        """A row that stood under that header, as it must stand under today's."""
        return row


class Csv:
    # Without the mark, Excel reads Chinese in the system's code page.
    opening = codecs.BOM_UTF8 + b"path,"
    line_end = b"\r\n"

    def __init__(self, labels: Sequence[str], carried: Sequence[str] = ()) -> None:
        self._labels, self._carried = labels, carried
        self._fields = [name for name in FIELDS if name not in ("probabilities", "input")]
        self._columns = [*self._fields, *(f"probabilities.{label}" for label in labels)]
        self._columns += [f"input.{name}" for name in carried]
        self.header = codecs.BOM_UTF8 + csv_line(self._columns)
        csv.field_size_limit(2**31 - 1)  # whatever was written must be read again

    def encode(self, result: Result) -> bytes:
        cells = [getattr(result, name) for name in self._fields]
        cells += map(result.probabilities.get, self._labels)
        return csv_line([*cells, *map((result.input or {}).get, self._carried)])

    def read_row(self, file: BinaryIO) -> bytes:
        lines, quotes = [], 0
        for line in file:
            lines.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0:  # otherwise the line break is within a cell
                break
        return b"".join(lines)

    def decode(self, row: bytes, header: bytes) -> dict[str, Any]:
        cells = self._cells(row, header).items()
        # Undoes the quote that keeps a cell from running as a formula.
        return {k: re.sub(r"^'(?=[-=+@\t\r])", "", v) for k, v in cells if v}

    def upgrade(self, row: bytes, header: bytes) -> bytes:
        if header == self.header:
            return row
        line = io.StringIO()
        csv.writer(line).writerow(map(self._cells(row, header).get, self._columns))
        return line.getvalue().encode()

    @staticmethod
    def _cells(row: bytes, header: bytes) -> dict[str, str]:
        names, cells = csv.reader(io.StringIO((header + row).decode("utf-8-sig"), newline=""))
        return dict(zip(names, cells, strict=True))


class Rttm(JsonLines):
    """Only who speaks when. A row is all the turns of a voice."""

    opening = b""

    def encode(self, result: Result) -> bytes:
        return to_rttm(result).encode(errors="backslashreplace")

    def decode(self, row: bytes, header: bytes) -> dict[str, Any]:
        return {}  # a recording's name is not its path


Format = JsonLines | Csv


def format_of(path: Path, labels: Sequence[str], carried: Sequence[str] = ()) -> Format:
    formats: dict[str, Format] = {".jsonl": JsonLines(), ".csv": Csv(labels, carried)}
    if not (form := (formats | {".rttm": Rttm()}).get(path.suffix.lower())):
        raise UsageError(f"the name {path} must end in .jsonl, .csv, .parquet or .rttm")
    return form
