"""The three ways in: one corpus, several for training, and the inputs of `identify`."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kouyin.corpus.cells import LabelError, Row, is_audio, to_clip
from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import NoSuchLabelError, role_of, roles_among
from kouyin.corpus.folders import entries, folder_rows, pattern_rows
from kouyin.corpus.layout import Layout, Relabelling
from kouyin.corpus.published import IMPORTERS, KESPEECH, MANIFEST, PROVINCES, split_of, table_rows
from kouyin.corpus.speaker_table import SpeakerTable, without_false_ids
from kouyin.corpus.splits import role
from kouyin.corpus.tables import FRAME, PROSE, READERS, UNREAD, DataFrame, NoTableError, open_table
from kouyin.errors import CorpusError
from kouyin.files import StrPath
from kouyin.words import notice

_LOG = logging.getLogger("kouyin")
_USUAL = Layout()

Source = StrPath | DataFrame
Sources = Source | Iterable[Source | Clip]


def several(given: Sources) -> Iterable[Source | Clip]:
    return [given] if isinstance(given, str | os.PathLike | DataFrame) else given


def as_given(source: Source) -> str:
    return FRAME if isinstance(source, DataFrame) else os.fspath(source)


def read_corpus(source: Source, layout: Layout = _USUAL) -> Iterator[Clip]:
    """List a folder or a table, lazily. A label choice that matched nothing raises at the end.

    For example, `{clip.speaker for clip in read_corpus("corpus/", Layout(keep=["north"]))}`.
    """
    relabelling = Relabelling(layout)
    yield from relabelling.apply(_read(source, layout, _name(source)))
    relabelling.check(PROVINCES.values())


def read_corpora(sources: Iterable[Source], layout: Layout = _USUAL) -> list[Clip]:
    """List the clips of several corpora, without opening their audio.

    Parameters
    ----------
    sources, layout
        Folders, tables and DataFrames, and how to read them. One is enough to have `layout.label`.

    Examples
    --------
    >>> kouyin.read_corpora(["corpus/"])[0].label
    'north'
    """
    distinct = {_place(source): source for source in sources}
    names, relabelling = corpus_names(distinct.values()), Relabelling(layout)
    clips: list[Clip] = []
    lacking: dict[str, NoSuchLabelError] = {}
    for place, source in distinct.items():
        name = names[place]
        try:
            found = list(_read(source, layout, name))
        except NoSuchLabelError as error:
            lacking[name] = error
            if len(lacking) == len(distinct):
                raise next(iter(lacking.values())) from None
            found = list(_read(source, replace(layout, label=None), name))
        if not found:
            raise CorpusError(f"{as_given(source)} lists no recordings.")
        clips += relabelling.apply(found)
    for name in lacking:
        _LOG.warning(notice("usual_labels_used", corpus=name, name=layout.label))
    relabelling.check(PROVINCES.values())
    return clips


def read_inputs(inputs: Iterable[Source], layout: Layout = _USUAL) -> Iterator[Clip]:
    """Expand folders and tables, lazily. Anything else is one clip, with its path as given.

    Labels that cannot be read are left out. For example, `read_inputs(["calls/", "a.wav"])`.
    """
    relabelling = Relabelling(layout)
    for source in inputs:
        if isinstance(source, DataFrame):
            yield from relabelling.apply(_read_despite_labels(source, layout))
            continue
        given = os.fspath(source)
        # os.path answers False where pathlib raises, as for a name that is too long.
        if not (os.path.isdir(given) or (is_table(given) and os.path.isfile(given))):  # noqa: PTH112, PTH113
            yield Clip(given)
            continue
        try:
            yield from relabelling.apply(_read_despite_labels(given, layout))
        except NoTableError as error:
            if not given.lower().endswith(PROSE):
                raise
            yield Clip(given, problem=error.notice)  # a transcript, swept up by `folder/*`


def corpus_names(sources: Iterable[Source]) -> dict[Path, str]:
    """The `Clip.corpus` of each source, by its resolved path. No name is an absolute path.

    For example, `/data/a/corpus` and `/data/b/corpus` are `a/corpus` and `b/corpus`.
    """
    given = {_place(source): source for source in sources}
    uses = Counter(map(_name, given.values()))
    names: dict[Path, str] = {}
    for place, source in sorted(given.items()):
        name = wanted = _name(source, with_parent=uses[_name(source)] > 1)
        number = 1
        while name in names.values() or (number > 1 and name in uses):
            name = f"{wanted}-{(number := number + 1)}"
        names[place] = name
    return names


def _place(source: Source) -> Path:
    if isinstance(source, DataFrame):
        return Path(FRAME, str(id(source)))
    return Path(os.path.realpath(source))


def _name(source: Source, with_parent: bool = False) -> str:
    if isinstance(source, DataFrame):
        return FRAME
    path = Path(os.path.normpath(Path(source).absolute()))
    path = path.parent if _is_index(path.name) else path
    name = Path(path.name.removesuffix(".gz")).stem if is_table(path.name) else path.name
    return f"{path.parent.name}/{name}" if with_parent and path.parent.name else name


def is_table(name: str) -> bool:
    return Path(name).name in IMPORTERS or name.lower().endswith((*READERS, *UNREAD))


def _is_index(name: str) -> bool:
    """Whether a file's name says that it lists its whole folder."""
    stem, _, suffix = name.lower().rpartition(".")
    return name in IMPORTERS or (stem == "metadata" and suffix != "json" and is_table(name))


