"""CSV and TSV.

The csv module would let one stray quotation mark, of which transcripts have many, swallow the
rows after it. Here a quotation mark counts only if it is closed where a cell ends.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from kouyin.corpus.common_voice import SPEAKER_COLUMN
from kouyin.corpus.listing import mentions_audio
from kouyin.corpus.source import Source
from kouyin.corpus.table import HEADER_ROWS, Table, below_header, header_score

_MAX_CELL_LINES = 200
_CELL = {
    separator: re.compile(
        rf'(?:^|[{separator}])(?: *=?"((?:[^"]|"")*+)" *(?=[{separator}]|\Z)|([^{separator}]*))'
    )
    for separator in ",\t;|，"
}


def open_delimited(source: Source, file: Path) -> Table:
    lines = source.lines(file)
    head = list(islice(lines, HEADER_ROWS))

    def fit(separator: str) -> tuple[int, int]:
        rows = [_split(line[:10_000], separator) for line in head]
        return max(((header_score(row, source.layout), len(row)) for row in rows), default=(0, 0))

    separator = max(_CELL, key=fit)
    lines = chain(head, lines)
    if head and head[0].startswith(f"{SPEAKER_COLUMN}\tpath\t"):  # Common Voice never quotes
        rows: Iterator[list[str]] = (line.split("\t") for line in lines)
    else:
        rows = _rows(lines, separator)
    return below_header(enumerate(rows, 1), source.layout, file, decimal_comma=separator == ";")


def _rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    put_back: list[str] = []

    def next_line() -> str | None:
        return put_back.pop() if put_back else next(lines, None)

    while (line := next_line()) is not None:
        if line.count('"') % 2 and re.search(f'(^|[{separator}]) *"', line):
            record = [line]
            for more in islice(iter(next_line, None), _MAX_CELL_LINES):
                record.append(more)
                if more.count('"') % 2:
                    break
            whole = "\n".join(record)
            cells = _split(whole, separator)
            # A line break within a cell, unless the lines are rows with a recording each.
            if whole.count('"') % 2 == 0 and sum(map(mentions_audio, record)) <= 1:
                yield cells
                continue
            put_back += reversed(record[1:])
        yield _split(line, separator)


def _split(record: str, separator: str) -> list[str]:
    if '"' not in record:
        return record.split(separator)
    # The leading space keeps an empty first cell from being a match of no length.
    cells = _CELL[separator].findall(f" {record}")
    cells = [quoted.replace('""', '"') or bare for quoted, bare in cells]
    return [cells[0].lstrip(), *cells[1:]]
