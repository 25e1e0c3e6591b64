"""Rows of cells -> clips, whatever kind of file held the rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from kouyin.corpus import common_voice
from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import find_columns, key, roles_among
from kouyin.corpus.layout import Layout
from kouyin.corpus.listing import is_audio
from kouyin.corpus.source import Source, locate, prefix
from kouyin.corpus.values import trim
from kouyin.errors import CorpusError

HEADER_ROWS = 100
_TOTALS = ("total", "totals", "grandtotal", "合计", "总计")
Row = tuple[int, list[str] | str]
"""A row's number, and its cells or the reason why it has none."""


class NoTableError(CorpusError):
    """The file does not list recordings."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: Iterable[Row]
    decimal_comma: bool = False


def header_score(cells: Sequence[str], layout: Layout) -> int:
    """How many roles a row names, or 0 if the path is not one of them."""
    roles = roles_among(cells, layout)
    return len(roles) if "path" in roles else 0


def below_header(
    rows: Iterator[tuple[int, list[str]]], layout: Layout, file: Path, decimal_comma: bool = False
) -> Table:
    """Find the header among titles, notes and empty rows."""
    head = list(islice((row for row in rows if any(map(trim, row[1]))), HEADER_ROWS))
    scores = [header_score(cells, layout) for _, cells in head]
    if any(scores):
        top = scores.index(max(scores))
        header = [trim(cell) for cell in head[top][1]]
        return Table(header, chain(head[top + 1 :], rows), decimal_comma)
    if head and all(len(cells) == 1 for _, cells in head) and is_audio(trim(head[0][1][0])):
        return Table(["path"], chain(head, rows))  # a bare list of files
    raise no_path_column(file, max((cells for _, cells in head), key=len, default=[]))


def no_path_column(file: Path, cells: Sequence[str]) -> NoTableError:
    if not cells:
        return NoTableError(f"{file} is empty.")
    return NoTableError(
        f"{file} has no column of audio files among {', '.join(cells)[:200]!r}. "
        "Head that column `path`, or name it with --column path=NAME."
    )


def read_table(source: Source, file: Path, table: Table) -> Iterator[Clip]:
    header, width = table.header, len(table.header)
    columns = find_columns(header, source.layout, str(file))
    if "path" not in columns:
        raise no_path_column(file, header)
    names = {role: key(header[position]) for role, position in columns.items()}
    milliseconds = frozenset(role for role, name in names.items() if name.endswith("ms"))
    is_common_voice = key(common_voice.SPEAKER_COLUMN) in map(key, header)
    accents = names.get("label") in ("accent", "accents")
    clips_folder = (file.parent / "clips").is_dir()
    base, where = prefix(file.parent), source.where(file)

    for number, cells in table.rows:
        origin = f"{where} row {number}"
        if isinstance(cells, str):
            yield source.clip("", {}, origin, cells)
            continue
        cells += [""] * (width - len(cells))
        fields = {role: trim(cells[position]) for role, position in columns.items()}
        if not is_audio(fields["path"]) and _is_filler(cells, fields["path"], names["path"]):
            continue
        problem = None
        if len(cells) > width and any(map(trim, cells[width:])):
            problem = "the row has more cells than the header: quote text that holds the separator"
        if is_common_voice:
            common_voice.adapt(fields, accents=accents, clips_folder=clips_folder)
        yield source.clip(
            locate(base, fields["path"]),
            fields,
            origin,
            problem,
            decimal_comma=table.decimal_comma,
            milliseconds=milliseconds,
        )


def _is_filler(cells: list[str], path: str, path_column: str) -> bool:
    """An empty row, a comment, a total, or the header again where two tables were joined."""
    first = next(filter(None, map(trim, cells)), "")
    return not first or is_comment(first) or key(first) in _TOTALS or key(path) == path_column


def is_comment(text: str) -> bool:
    return text.startswith(("# ", "// ", "```"))
