"""The one table reader: a file of any kind -> a header and rows of text.

A new kind of file is one more entry in `READERS`.
"""

import gzip
import io
import json
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from charset_normalizer import from_bytes

from kouyin.corpus.cells import LabelError, is_audio, trim
from kouyin.corpus.columns import key, roles_among
from kouyin.corpus.layout import Layout
from kouyin.corpus.lhotse import cut_records, is_cut
from kouyin.errors import CorpusError, KouyinError
from kouyin.parquet import pyarrow
from kouyin.words import Notice, notice

MAX_TABLE_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 16 << 20
MAX_KEYS = 1000
MAX_UNPACKED_BYTES = 1 << 30
MAX_COMPRESSION = 100
MAX_EMPTY_CELLS = 1_000_000
FRAME = "DataFrame"
"""What one is called, in place of a path."""
_HEADER_ROWS = 100
_MAX_CELL_LINES = 200
_SAMPLE_BYTES = 1 << 20
# Any other candidate, even Windows-1252, wins now and then on a short Chinese table.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030"]
_CELL = {
    mark: re.compile(rf'(?:^|[{mark}])(?: *=?"((?:[^"]|"")*+)" *(?=[{mark}]|\Z)|([^{mark}]*))')
    for mark in ",\t;|，"
}
_COMMENTS = ("# ", "// ", "```")
_TOTALS = ("total", "totals", "grandtotal", "合计", "总计")

Rows = Iterator[tuple[int, list[str]]]
Score = Callable[[Sequence[str]], int]
"""How well a row would do as the header; 0 if it would not."""


class NoTableError(CorpusError):
    """The file does not list what was looked for."""


@runtime_checkable
class DataFrame(Protocol):
    """One of pandas's, which is never imported."""

    def itertuples(self) -> Any: ...


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[tuple[int, list[str] | Notice]]
    """Each row's number, and its cells or the reason why it has none."""
    decimal_comma: bool = False

    def records(
        self, columns: Mapping[str, str], subject: str
    ) -> Iterator[tuple[int, dict[str, str], Notice | None]]:
        """Each row's number, text by role, and problem. `subject` is the role that it is about."""
        width, heading = len(self.header), key(columns[subject])
        places = {role: self.header.index(name) for role, name in columns.items()}
        for number, cells in self.rows:
            if isinstance(cells, Notice):
                yield number, dict.fromkeys(places, ""), cells
                continue
            cells += [""] * (width - len(cells))
            fields = {role: trim(cells[place]) for role, place in places.items()}
            if not is_audio(fields[subject]):
                first = next(filter(None, map(trim, cells)), "")
                is_note = not first or first.startswith(_COMMENTS) or key(first) in _TOTALS
                if is_note or key(fields[subject]) == heading:  # as where two tables were joined
                    continue
            is_too_long = len(cells) > width and any(map(trim, cells[width:]))
            yield number, fields, notice("row_too_long") if is_too_long else None


def open_table(file: Path | DataFrame, layout: Layout, subject: str = "path") -> Table:
    """Open a table with a row for each `subject`: a recording's "path", or a "speaker"."""

    def score(cells: Sequence[str]) -> int:
        roles = roles_among(cells, layout.named)
        if subject == "path":
            return len(roles) * ("path" in roles)
        names_people = "speaker" in roles or ("id" in roles and bool(roles & {"label", "gender"}))
        return len(roles) * (names_people and len(cells) > 1 and not roles & {"path", "text"})

    if isinstance(file, DataFrame):
        table, file = _data_frame(file), Path(FRAME)
    elif file.suffix.lower() in UNREAD:
        raise LabelError(notice("table_kind_not_read", file=str(file)))
    else:
        suffix = Path(file.name.lower().removesuffix(".gz")).suffix
        table = READERS.get(suffix, _delimited)(file, layout, score)
    if score(table.header):
        return table
    names = ", ".join(table.header)[:200]
    reason = "table_without_column" if names else "table_empty"
    raise NoTableError(notice(reason, file=str(file), role=subject, names=names))


def lines(file: Path, layout: Layout) -> Iterator[str]:
    """The lines of a text file, without their ends."""
    if file.stat().st_size > MAX_TABLE_BYTES:
        raise CorpusError(notice("table_too_large", file=str(file), limit=MAX_TABLE_BYTES >> 30))
    try:
        with _open(file, "rt", layout.text_encoding or _encoding(file)) as text:
            while line := text.readline(limit := MAX_LINE_CHARACTERS):
                if len(line) == limit:
                    raise CorpusError(notice("table_line_too_long", file=str(file), limit=limit))
                yield line.strip("\ufeff\n\x1a")
    except UnicodeError:
        raise CorpusError(notice("table_not_text", file=str(file))) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CorpusError(notice("file_damaged", file=str(file), cause=str(error))) from None