def _read_despite_labels(source: Source, layout: Layout) -> Iterator[Clip]:
    listed = 0
    try:
        for clip in _read(source, layout, _name(source)):
            listed += 1
            yield clip
    except LabelError as error:  # one split may raise it after another was listed
        if layout.keep or layout.drop or layout.speaker_table:
            raise
        yield from islice(_read(source, replace(layout, label=""), _name(source)), listed, None)
        if layout.label or error.reason != "folder_too_deep":
            _LOG.warning(notice("labels_left_out", cause=error.notice))


def _read(source: Source, layout: Layout, name: str) -> Iterator[Clip]:
    if not as_given(source):
        raise CorpusError(notice("no_corpus", path="''"))
    try:
        for row in _rows(source if isinstance(source, DataFrame) else Path(source), layout):
            yield to_clip(row, name, _carried(row, layout, source))
    except OSError as error:
        path = str(error.filename or as_given(source))
        raise CorpusError(notice("corpus_not_read", path=path, cause=error.strerror)) from error


def _carried(row: Row, layout: Layout, source: Source) -> Iterator[tuple[str, str | None]]:
    """Where a corpus has no such column, as folders have none, the name may be that of a role."""
    for name in layout.carry:
        text = row.fields.get(f"input.{name}", row.fields.get(role_of(name)))
        if text is None and not row.problem:
            raise CorpusError(notice("nothing_to_carry", corpus=as_given(source), name=name))
        yield name, text or None


def _rows(source: Path | DataFrame, layout: Layout) -> Iterator[Row]:
    """Choose the importer, and join a table of speakers if there is one."""
    speakers = SpeakerTable(Path(layout.speaker_table), layout) if layout.speaker_table else None
    root, files = source if isinstance(source, Path) else Path(), []
    if isinstance(source, DataFrame):
        pass
    elif not source.is_dir():
        if is_audio(source.name) or not source.is_file():
            reason = "not_a_corpus" if source.exists() else "no_corpus"
            raise CorpusError(notice(reason, path=str(source)))
        root, files = source.parent, [source]
    elif not layout.pattern:
        files = _indexes(root, layout)
        if layout.label == "":
            files = [file for file in files if _can_be_read(file, layout)]
        elif not (files and (speakers or _has_labels(root, files, layout))):
            files, speakers = _survey(root, layout, files, speakers)

    def listed(layout: Layout) -> Iterator[Row]:
        if isinstance(source, DataFrame):
            return table_rows(source, FRAME, layout)
        return _listed(root, files, layout)

    own, has_table = layout, files or isinstance(source, DataFrame)
    if speakers:
        own = replace(own, speaker_table=speakers.file, label="" if speakers.label else own.label)
    if has_table:
        rows = listed(own)
    elif layout.pattern:
        rows = pattern_rows(root, own)
    else:
        rows = folder_rows(root, own, speakers.speakers if speakers else ())
    rows = speakers.join(rows) if speakers else rows
    # Speakers whom a folder or the user names are taken at their word.
    named = layout.columns.get("speaker")
    if not has_table or (named == "utt2spk" if files and files[0].name == "wav.scp" else named):
        return rows
    return without_false_ids(rows, lambda: listed(replace(own, label="")), as_given(source))


