"""Corpora whose paths say it all: `accent/speaker/clip.wav`, or a pattern of the user's."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

from kouyin.corpus.cells import SPLIT, LabelError, Row, is_audio, prefix, to_label, to_name
from kouyin.corpus.columns import NoSuchLabelError, carried, find_columns, key
from kouyin.corpus.layout import Layout
from kouyin.errors import CorpusError, UsageError
from kouyin.words import Notice, notice

_LOG = logging.getLogger("kouyin")
_STRAYS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
_STRAYS |= {"Thumbs.db", "desktop.ini"}
_PACKAGING = re.compile(
    rf"{SPLIT.pattern}|wavs?|audios?|clips|recordings|data|pcm|mp3|flac|long|short", re.I
)
_ALSO_NAMES = {"long", "short", "dev", "val"}
_TOKEN = re.compile(r"\{(\w+)(?::([1-9]\d?))?\}|\*\*+/?|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

Parts = tuple[str, ...]
"""The folders on the way down from the root."""
Describe = Callable[[Parts, str], dict[str, str] | None]
"""The fields that a file's folders and name give, or None if it is no clip."""


def entries(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's subfolders and of its files, without hidden ones."""
    folders: list[str] = []
    files: list[str] = []
    with os.scandir(folder) as scan:
        for entry in scan:
            if not (entry.name.startswith((".", "~$")) or entry.name in _STRAYS):
                # isdir, unlike is_dir, takes a link that points at itself for a file.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                (folders if is_folder else files).append(entry.name)
    return sorted(folders), sorted(files)


def _walk(root: Path) -> Iterator[tuple[Parts, list[str], Notice | None]]:
    """Each folder, with its files or why it cannot be listed. Follows links, but not in circles."""
    stack: list[tuple[Parts, tuple[tuple[int, int], ...]]] = [((), ())]
    while stack:
        parts, above = stack.pop()
        try:
            status = root.joinpath(*parts).stat()
            identity = status.st_dev, status.st_ino
            if status.st_ino and identity in above:
                continue
            folders, files = entries(root.joinpath(*parts))
        except OSError as error:
            yield parts, [], notice("folder_not_listed", cause=error.strerror)
            continue
        yield parts, files, None
        stack += [((*parts, name), (*above, identity)) for name in reversed(folders)]


def folder_rows(root: Path, layout: Layout, speakers: Container[str] = ()) -> Iterator[Row]:
    """A folder that bears the name of one of `speakers`, in lower case, is that speaker's."""
    if layout.label and key(layout.label) not in ("accent", "label"):
        raise NoSuchLabelError(notice("folders_have_no_columns", root=str(root), name=layout.label))
    tree = [parts for parts, files, _ in _walk(root) if any(map(is_audio, files))]
    # Long and Dev are people where other folders at their depth are.
    places = {(depth, rank) for parts in tree for rank, depth in enumerate(_named(parts, ()))}
    described = {}
    for parts in tree:
        depths = _named(parts, places)
        names = [parts[depth] for depth in depths]
        if known := [part for part in parts if part.casefold() in speakers]:
            before = [name for name in names if parts.index(name) < parts.index(known[-1])]
            names = ["/".join(before) if layout.label != "" else "", known[-1]]
        elif layout.label == "":
            names = ["", *names[-1:]] if speakers else []
        elif len(names) > 2:
            raise LabelError(notice("folder_too_deep", folder=str(root.joinpath(*parts))))
        described[parts] = dict(zip(["label", "speaker"], names, strict=False))

    def describe(parts: Parts, name: str) -> dict[str, str] | None:
        return described.get(parts, {}) if is_audio(name) else None

    return _rows(root, layout, describe, described.values())


def _named(parts: Parts, places: Container[tuple[int, int]]) -> list[int]:
    """The depths of the folders that name an accent or a speaker."""
    depths: list[int] = []
    for depth, part in enumerate(parts):
        is_person = part.lower() in _ALSO_NAMES and (depth, len(depths)) in places
        if is_person or not _PACKAGING.fullmatch(part):
            depths.append(depth)
    return depths


def pattern_rows(root: Path, layout: Layout) -> Iterator[Row]:
    """Paths that follow a pattern with named fields, such as `{label}/*/{speaker}/*.pcm`."""
    pattern, pieces, groups = layout.pattern or "", [], []
    for token in _TOKEN.finditer(pattern.replace("\\", "/").removeprefix("./")):
        if token[1]:
            groups.append(token[1])
            pieces.append(f"([^/]{{{token[2]}}})" if token[2] else "([^/]+?)")
        elif token[0] in "{}":
            raise UsageError(notice("pattern_stray_brace", pattern=pattern))
        else:
            pieces.append(_WILDCARDS.get(token[0]) or re.escape(token[0]))
    regex = re.compile("".join(pieces), re.IGNORECASE)
    columns = find_columns([*dict.fromkeys(groups)], Layout(layout.label).named, pattern)
    columns |= carried(groups, layout.carry)
    places = {r: [i for i, g in enumerate(groups, 1) if g == name] for r, name in columns.items()}
    any_file = re.search(r"\.\w+$", pattern)  # a suffix that is spelt out need not be on our list

    def describe(parts: Parts, name: str) -> dict[str, str] | None:
        if not (
            (any_file or is_audio(name)) and (fit := regex.fullmatch("/".join((*parts, name))))
        ):
            return None
        values = {role: dict.fromkeys(fit[i] for i in at) for role, at in places.items()}
        return {role: ("/" if role == "label" else "-").join(v) for role, v in values.items()}

    def files() -> Iterator[tuple[Parts, str]]:
        return ((parts, name) for parts, names, _ in _walk(root) for name in names)

    if all(describe(*file) is None for file in files()):
        for example in ("/".join((*parts, name)) for parts, name in files() if is_audio(name)):
            raise CorpusError(notice("pattern_fits_nothing", pattern=pattern, example=example))
    return _rows(root, layout, describe, (describe(*file) or {} for file in files()))


def _rows(
    root: Path, layout: Layout, describe: Describe, everyone: Iterable[dict[str, str]]
) -> Iterator[Row]:
    """A speaker's name that `everyone` has under several labels becomes `label/name`."""

    def person(fields: dict[str, str]) -> tuple[str | None, str | None]:
        return to_name(fields.get("speaker", "")), to_label(fields.get("label", ""))

    uses = Counter(speaker for speaker, _ in set(map(person, everyone)))
    base, passed, example = prefix(root), Counter[str](), ""
    for parts, files, problem in _walk(root):
        inside = "".join(f"{part}/" for part in parts)
        if problem:
            yield Row(inside, {"path": base + inside}, problem)
        splits = [part for part in (*parts, root.absolute().name) if SPLIT.fullmatch(part)]
        for name in files:
            if (fields := describe(parts, name)) is None:
                if (file := Path(base + inside + name)) != Path(layout.speaker_table or ""):
                    passed[file.suffix.lower() or "(no suffix)"] += 1
                    example = example or inside + name
                continue
            split = next((part for part in splits if part not in fields.values()), "")
            fields = {"split": split, **fields, "path": base + inside + name}
            speaker, label = person(fields)
            if speaker and label and uses[speaker] > 1:
                fields["speaker"] = f"{label}/{speaker}"
            yield Row(inside + name, fields)
    if passed:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in passed.most_common(10))
        facts = {"root": str(root), "count": passed.total(), "kinds": kinds, "example": example}
        _LOG.warning(notice("files_passed_over", **facts))
