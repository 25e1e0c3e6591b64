"""AISHELL-3: `spk-info.txt` beside `{train,test}/wav/SPEAKER/*.wav`."""

from collections.abc import Iterator
from pathlib import Path

from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import find_label
from kouyin.corpus.listing import walk
from kouyin.corpus.source import Source, prefix
from kouyin.corpus.values import trim

INDEX = "spk-info.txt"
_COLUMNS = ("speaker", "age", "gender", "accent")


def read_aishell3(source: Source, root: Path) -> Iterator[Clip]:
    label = find_label(_COLUMNS, source.layout, str(root / INDEX))
    where = source.where(root / INDEX)
    speakers = {}
    for number, line in enumerate(source.lines(root / INDEX), 1):
        if cells := trim(line).split():
            speakers[cells[0]] = f"{where} row {number}", cells

    for folder in walk(root):
        inside = prefix(root.joinpath(*folder.parts))
        speaker = folder.parts[-1] if folder.parts else ""
        origin, cells = speakers.get(speaker, (where, []))
        fields, problem = {"speaker": speaker}, None
        if len(cells) == len(_COLUMNS):
            fields = dict(zip(_COLUMNS, cells, strict=True))
            fields["label"] = fields.get(label or "", "")
        elif label:
            problem = f"{INDEX} needs a row for {speaker!r}: speaker, age group, gender and accent"
        if folder.problem:
            yield source.clip(inside, {}, inside, folder.problem)
        for name in folder.files:
            yield source.clip(inside + name, fields, origin, problem)
