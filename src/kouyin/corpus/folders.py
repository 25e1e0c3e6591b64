"""Corpora whose paths say it all: `accent/speaker/clip.wav`, or a pattern of the user's."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import LabelError, NoSuchLabelError, key
from kouyin.corpus.listing import Folder, walk
from kouyin.corpus.source import Source, prefix
from kouyin.corpus.values import to_label, to_name

SPLIT = re.compile(r"(train(ing)?|dev|val(id(ation)?)?|test(ing)?|eval)([-_]?(set|data))?", re.I)
_PACKAGING = re.compile(r"wavs?|audios?|clips|recordings|data|pcm|mp3|flac|long|short", re.I)

Describe = Callable[[Folder], Iterable[tuple[Iterable[str], Mapping[str, str]]]]
"""Gives a folder's files in groups, each with the fields that its files share."""


def read_folders(source: Source, root: Path) -> Iterator[Clip]:
    label = source.layout.label
    if label and key(label) not in ("accent", "label"):
        raise NoSuchLabelError(
            f"{root} takes its labels from folder names, so it has no {label!r}. Leave out --label."
        )

    def describe(folder: Folder) -> Iterator[tuple[list[str], dict[str, str]]]:
        names = [p for p in folder.parts if not (SPLIT.fullmatch(p) or _PACKAGING.fullmatch(p))]
        if label == "":
            names = []
        elif len(names) > 2:
            raise LabelError(
                f"{root.joinpath(*folder.parts)} lies deeper than accent/speaker/. Say which "
                "folder is which with --pattern, such as '{label}/{speaker}/**' or, for labels "
                "within labels, '{label}/{label}/{speaker}/*'."
            )
        yield folder.files, dict(zip(["label", "speaker"], names, strict=False))

    return read_tree(source, root, lambda: walk(root), describe)


def read_tree(
    source: Source, root: Path, folders: Callable[[], Iterable[Folder]], describe: Describe
) -> Iterator[Clip]:
    """List the tree twice: speakers' names must be known to be unique before any is given out."""
    labels: dict[str | None, set[str | None]] = {}
    for folder in folders():
        for _, fields in describe(folder):
            speaker = to_name(fields.get("speaker", ""))
            labels.setdefault(speaker, set()).add(to_label(fields.get("label", "")))

    base = prefix(root)
    for folder in folders():
        inside = "".join(f"{part}/" for part in folder.parts)
        if folder.problem:
            yield source.clip(base + inside, {}, inside, folder.problem)
        for files, fields in describe(folder):
            speaker, label = to_name(fields.get("speaker", "")), to_label(fields.get("label", ""))
            if speaker and label and len(labels.get(speaker, ())) > 1:
                fields = {**fields, "speaker": f"{label}/{speaker}"}
            for name in files:
                yield source.clip(base + inside + name, fields, inside + name)
