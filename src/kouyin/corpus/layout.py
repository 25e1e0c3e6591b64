"""What a user may say about how to read a corpus, and which labels to keep, drop and merge."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kouyin.corpus.cells import MAX_LABEL_LEVELS, to_label
from kouyin.corpus.clip import Clip
from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.words import notice

ROLES = ("path", "id", "speaker", "gender", "text", "start", "end", "channel", "split")


@dataclass(frozen=True)
class Layout:
    """How to read a corpus, where the usual names and shapes do not say it.

    Attributes
    ----------
    label, columns
        The column, Kaldi file suffix or pattern field of the labels, and of other roles, such as
        `{"speaker": "who"}`. An empty name reads none.
    pattern
        Paths within a folder, such as `{label}/*/{speaker}/*.pcm`.
    keep, drop, merge
        Labels to use, to leave out, and to rename from old to new. A parent covers its children.
    text_encoding, speaker_table
        The encoding of the tables, and a table with a row for each speaker.
    carry
        Columns whose text each result repeats, in its `input`.
    """

    label: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    pattern: str | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    merge: Mapping[str, str] = field(default_factory=dict)
    text_encoding: str | None = None
    speaker_table: StrPath | None = None
    carry: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.keep, str) or isinstance(self.drop, str):
            raise UsageError("keep and drop take a list of labels")
        names = [self.carry] if isinstance(self.carry, str) else self.carry
        object.__setattr__(self, "carry", tuple(dict.fromkeys(names)))
        if unknown := self.columns.keys() - ROLES:
            raise UsageError(notice("no_such_role", role=min(unknown), roles=", ".join(ROLES)))
        try:
            "".encode(self.text_encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"{self.text_encoding!r} is not a text encoding. Try utf-8, gbk, big5 or utf-16."
            ) from None
        if self.speaker_table is not None:  # as text, it can be written to a journal
            object.__setattr__(self, "speaker_table", os.fspath(self.speaker_table))

    @property
    def named(self) -> dict[str, str]:
        """Role -> column, with the label among the roles."""
        return ({} if self.label is None else {"label": self.label}) | dict(self.columns)


class Relabelling:
    """Applies a layout's choices, and remembers the labels it met so as to catch a typo."""

    def __init__(self, layout: Layout) -> None:
        self._keep = set(map(_chosen, layout.keep))
        self._drop = set(map(_chosen, layout.drop))
        self._merge = {_chosen(old): _chosen(new) for old, new in layout.merge.items()}
        self._met: dict[str | None, tuple[str | None, bool]] = {}

    def apply(self, clips: Iterable[Clip]) -> Iterator[Clip]:
        if not (self._keep or self._drop or self._merge):
            yield from clips
            return
        for clip in clips:
            if clip.label not in self._met:
                self._met[clip.label] = self._decide(clip.label)
            label, wanted = self._met[clip.label]
            if wanted or (clip.problem and label is None):
                yield clip if label == clip.label else replace(clip, label=label)

    def check(self, provinces: Collection[str]) -> None:
        """Refuse a name that matched no clip. One merge of all provinces serves any corpus."""
        old = {name for label in self._met for name in _lineage(label)}
        met = old | {name for label, _ in self._met.values() for name in _lineage(label)}
        for reason, unmatched in [
            ("merge_matches_nothing", self._merge.keys() - old - set(provinces)),
            ("keep_matches_nothing", self._keep - met),
            ("drop_matches_nothing", self._drop - met),
        ]:
            if unmatched:
                names, labels = ", ".join(sorted(unmatched)), ", ".join(sorted(met))
                raise UsageError(notice(reason, names=names, labels=labels or "(no labels)"))

    def _decide(self, old: str | None) -> tuple[str | None, bool]:
        new = next((self._merge[name] for name in _lineage(old) if name in self._merge), old)
        names = {*_lineage(old), *_lineage(new)}
        return new, not names & self._drop and bool(names & self._keep or not self._keep)


def _lineage(label: str | None) -> Iterator[str]:
    """The label, then each of its parents."""
    while label:
        yield label
        label = label.rpartition("/")[0]


def _chosen(name: str) -> str:
    if not (label := to_label(name)):
        raise UsageError(f"{name!r} means no label, so it cannot be kept, dropped or merged.")
    if label.count("/") >= MAX_LABEL_LEVELS:
        raise UsageError(notice("label_too_deep", where=f"{label[:20]}...", limit=MAX_LABEL_LEVELS))
    return label
