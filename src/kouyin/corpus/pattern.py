"""Paths that follow a pattern with named fields, such as `{label}/*/{speaker}/*.pcm`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import find_columns
from kouyin.corpus.folders import read_tree
from kouyin.corpus.listing import Folder, is_audio, walk
from kouyin.corpus.source import Source
from kouyin.errors import CorpusError, UsageError

_TOKEN = re.compile(r"\{(\w+)(?::([1-9]\d?))?\}|\*\*+/?|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def read_pattern(source: Source, root: Path, pattern: str) -> Iterator[Clip]:
    regex, groups = _compile(pattern)
    names = list(dict.fromkeys(groups))
    columns = find_columns(names, replace(source.layout, columns={}), f"the pattern {pattern!r}")
    places = {
        role: [i for i, name in enumerate(groups, 1) if name == names[position]]
        for role, position in columns.items()
    }
    # A pattern that spells out an extension may bring one that is not on the usual list.
    any_file = re.search(r"\.\w+$", pattern)

    def describe(folder: Folder) -> Iterator[tuple[list[str], dict[str, str]]]:
        for name in folder.files:
            if match := regex.fullmatch("/".join((*folder.parts, name))):
                values = {role: dict.fromkeys(match[i] for i in at) for role, at in places.items()}
                yield [name], {r: ("/" if r == "label" else "-").join(v) for r, v in values.items()}

    clips = read_tree(source, root, lambda: walk(root, bool if any_file else is_audio), describe)
    if first := next(clips, None):
        yield first
        yield from clips
    elif folder := next(walk(root), None):
        example = "/".join((*folder.parts, *folder.files[:1]))
        raise CorpusError(f"No path in {root} fits the pattern {pattern!r}. One is {example!r}.")


def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """The regular expression, and the field that each of its groups belongs to."""
    pieces, groups = [], []
    for token in _TOKEN.finditer(pattern.replace("\\", "/").removeprefix("./")):
        text, name, width = token[0], token[1], token[2]
        if name:
            groups.append(name)
            pieces.append(f"([^/]{{{width}}})" if width else "([^/]+?)")
        elif text in "{}":
            raise UsageError(
                f"The pattern {pattern!r} has a stray {text}. "
                "Write a field as {speaker}, or with its width as {speaker:3}."
            )
        else:
            pieces.append(_WILDCARDS.get(text) or re.escape(text))
    return re.compile("".join(pieces), re.IGNORECASE), groups
