"""Keeping, dropping and merging labels without editing the corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kouyin.corpus.clip import Clip
from kouyin.corpus.common_voice import PROVINCES
from kouyin.corpus.layout import Layout
from kouyin.corpus.values import to_label
from kouyin.errors import UsageError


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

    def check(self) -> None:
        """Refuse a name that matched none of the clips so far."""
        old = {name for label in self._met for name in _lineage(label)}
        new = {name for label, _ in self._met.values() for name in _lineage(label)}
        for option, unmatched in [
            # One merge of all provinces must serve corpora that lack some of them.
            ("--merge", self._merge.keys() - old - set(PROVINCES.values())),
            ("--keep", self._keep - old - new),
            ("--drop", self._drop - old - new),
        ]:
            if unmatched:
                raise UsageError(
                    f"{option} {', '.join(sorted(unmatched))} matches no label. "
                    f"The labels are: {', '.join(sorted(old | new)) or 'none'}."
                )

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
    if label := to_label(name):
        return label
    raise UsageError(f"{name!r} stands for a missing label; it cannot be kept, dropped or merged.")