def _open(file: Path, mode: str, encoding: str | None = None) -> Any:
    return (gzip.open if file.suffix.lower() == ".gz" else open)(file, mode, encoding=encoding)


def _encoding(file: Path) -> str:
    with _open(file, "rb") as binary:
        sample = binary.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # end on a whole character
        sample = sample.rstrip(bytes(range(0x30, 0x100)))
        sample += b"\n" * (len(sample) % 2)
    # Whatever decodes will do: ids and labels look nothing like the prose that it scores for.
    fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=9, preemptive_behaviour=False)
    names = [name for fit in fits for name in fit.could_be_from_charset]
    # With no zero and no byte-order mark it is not UTF-16, and valid UTF-8 is no accident.
    if b"\0" not in sample and sample[:2] not in (b"\xff\xfe", b"\xfe\xff"):
        names = [name for name in ("utf_8", "gb18030") if name in names]
    if not names:
        raise UnicodeError
    # Big5 passes for GBK's rare characters, and no detector tells them apart on a few labels.
    is_rare = names[0] == "gb18030" and "\ufffd" in sample.decode("gb2312", "replace")
    if is_rare and "\ufffd" not in sample.decode("cp950", "replace"):
        raise CorpusError(notice("table_may_be_big5", file=str(file)))
    return names[0]


def _below_header(rows: Rows, score: Score) -> Table:
    """Find the header among titles, notes and empty rows. Failing that, give the widest row."""
    head = list(islice((row for row in rows if any(map(trim, row[1]))), _HEADER_ROWS))
    if not head:
        return Table([], ())
    if all(len(cells) == 1 for _, cells in head) and is_audio(trim(head[0][1][0])):
        return Table(["path"], chain(head, rows))  # a bare list of files
    fits = [(score(cells) or len(cells) / (len(cells) + 1)) for _, cells in head]
    top = fits.index(max(fits))
    return Table(list(map(trim, head[top][1])), chain(head[top + 1 :], rows))


def _delimited(file: Path, layout: Layout, score: Score) -> Table:
    rest = lines(file, layout)
    head = list(islice(rest, _HEADER_ROWS))

    def fit(mark: str) -> tuple[int, int]:
        rows = [_split(line[:10_000], mark) for line in head]
        return max(((score(row), len(row)) for row in rows), default=(0, 0))

    mark = max(_CELL, key=fit)
    if head and head[0].startswith("client_id\tpath\t"):  # Common Voice never quotes
        rows: Iterator[list[str]] = (line.split("\t") for line in chain(head, rest))
    else:
        rows = _quoted_rows(chain(head, rest), mark)
    return _below_header(enumerate(rows, 1), score)._replace(decimal_comma=mark == ";")


def _quoted_rows(source: Iterator[str], mark: str) -> Iterator[list[str]]:
    """The csv module would let a transcript's stray quotation mark swallow the rows after it."""
    put_back: list[str] = []

    def next_line() -> str | None:
        return put_back.pop() if put_back else next(source, None)

    while (line := next_line()) is not None:
        if line.count('"') % 2 and re.search(f'(^|[{mark}]) *"', line):
            record = [line]
            for more in islice(iter(next_line, None), _MAX_CELL_LINES):
                record.append(more)
                if more.count('"') % 2:
                    break
            # A line break within a cell, unless the lines are rows with a recording each.
            recordings = sum(any(map(is_audio, re.findall(r".\.\w+", part))) for part in record)
            if (whole := "\n".join(record)).count('"') % 2 == 0 and recordings <= 1:
                line = whole
            else:
                put_back += reversed(record[1:])
        yield _split(line, mark)


def _split(record: str, mark: str) -> list[str]:
    if '"' not in record:
        return record.split(mark)
    # The leading space keeps an empty first cell from being a match of no length.
    cells = [
        quoted.replace('""', '"') or bare for quoted, bare in _CELL[mark].findall(f" {record}")
    ]
    return [cells[0].lstrip(), *cells[1:]]


def _json_lines(file: Path, layout: Layout, _: Score) -> Table:
    # Numbers stay as they were written, since they may be ids.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)

    def objects() -> Iterator[tuple[int, dict[str, Any] | Notice]]:
        for number, line in enumerate(lines(file, layout), 1):
            text = line.strip().strip("[],")  # an array with one object a line will do
            if text and not text.startswith(_COMMENTS):
                try:
                    record = decoder.decode(text)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    yield number, notice("row_not_json")
                else:
                    yield from zip(
                        repeat(number), cut_records(record) if is_cut(record) else [record]
                    )

    def row(record: dict[str, Any] | Notice) -> list[str] | Notice:
        if isinstance(record, Notice):
            return record
        cells = {key(name): _text(value) for name, value in record.items()}
        return [cells.get(name, "") for name in header]

    header: dict[str, str] = {}  # writers leave out empty values, so any line may bring a key
    problem = None
    for number, record in objects():
        if isinstance(record, dict):
            header.update((key(name), name) for name in record)
        elif record.reason != "row_not_json":
            problem = problem or notice("bad_row", file=str(file), row=number, cause=record)
        if len(header) > MAX_KEYS:
            raise CorpusError(notice("table_too_many_keys", file=str(file), limit=MAX_KEYS))
    if not header:
        raise NoTableError(problem or notice("table_not_json_lines", file=str(file)))
    return Table([*header.values()], ((number, row(record)) for number, record in objects()))


