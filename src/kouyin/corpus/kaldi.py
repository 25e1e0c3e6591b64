"""Kaldi data directories, KeSpeech's included."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import find_label
from kouyin.corpus.source import Source, locate, prefix
from kouyin.corpus.values import trim

INDEX = "wav.scp"
_MAP = re.compile(r"(?:utt|spk)2(?!spk$|utt$)(\w+)")
Lookup = Callable[[str], str]


def read_kaldi(source: Source, folder: Path) -> Iterator[Clip]:
    maps = _maps(folder)
    label = find_label(sorted(maps), source.layout, str(folder))
    if label is None and source.layout.label is None:
        label = "lang"  # where dialect recipes keep theirs
    speaker_of = _by_utterance(source, folder / "utt2spk")
    files = {"text": folder / "text", "gender": maps.get("gender"), "label": maps.get(label or "")}
    joins = [
        (role, "speaker", _by_speaker(source, file))
        if file.name.startswith("spk2")
        else (role, "id", _by_utterance(source, file))
        for role, file in files.items()
        if file
    ]
    base = _base(source, folder)
    for origin, audio, fields, problem in _utterances(source, folder):
        fields["speaker"] = speaker_of(fields["id"])
        fields |= {role: look_up(fields[by]) for role, by, look_up in joins}
        if audio.endswith("|"):
            problem = f"{INDEX} gives a shell command, which is never run: give the file's path"
        else:
            audio = locate(base, audio)
        yield source.clip(audio, fields, origin, problem)


def _utterances(
    source: Source, folder: Path
) -> Iterator[tuple[str, str, dict[str, str], str | None]]:
    """Each utterance's origin, entry in wav.scp, fields and problem."""
    index, segments = folder / INDEX, folder / "segments"
    if not segments.is_file():
        where = source.where(index)
        for number, name, audio in _entries(source, index):
            yield f"{where} row {number}", audio, {"id": name}, None
        return
    recordings = {name: audio for _, name, audio in _entries(source, index)}
    where = source.where(segments)
    for number, name, rest in _entries(source, segments):
        recording, *span = rest.split() or [""]
        problem = None
        if len(span) not in (2, 3):
            problem = "a segment needs an utterance, a recording, a start and an end"
        elif recording not in recordings:
            problem = f"{INDEX} has no recording {recording!r}"
        fields = {"id": name, **dict(zip(["start", "end", "channel"], span, strict=False))}
        yield f"{where} row {number}", recordings.get(recording, ""), fields, problem


def _entries(source: Source, file: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(source.lines(file) if file.is_file() else (), 1):
        name, *rest = trim(line).split(None, 1) or ["#"]
        if name != "#":
            yield number, name, "".join(rest)


def _by_speaker(source: Source, file: Path) -> Lookup:
    values = {name: value for _, name, value in _entries(source, file)}
    return lambda speaker: values.get(speaker, "")


def _by_utterance(source: Source, file: Path) -> Lookup:
    """Kaldi sorts its files alike, so reading along holds only the entries that are out of step."""
    entries = _entries(source, file)
    passed: dict[str, str] = {}

    def look_up(utterance: str) -> str:
        if utterance in passed:
            return passed.pop(utterance)
        for _, name, value in entries:
            if name == utterance:
                return value
            passed[name] = value
        return ""

    return look_up


def _maps(folder: Path) -> dict[str, Path]:
    """Suffix -> file. The folder outranks KeSpeech's Metadata, and utt2 outranks spk2."""
    shared = [f for above in _ancestors(folder) for f in (above / "Metadata").glob("spk2*")]
    files = [*shared, *sorted(folder.iterdir())]
    return {match[1]: file for file in files if (match := _MAP.fullmatch(file.name))}


def _ancestors(folder: Path) -> list[Path]:
    return [Path(os.path.normpath(folder.joinpath(*[".."] * steps))) for steps in (1, 2, 3)]


def _base(source: Source, folder: Path) -> str:
    """Paths are relative to wherever the recipe ran: find the place that has the first files."""
    first = [audio for _, _, audio in islice(_entries(source, folder / INDEX), 20)]
    ancestors = _ancestors(folder)
    roots = [above for above in ancestors if (above / "Metadata").is_dir()]

    def found(base: str) -> int:
        return sum(os.path.isfile(locate(base, audio)) for audio in first)  # noqa: PTH113

    return max(map(prefix, [*roots, folder, *ancestors, Path()]), key=found)
