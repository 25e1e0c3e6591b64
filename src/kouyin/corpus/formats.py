"""Telling what kind of corpus a file or folder is."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from kouyin.corpus import aishell3, kaldi
from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import LabelError, roles_among
from kouyin.corpus.delimited import open_delimited
from kouyin.corpus.folders import SPLIT, read_folders
from kouyin.corpus.json_lines import open_json_lines
from kouyin.corpus.listing import entries, is_audio
from kouyin.corpus.pattern import read_pattern
from kouyin.corpus.source import Source
from kouyin.corpus.table import Table, read_table
from kouyin.corpus.xlsx import open_xlsx
from kouyin.errors import CorpusError

_TABLES: dict[str, Callable[[Source, Path], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], open_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], open_json_lines),
    **dict.fromkeys([".xlsx", ".xlsm"], open_xlsx),
}
_INDEXES = {kaldi.INDEX: kaldi.read_kaldi, aishell3.INDEX: aishell3.read_aishell3}
_OTHER_TABLES = (".xls", ".xlsb", ".ods", ".numbers", ".et", ".parquet")


def is_table(name: str) -> bool:
    return name in _INDEXES or name.lower().endswith(tuple(_TABLES))


def is_main_table(name: str) -> bool:
    """Whether a file's name says that it lists its whole folder."""
    usual = name.lower().rpartition(".")[0] == "metadata" and not name.endswith(".json")
    return name in _INDEXES or name == "validated.tsv" or (usual and is_table(name))


def read(source: Source, path: Path) -> Iterator[Clip]:
    if not path.is_dir():
        return _read_file(source, path)
    if source.layout.pattern:
        return read_pattern(source, path, source.layout.pattern)
    if tables := _main_tables(path) or _labelled_tables(source, path):
        return chain.from_iterable(_read_file(source, table) for table in tables)
    return read_folders(source, path)


def _read_file(source: Source, file: Path) -> Iterator[Clip]:
    if not file.exists():
        raise CorpusError(f"There is no corpus at {file}.")
    if file.name in _INDEXES:
        return _INDEXES[file.name](source, file.parent)
    if is_audio(file.name) or not file.is_file():
        raise CorpusError(f"{file} is not a corpus. Give a folder of recordings, or a table.")
    if file.suffix.lower() in _OTHER_TABLES:
        raise CorpusError(f"{file} is a kind of table that is not read. Save it as xlsx or CSV.")
    return read_table(source, file, _open_table(source, file))


def _open_table(source: Source, file: Path) -> Table:
    return _TABLES.get(file.suffix.lower(), open_delimited)(source, file)


def _main_tables(folder: Path, depth: int = 3) -> list[Path]:
    """The folder's own table, or those of its splits, or that of the one folder it wraps."""
    try:
        folders, files = entries(folder, is_main_table)
    except PermissionError:  # reported by the walk
        return []
    if len(files) > 1:
        raise CorpusError(f"{folder} holds {' and '.join(files)}. Give the path of the one to use.")
    if files or not depth:
        return [folder / name for name in files]
    if kespeech := sorted(folder.glob(f"Tasks/ASR/*/{kaldi.INDEX}")):
        return kespeech
    if len(folders) == 1 or all(map(SPLIT.fullmatch, folders)):
        parts = [_main_tables(folder / name, depth - 1) for name in folders]
        if parts and all(parts) and not entries(folder)[1]:
            return list(chain.from_iterable(parts))
    return []


def _labelled_tables(source: Source, folder: Path) -> list[Path]:
    """A table under any other name counts if it has labels; the rest are strays."""

    def has_labels(name: str) -> bool:
        try:
            header = _open_table(source, folder / name).header
        except (CorpusError, OSError):
            return False
        is_results = "speech_seconds" in header
        return roles_among(header, source.layout) >= {"path", "label"} and not is_results

    if source.layout.label == "":
        return []
    # There may be a .txt or .json transcript beside every clip.
    _, files = entries(folder, lambda name: name.lower().endswith(("sv", ".jsonl", ".xlsx")))
    tables = list(filter(has_labels, filter(is_table, files)))
    if len(tables) > 1:
        raise LabelError(f"{folder} holds {' and '.join(tables)}. Give the path of each to use.")
    return [folder / name for name in tables]
