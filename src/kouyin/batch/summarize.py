"""A file of results, counted: the mix of accents, and what became of the audio."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from kouyin.batch.provenance import built_in_model, settings_of
from kouyin.corpus import Clip, Layout
from kouyin.corpus.tables import lines, open_table
from kouyin.decision.decision import Priors
from kouyin.decision.hierarchy import Hierarchy
from kouyin.errors import KouyinError, UsageError
from kouyin.files import StrPath
from kouyin.metrics.intervals import Estimate
from kouyin.metrics.shares import ShareCounter
from kouyin.model import Model, load
from kouyin.result import Result, Status, html_table
from kouyin.words import PYTHON, Notice, Wording, notice

_BATCH = 20_000
_SUPPOSED_SPEAKERS = 15  # a label, behind the probabilities of a model that is not at hand
_LEAST_PRIOR = 0.01  # with 0, a label could never be the answer
_UNRECORDED = "unrecorded"  # 0.1.0 gave no reasons


@dataclass
class Amount:
    clips: int = 0
    hours: float = 0
    """Of speech."""


@dataclass(frozen=True, repr=False)
class Mix:
    """What `summarize` returns.

    Attributes
    ----------
    shares, shares_by_hours
        For each label and parent, its share of the speakers and of the speech: `value`, from 0 to
        1, with `low` and `high` for a 95% interval.
    statuses, reasons
        The `clips` and `hours` of speech that each had.
    notices
        What the shares rest on.
    """

    shares: dict[str, Estimate]
    shares_by_hours: dict[str, Estimate]
    statuses: dict[str, Amount]
    reasons: dict[str, Amount]
    notices: list[Notice]

    @property
    def priors(self) -> dict[str, float]:
        """The shares of the finest labels, to give `identify` on more audio of the same kind."""
        leaves = Hierarchy(self.shares).leaves
        least = min(_LEAST_PRIOR, 0.2 / max(len(leaves), 1))
        own = {leaf: max(self.shares[leaf].value, least) for leaf in leaves}
        return {leaf: round(share / sum(own.values()), 3) for leaf, share in own.items()}

    def to_dict(self, wording: Wording = PYTHON) -> dict[str, Any]:
        shares = {
            name: {k: {"estimate": e.value, "low": e.low, "high": e.high} for k, e in own.items()}
            for name, own in (("shares", self.shares), ("shares_by_hours", self.shares_by_hours))
        }
        amounts = {
            name: {key: asdict(amount) for key, amount in own.items()}
            for name, own in (("statuses", self.statuses), ("reasons", self.reasons))
        }
        message = " ".join(each.worded(wording) for each in self.notices)
        return {**shares, "priors": self.priors, **amounts, "message": message or None}

    def __repr__(self) -> str:
        shares = (f"{label}: {share}" for label, share in self.shares.items())
        return "\n".join([*shares, *map(str, self.notices)])

    def _repr_html_(self) -> str:
        rows = [(label, share, self.shares_by_hours[label]) for label, share in self.shares.items()]
        return html_table(" ".join(map(str, self.notices)), ("label", "speakers", "hours"), rows)


class _Row(msgspec.Struct, gc=False):
    status: Status
    speech_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    probabilities: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1.001)]]
    path: str | None = None
    speaker: str | int | None = None
    clips: int | None = None
    voice: int | None = None
    reason: str | None = _UNRECORDED

    @property
    def votes(self) -> bool:
        """An unsure row counts too. Without those, the accents that are hard to tell would lose."""
        is_heard = self.status in ("ok", "uncertain") and self.reason != "several_voices"
        return is_heard and self.speech_seconds > 0

    @property
    def person(self) -> str | None:
        """None if the row stands alone: it names nobody, or is already a speaker's or a voice's."""
        if self.speaker is None or self.clips or self.voice:
            return None
        return Clip(self.path or "", speaker=str(self.speaker)).speaker_key


def summarize(
    results: StrPath | Iterable[Result],
    *,
    model: Model | StrPath | None = None,
    priors: Priors | None = None,
) -> Mix:
    """Estimate the mix of accents in a collection, corrected for the model's errors.

    Parameters
    ----------
    results
        A file that `identify` wrote, which is read as a stream, or the results themselves.
    model, priors
        Those that gave the results. A file from `identify_to_file` records both.

    Examples
    --------
    >>> kouyin.summarize(kouyin.identify_all(["call.m4a", "other.m4a"])).statuses["ok"].clips
    2
    """
    if isinstance(results, str | os.PathLike):
        rows, recorded = _read(Path(results)), settings_of(Path(results))
    else:
        rows, recorded = (msgspec.convert(result.to_dict(), _Row) for result in results), {}
    priors = priors or recorded.get("priors") or {}
    statuses, reasons = defaultdict[str, Amount](Amount), defaultdict[str, Amount](Amount)

    def voters() -> Iterator[_Row]:
        for row in rows:
            reason = [reasons[row.reason]] if row.reason and row.status != "ok" else []
            for amount in (statuses[row.status], *reason):
                amount.clips += row.clips or 1
                amount.hours += row.speech_seconds / 3600
            if row.votes:
                yield row

    if not (first := next(rest := voters(), None)):
        return Mix({}, {}, dict(statuses), dict(reasons), [notice("nothing_to_count")])
    tree, rest = Hierarchy(first.probabilities), chain([first], rest)
    if len(tree.leaves) < 2:
        raise KouyinError(notice("results_of_two_models"))
    if not (tilt := tree.priors(priors) / tree.even_priors).all():
        raise UsageError(notice("prior_of_zero"))
    counter, notices = _counter(tree, first, recorded, None if model is None else load(model))
    done = unnamed = 0
    while batch := list(islice(rest, _BATCH)):
        said = np.array(
            [[r.probabilities.get(leaf, math.nan) for leaf in tree.leaves] for r in batch]
        )
        if not (np.abs(said.sum(axis=1) - 1) < 0.05).all():
            raise KouyinError(notice("results_of_two_models"))
        said /= tilt
        keys = b"".join(_digest(row.person or number) for number, row in enumerate(batch, done))
        seconds = np.array([row.speech_seconds for row in batch])
        counter.add(said / said.sum(axis=1, keepdims=True), seconds, np.frombuffer(keys, "<u8"))
        done += len(batch)
        unnamed += sum(row.speaker is None and not row.voice for row in batch)
    if unnamed:
        notices.append(notice("rows_as_speakers", count=unnamed))
    notices.append(notice("shares_hold_if"))
    return Mix(counter.by_speaker(), counter.by_hours(), dict(statuses), dict(reasons), notices)


def _counter(
    tree: Hierarchy, first: _Row, recorded: dict[str, Any], given: Model | None
) -> tuple[ShareCounter, list[Notice]]:
    """With the errors of the model that gave the rows, if that can be told."""
    model = given or built_in_model(recorded)
    fits = list(tree.leaves) == model.labels
    fits &= recorded.get("model", model.checksum) == model.checksum
    if given and not fits:
        raise UsageError(notice("not_their_model"))
    if held_out := recorded.get("held_out"):
        return ShareCounter(tree, held_out, 0), []
    is_supposed = not (given or recorded)
    if not fits or (is_supposed and first.reason == _UNRECORDED):
        return ShareCounter(tree, {}, _SUPPOSED_SPEAKERS), [notice("model_not_known")]
    speakers: dict[str | None, int] = defaultdict(int)
    for group in model.training["data"]:
        speakers[group["label"]] += group["speakers"]
    notices = [notice("built_in_supposed")] if is_supposed else []
    notices += [] if model.held_out else [notice("errors_not_kept")]
    return ShareCounter(tree, model.held_out, min(speakers[x] for x in tree.leaves)), notices


def _digest(person: str | int) -> bytes:
    return hashlib.blake2b(ascii(person).encode(), digest_size=8).digest()


def _read(path: Path) -> Iterator[_Row]:
    if not path.is_file():
        raise KouyinError(notice("no_results", path=str(path)))
    is_table = path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".xlsx", ".parquet"))
    failure, is_any = None, False
    for number, row in _table_rows(path) if is_table else _json_rows(path):
        if failure:
            break
        if isinstance(row, str):
            failure = notice("not_results", path=str(path), row=number, cause=row)
        else:
            is_any = True
            yield row
    else:
        if is_any or not failure:  # a run that is still going may have written half of its last row
            return
    raise KouyinError(failure)


def _json_rows(path: Path) -> Iterator[tuple[int, _Row | str]]:
    decode = msgspec.json.Decoder(_Row).decode
    for number, line in enumerate(lines(path, Layout()), 1):
        if line.strip():
            try:
                yield number, decode(line)
            except msgspec.MsgspecError as error:
                yield number, str(error)


def _table_rows(path: Path) -> Iterator[tuple[int, _Row | str]]:
    table = open_table(path, Layout())
    fields = {name: at for at, name in enumerate(table.header) if name in _Row.__struct_fields__}
    parts = [(name.partition("probabilities."), at) for at, name in enumerate(table.header)]
    labels = {label: at for (before, _, label), at in parts if label and not before}
    for number, cells in table.rows:
        if isinstance(cells, Notice) or not any(cells):
            continue
        cells += [""] * (len(table.header) - len(cells))
        row: dict[str, Any] = {name: cells[at] or None for name, at in fields.items()}
        said = {label: cells[at].replace(",", ".") for label, at in labels.items() if cells[at]}
        seconds = (row.get("speech_seconds") or "").replace(",", ".")
        try:
            row |= {"probabilities": said, "speech_seconds": seconds}
            read = msgspec.convert(row, _Row, strict=False)
            yield (
                number,
                "its probabilities are missing" if read.votes and len(said) < len(labels) else read,
            )
        except msgspec.MsgspecError as error:
            yield number, str(error)