def _data_frame(frame: Any) -> Table:
    if indexes := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(indexes)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return Table([*map(str, frame.columns)], enumerate([*map(_text, row)] for row in rows))


def _parquet(file: Path, _: Layout, __: Score) -> Table:
    arrow = pyarrow(file, LabelError)

    def rows() -> Iterator[list[str]]:
        try:
            with arrow.parquet.ParquetFile(file) as table:
                yield table.schema_arrow.names
                for batch in table.iter_batches(1024):
                    for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                        if any(isinstance(cell, dict) and cell.get("bytes") for cell in row):
                            raise CorpusError(notice("table_holds_audio", file=str(file)))
                        yield list(map(_text, row))
        except arrow.ArrowException as error:
            raise LabelError(notice("file_damaged", file=str(file), cause=str(error))) from error

    return Table(next(rest := rows()), enumerate(rest, 1))


def _workbook(file: Path, _: Layout, score: Score) -> Table:
    sheets = {title: _below_header(rows, score) for title, rows in _sheets(file)}
    fitting = [title for title, table in sheets.items() if score(table.header)]
    if len(fitting) > 1:
        raise CorpusError(notice("table_several_sheets", file=str(file), names=", ".join(fitting)))
    return sheets[fitting[0]] if fitting else next(iter(sheets.values()), Table([], ()))


def _sheets(file: Path) -> Iterator[tuple[str, Rows]]:
    import openpyxl  # slow to import

    def guarded(items: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from items
        except (KouyinError, OSError):
            raise
        except Exception as error:  # openpyxl lets through whatever its parsers raise
            raise CorpusError(notice("table_damaged", file=str(file), cause=str(error))) from error

    def visible() -> Iterator[tuple[str, Rows]]:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES or any(
            part.file_size > (1 << 20) + MAX_COMPRESSION * part.compress_size for part in parts
        ):
            raise CorpusError(notice("workbook_too_large", file=str(file)))
        book = openpyxl.load_workbook(io.BytesIO(file.read_bytes()), read_only=True, data_only=True)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, guarded(_sheet_rows(sheet, file))

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
    return guarded(visible())


def _sheet_rows(sheet: Any, file: Path) -> Rows:
    from openpyxl.utils import range_boundaries

    merged: dict[int, dict[int, int]] = {}  # first row -> column -> last row
    with sheet._get_source() as xml:  # read-only mode does not report merged cells
        text = b""
        while block := xml.read(1 << 20):
            text = text[-64:] + block
            for span in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', text):
                column, first, _, last = (edge or 0 for edge in range_boundaries(span.decode()))
                merged.setdefault(first, {})[column - 1] = last
    sheet.reset_dimensions()  # some writers state a wrong size
    carried: dict[int, tuple[int, str]] = {}
    allowance = MAX_EMPTY_CELLS
    for number, row in enumerate(islice(sheet.iter_rows(), 1 << 20), 1):  # Excel's own limit
        cells = ["" if c.value is None else _text(c.value, c.number_format) for c in row]
        for column, last in merged.get(number, {}).items():
            carried[column] = last, "".join(cells[column : column + 1])
        for column, (last, value) in carried.items():
            if number <= last:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        empty = cells.count("")
        if (allowance := allowance + 20 * (len(cells) - empty) - empty) < 0:
            raise CorpusError(notice("workbook_too_large", file=str(file)))
        if len(cells) > empty:
            yield number, cells


def _text(value: object, number_format: str = "General") -> str:
    """A value of JSON's or of a workbook's, as a person would have typed it."""
    if isinstance(value, dict):  # Hugging Face's {"audio": {"path": ...}}
        value = value.get("path")
    elif isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, float) and (value.is_integer() or math.isnan(value)):
        value = int(value) if value.is_integer() else None
    if type(value) is int and not number_format.strip("0"):
        return str(value).zfill(len(number_format))  # 7, shown as 007
    return "" if value is None else str(value)


READERS: dict[str, Callable[[Path, Layout, Score], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], _delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json", ".list", ".jsonl.gz"], _json_lines),
    ".parquet": _parquet,
    **dict.fromkeys([".xlsx", ".xlsm"], _workbook),
}
UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".et", ".arrow", ".feather")
PROSE = (".txt", ".json", ".list")
"""More often a transcript or a note than a table."""
