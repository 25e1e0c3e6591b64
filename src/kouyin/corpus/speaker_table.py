"""Tables with a row for each speaker, and speaker ids that name nobody."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from kouyin.corpus.cells import LabelError, Row, to_label, to_name
from kouyin.corpus.columns import carried, find_columns, key
from kouyin.corpus.layout import Layout
from kouyin.corpus.tables import open_table
from kouyin.words import notice

_LOG = logging.getLogger("kouyin")


class SpeakerTable:
    def __init__(self, file: Path, layout: Layout) -> None:
        table = open_table(file, layout, "speaker")
        # A column that the user named may be in the table of clips instead.
        here = {"", *map(key, table.header)}
        named = {role: name for role, name in layout.named.items() if key(name) in here}
        columns = find_columns(table.header, named, str(file), ["speaker", "id", "gender", "label"])
        if layout.label and "label" not in named:
            columns.pop("label", None)
        columns.setdefault("speaker", columns.pop("id", table.header[0]))
        self._carried = carried(table.header, layout.carry)
        columns |= self._carried
        self.file, self.label = str(file), columns.get("label")
        reason = "speaker_table_joined" if self.label else "speaker_table_without_labels"
        self.introduction = notice(
            reason, file=file, name=self.label, names=", ".join(table.header)
        )
        self._is_named = bool(named.get("speaker"))
        self.speakers: dict[str, dict[str, str]] = {}
        """Label and gender, by name in lower case."""
        for number, fields, problem in table.records(columns, "speaker"):
            if name := to_name(fields.pop("speaker")):
                known = self.speakers.setdefault(name.casefold(), fields)
                if to_label(known.get("label", "")) != to_label(fields.get("label", "")):
                    problem = notice("speaker_listed_twice", speaker=name)
            if problem:
                raise LabelError(notice("bad_row", file=self.file, row=number, cause=problem))

    def join(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Find each clip by its speaker, or else by the name of its file."""
        found, missing = False, dict[str, None]()
        for row in rows:
            fields, stem = row.fields, Path(row.fields["path"]).stem
            speaker = to_name(fields.get("speaker", "")) or ""
            known = self.speakers.get(speaker.casefold())
            if known is None and (known := self.speakers.get(stem.casefold())) and self._is_named:
                fields["speaker"] = stem
            if known is None:
                missing[speaker or stem] = None
            found = found or known is not None
            fields.update((name, "") for name in self._carried if name not in fields)
            if self.label:
                fields["label"] = ""
            fields.update((role, text) for role, text in (known or {}).items() if text)
            yield row
        if missing:
            facts = {"file": self.file, "count": len(missing), "example": next(iter(missing))}
            if self.label and not found:
                raise LabelError(notice("speaker_table_unmatched", **facts))
            _LOG.warning(notice("speakers_not_in_table", **facts))


def without_false_ids(
    rows: Iterable[Row], again: Callable[[], Iterable[Row]], corpus: str
) -> Iterator[Row]:
    """An id that only ever repeats its clip's own name is Kaldi's way to say "unknown"."""

    def repeats(fields: dict[str, str]) -> bool:
        speaker, path = fields.get("speaker", "").replace("\\", "/"), fields["path"]
        if not speaker or speaker == fields.get("id"):
            return bool(speaker)
        ending = "/" + speaker.removeprefix("./").lstrip("/")
        return f"/{path}".endswith(ending) or f"/{path}".rpartition(".")[0].endswith(ending)

    real = cache(lambda: {row.fields.get("speaker") for row in again() if not repeats(row.fields)})
    count = 0
    for row in rows:
        if repeats(row.fields) and row.fields["speaker"] not in real():
            row.fields["speaker"], count = "", count + 1
        yield row
    if count:
        _LOG.warning(notice("speakers_repeat_names", corpus=corpus, count=count))