def _listed(root: Path, files: list[Path], layout: Layout) -> Iterator[Row]:
    for file in files:
        importer = IMPORTERS.get(file.name, table_rows)
        yield from importer(file, file.relative_to(root).as_posix(), layout)


def _can_be_read(file: Path, layout: Layout) -> bool:
    if file.suffix.lower() not in (*UNREAD, ".parquet"):
        return True
    with suppress(LabelError):
        return bool(open_table(file, layout))
    return False


def _has_labels(root: Path, files: list[Path], layout: Layout) -> bool:
    try:
        return all("label" in row.fields for row in islice(_listed(root, files, layout), 1))
    except (NoSuchLabelError, NoTableError):
        return False


def _indexes(folder: Path, layout: Layout, depth: int = 3) -> list[Path]:
    """The folder's own table, or those of its splits, or that of the one folder it wraps."""
    try:
        folders, files = entries(folder)
    except PermissionError:  # reported by the walk
        return []
    found = list(filter(_is_index, files))
    if len(found) > 1:  # a binary table beside another is its copy
        plain = [name for name in found if not name.lower().endswith((*UNREAD, ".parquet"))]
        found = (
            plain or [name for name in found if _can_be_read(folder / name, layout)] or found[:1]
        )
    if len(found) > 1:
        raise CorpusError(notice("several_tables", root=str(folder), names=" and ".join(found)))
    if not found and len(manifests := list(filter(MANIFEST.fullmatch, files))) == 1:
        # Other programs' files have these names too, and folders may hold the labels.
        with suppress(CorpusError):
            header = open_table(folder / manifests[0], layout).header
            if not folders or "language" in header or "label" in roles_among(header, layout.named):
                found = manifests
    if found or not depth:
        return [folder / name for name in found]
    for task in KESPEECH:
        if kespeech := sorted(folder.glob(f"{task}/*/wav.scp")):
            return kespeech
    if (len(folders) == 1 or all(map(role, folders))) and not any(map(is_audio, files)):
        parts = [_indexes(folder / name, layout, depth - 1) for name in folders]
        return [file for part in parts for file in part] if all(parts) else []
    return []


def _survey(
    root: Path, layout: Layout, indexes: list[Path], speakers: SpeakerTable | None
) -> tuple[list[Path], SpeakerTable | None]:
    """Among tables under any name, find the one of labelled clips, or else the one of speakers."""
    names = entries(root)[1] if os.access(root, os.R_OK) else []
    prose = {Path(name).stem for name in names if is_audio(name)} | {"README", "readme", "LICENSE"}
    found: dict[str, list[Path]] = defaultdict(list)
    failure = None
    for file in (root / name for name in names if is_table(name) and name not in IMPORTERS):
        if file.suffix.lower() in PROSE:
            with suppress(CorpusError, OSError):
                if file.stem not in prose and (kind := _kind(file, layout)) != "other":
                    found[kind].append(file)
            continue
        try:
            found[_kind(file, layout)].append(file)
        except CorpusError as error:
            failure = error.notice
            found["other"].append(file)
    clips = [file for file in indexes if file not in found["speaker"]]
    chosen = (not clips and found["path"]) or (not speakers and found["speaker"]) or []
    parts = {role(split_of(file)) for file in chosen if file in found["path"]} - {None}
    if 1 < len(chosen) > len(parts):  # but `train.csv` and `test.csv` are one corpus
        rivals = " and ".join(file.name for file in chosen)
        raise LabelError(notice("several_tables", root=str(root), names=rivals))
    if chosen == found["path"]:
        clips = clips or chosen
    elif chosen:
        speakers = SpeakerTable(chosen[0], layout)
        _LOG.warning(speakers.introduction)
    if failure and not (clips or speakers):
        raise LabelError(notice("table_in_the_way", cause=failure))
    if unused := [file.name for file in found["other"] + found["path"] if file not in clips]:
        _LOG.warning(notice("tables_passed_over", root=str(root), names=", ".join(unused[:10])))
    return clips, speakers


def _kind(file: Path, layout: Layout) -> str:
    for subject in ("path", "speaker"):
        with suppress(NoTableError):
            header = open_table(file, layout, subject).header
            if "speech_seconds" in header:
                return "results"
            if subject == "speaker" or "label" in roles_among(header, layout.named):
                return subject
    return "other"
