"""Finding the recordings in a folder tree, one folder at a time."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_EXTENSIONS = (
    "3g2|3ga|3gp|3gpp|aac|ac3|aif|aifc|aiff|alaw|amr|ape|asf|au|avi|awb|caf|eac3|flac|flv|g722|gsm|"
    "m2ts|m4a|m4b|m4v|mka|mkv|mov|mp2|mp3|mp4|mpeg|mpg|mpga|mts|oga|ogg|ogv|opus|pcm|raw|rf64|rm|"
    "rmvb|silk|sph|spx|ts|ulaw|w64|wav|wave|weba|webm|wma|wmv|wv"
)
_SUFFIXES = frozenset(_EXTENSIONS.split("|"))
_MENTION = re.compile(rf"\.(?:{_EXTENSIONS})\b", re.IGNORECASE)
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}


class Folder(NamedTuple):
    parts: tuple[str, ...]
    """The way down from the root."""
    files: list[str]
    problem: str | None = None


def is_audio(name: str) -> bool:
    stem, _, suffix = name.rpartition(".")
    return bool(stem) and suffix.lower() in _SUFFIXES


def mentions_audio(text: str) -> bool:
    return bool(_MENTION.search(text))


def entries(folder: Path, wanted: Callable[[str], bool] = is_audio) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's subfolders and of its wanted files, without hidden ones."""
    folders, files = [], []
    with os.scandir(folder) as scan:
        for entry in scan:
            if entry.name.startswith((".", "~$")) or entry.name in _SYSTEM_FOLDERS:
                continue
            # isdir, unlike is_dir, takes a link that points at itself for a file.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                folders.append(entry.name)
            elif wanted(entry.name):
                files.append(entry.name)
    return sorted(folders), sorted(files)


def walk(root: Path, wanted: Callable[[str], bool] = is_audio) -> Iterator[Folder]:
    """Each folder that has wanted files or cannot be listed. Follows links, but not in circles."""
    stack: list[tuple[tuple[str, ...], tuple[tuple[int, int], ...]]] = [((), ())]
    while stack:
        parts, above = stack.pop()
        folder = root.joinpath(*parts)
        try:
            status = folder.stat()
            identity = status.st_dev, status.st_ino
            if status.st_ino and identity in above:
                continue
            folders, files = entries(folder, wanted)
        except OSError as error:
            yield Folder(parts, [], f"the folder cannot be listed: {error.strerror}")
            continue
        if files:
            yield Folder(parts, files)
        stack += [((*parts, name), (*above, identity)) for name in reversed(folders)]
