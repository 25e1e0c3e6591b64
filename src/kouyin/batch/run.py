"""A run: list the inputs, strike off what is written, hear the rest, and give verdicts."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.batch.inputs import is_from_a_folder, list_inputs, with_speakers
from kouyin.batch.listener import hear_rows
from kouyin.batch.plan import Plan, Row, open_plan
from kouyin.corpus import Clip, Layout
from kouyin.decision.rule import Priors
from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.model import Hearing, Model, load
from kouyin.result import Result
from kouyin.workers import Progress, open_workers, quiet

if TYPE_CHECKING:
    from kouyin.batch.output import Receipt

Inputs = StrPath | Iterable[StrPath | Clip]
_LOG = logging.getLogger("kouyin")


class Verdict(NamedTuple):
    row: Row
    result: Result
    failed: bool
    """Whether any clip did. A speaker may have an answer all the same."""


@dataclass
class Summary:
    """Counts of the rows for a run's inputs."""

    written: int = 0
    resumed: int = 0
    """Those that an earlier run wrote."""
    failed: int = 0
    """Those, of either kind, with a clip that could not be read."""


def identify_all(
    inputs: Inputs, model: Model | StrPath | None = None, **options: Any
) -> Iterator[Result]:
    """Results for audio files, folders and corpora, in order. The keywords are those of `Batch`."""
    return (verdict.result for verdict in Batch(_loaded(model), **options).verdicts(inputs))


def identify_to_file(
    inputs: Inputs, out: StrPath, model: Model | StrPath | None = None, **options: Any
) -> Summary:
    """Write the results of `identify_all` to a .jsonl or .csv file, or resume doing so."""
    return Batch(_loaded(model), **options).write(inputs, out)


@dataclass(frozen=True)
class Batch:
    model: Model
    by_speaker: bool = False
    priors: Priors | None = None
    listening: Listening = Listening()
    """With `by_speaker`, its `max_speech` is for each speaker."""
    layout: Layout | None = None
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = quiet

    def __post_init__(self) -> None:
        self.model.decision.hierarchy.priors(self.priors or {})  # refuses bad ones
        if self.workers is not None and self.workers < 1:
            raise UsageError("workers must be 1 or more")

    def verdicts(self, inputs: Inputs) -> Iterator[Verdict]:
        with self._plan(_several(inputs)) as plan:
            yield from self._work(plan)

    def write(self, inputs: Inputs, out: StrPath) -> Summary:
        # Imported here to keep the lock's library out of the start-up time for one file.
        from kouyin.batch.formats import format_of
        from kouyin.batch.output import Receipt, open_output

        path = Path(out)
        # On resuming, a shell's `*` takes in the file of results.
        wanted = (given for given in _several(inputs) if not _is_same_file(given, path))
        with (
            open_output(path, format_of(path, self.model.labels), self._settings) as output,
            self._plan(wanted) as plan,
        ):
            summary = _strike_off(plan, output.receipts(), path)
            output.resume()
            with closing(self._work(plan)) as verdicts:
                for row, result, failed in verdicts:
                    output.write(result, Receipt(row.key, row.content, failed))
                    summary.written += 1
                    summary.failed += failed
            output.finish()
        return summary

    @property
    def _settings(self) -> dict[str, object]:
        """All that can change a row."""
        return {
            "model": self.model.checksum,
            "--by-speaker": self.by_speaker,
            "priors": dict(self.priors or {}),
            "audio options": asdict(self.listening),
            "corpus options": asdict(self.layout or Layout()),
        }

    def _plan(self, inputs: Iterable[StrPath | Clip]) -> AbstractContextManager[Plan]:
        layout = self.layout or Layout()
        listed = list_inputs(inputs, layout)
        if self.by_speaker:
            listed = with_speakers(listed, layout, self.model.decision.hierarchy.nodes)
        return open_plan(listed, self.by_speaker)

    def _work(self, plan: Plan) -> Generator[Verdict, None, None]:
        if not (total := len(plan)):
            return
        progress, done = self.progress if total > 1 else quiet, 0
        with open_workers(self.workers, self.scheduler) as workers:
            self.model.method.prepared(self.progress)
            progress("Identifying", done, total)
            for row, heard in hear_rows(self.model, self.listening, plan, workers):
                yield self._verdict(row, heard)
                done += len(row.clips)
                progress("Identifying", done, total)

    def _verdict(self, row: Row, heard: list[Hearing]) -> Verdict:
        clip = row.clips[0]
        pooled = bool(self.by_speaker and clip.speaker)
        named = (_naming(own, each, pooled) for own, each in zip(row.clips, heard, strict=False))
        hearing = sum(named, Hearing())
        place = Recording(clip.path, self.listening).place
        # The corpus tells apart two speakers who have the same id.
        place |= {"path": clip.corpus} if pooled else {"id": clip.id, **clip.part}
        place["clips"] = len(heard) if self.by_speaker else None
        result = replace(self.model.verdict(hearing, self.priors), speaker=clip.speaker, **place)
        return Verdict(row, result, hearing.failures > 0)


def _naming(clip: Clip, hearing: Hearing, pooled: bool) -> Hearing:
    """Say which clip failed, unless the row's path says it all."""
    if not hearing.error:
        return hearing
    where = [None if is_from_a_folder(clip) else clip.origin, clip.path if pooled else None]
    return replace(hearing, error=": ".join(filter(None, [*where, hearing.error])))


def _strike_off(plan: Plan, receipts: Iterable["Receipt"], path: Path) -> Summary:
    summary, strays, good_strays = Summary(), 0, 0
    for receipt in receipts:
        if (row := plan.take(receipt.key)) is None:
            strays += 1
            good_strays += not receipt.failed
        elif row.content != receipt.content:
            raise UsageError(
                f"the clips of speaker {row.clips[0].speaker} have changed since their row "
                f"was written to {path}. Name another file."
            )
        else:
            summary.resumed += 1
            summary.failed += receipt.failed
    if good_strays and not summary.resumed:
        raise UsageError(f"{path} holds the results of other inputs. Name another file.")
    if strays:
        _LOG.warning("%s keeps rows for inputs that are no longer listed: %d.", path, strays)
    return summary


def _loaded(model: Model | StrPath | None) -> Model:
    return model if isinstance(model, Model) else load(model)


def _several(inputs: Inputs) -> Iterable[StrPath | Clip]:
    return [inputs] if isinstance(inputs, str | os.PathLike) else inputs


def _is_same_file(given: StrPath | Clip, path: Path) -> bool:
    try:
        return not isinstance(given, Clip) and path.samefile(given)
    except (OSError, ValueError):
        return False
