"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from kouyin.corpus.source import Source
from kouyin.corpus.table import NoTableError, Table, below_header
from kouyin.errors import CorpusError, KouyinError

MAX_UNPACKED_BYTES = 1 << 30
_MAX_ROWS = 1 << 20  # Excel's own limit
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def open_xlsx(source: Source, file: Path) -> Table:
    import openpyxl  # slow to import

    with _reading(file):
        with zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CorpusError(
                    f"{file} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GiB. "
                    "Save it as CSV."
                )
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)

    tables, refusals = {}, []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            try:
                tables[sheet.title] = below_header(_rows(sheet, file), source.layout, file)
            except NoTableError as refusal:
                refusals.append(refusal)
    if len(tables) == 1:
        (table,) = tables.values()
        return Table(table.header, _then_close(table, book))
    book.close()
    if not tables:
        raise refusals[0] if refusals else NoTableError(f"{file} has no visible sheet.")
    raise CorpusError(
        f"{file} lists recordings on several sheets: {', '.join(tables)}. "
        "Hide all but one, or save each as a file of its own."
    )


def _then_close(table: Table, book: Any) -> Iterator[Any]:
    try:
        yield from table.rows
    finally:
        book.close()


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            yield
    except KouyinError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise CorpusError(
            f"{file} is damaged, has a password or is not an xlsx workbook ({error}). "
            "Save it again as xlsx or CSV."
        ) from error


def _rows(sheet: Any, file: Path) -> Iterator[tuple[int, list[str]]]:
    with _reading(file):
        sheet.reset_dimensions()  # some writers state a wrong size
        merged = _merged_down(sheet)
    rows = enumerate(islice(sheet.iter_rows(), _MAX_ROWS), 1)
    carried: dict[int, tuple[int, str]] = {}
    while True:
        with _reading(file):
            block = [(n, [_text(cell) for cell in row]) for n, row in islice(rows, 256)]
        if not block:
            return
        for number, cells in block:
            for column, last in merged.get(number, ()):
                with suppress(IndexError):
                    carried[column] = last, cells[column]
            for column, (last, text) in carried.items():
                if number <= last:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            yield number, cells


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """First row -> (column, last row) of merged cells, which read-only mode does not report."""
    from openpyxl.utils import range_boundaries

    ranges, tail = set(), b""
    with sheet._get_source() as xml:
        while block := xml.read(1 << 20):
            ranges.update(_MERGED.findall(tail + block))
            tail = block[-64:]
    merged: dict[int, list[tuple[int, int]]] = {}
    for cells in ranges:
        column, first, _, last = (edge or 0 for edge in range_boundaries(cells.decode()))
        merged.setdefault(first, []).append((column - 1, last))
    return merged


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # 7, shown as 007
    return str(value)
