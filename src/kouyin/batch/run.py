"""A run: list the inputs, keep the rows that still hold, and score the rest."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass
from pathlib import Path

from kouyin.audio.listening import Listening
from kouyin.batch.inputs import list_inputs, with_speakers
from kouyin.batch.plan import Plan, open_plan
from kouyin.batch.scoring import Outcome, Scorer
from kouyin.corpus import Clip, Layout
from kouyin.decision.rule import Priors
from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.model import Model, load
from kouyin.result import Result
from kouyin.workers import Progress, limit_workers, open_workers, quiet

Inputs = StrPath | Iterable[StrPath | Clip]


@dataclass
class Summary:
    """Counts of the rows for a run's inputs."""

    written: int = 0
    resumed: int = 0
    """Those that an earlier run wrote, and that still hold."""
    failed: int = 0
    """Those with a clip that could not be read. The next run tries them again."""


def identify_all(
    inputs: Inputs,
    model: Model | StrPath | None = None,
    *,
    by_speaker: bool = False,
    priors: Priors | None = None,
    listening: Listening = Listening(),
    layout: Layout | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> Iterator[Result]:
    """Identify the accent of every clip in audio files, folders and corpora.

    Parameters
    ----------
    inputs : path, or iterable of paths and Clips
        Audio files, folders and corpora.
    model : Model or path, optional
        By default, the built-in Mandarin model.
    by_speaker : bool
        Give one result for all the clips of each speaker.
    priors : mapping of str to float, optional
        The share of each label, from 0 to 1, among the speakers that you expect.
    listening : Listening
        Which part of each recording to use. With `by_speaker`, its `max_speech` (in seconds) is
        for each speaker.
    layout : Layout, optional
        How to read a corpus whose columns or folders have unusual names.
    workers : int, optional
        How many clips to score at a time. By default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then score the clips.
    progress : callable
        Called with the name of a step, how much of it is done, and its total or None.

    Returns
    -------
    iterator of Result
        In the order of the inputs. A clip that cannot be read has the status `error`.

    Examples
    --------
    >>> for result in identify_all("corpus/", by_speaker=True):  # doctest: +SKIP
    ...     print(result.speaker, result.accent)
    """
    batch = Batch(_load(model), by_speaker, priors, listening, layout, workers, scheduler, progress)
    return (result for outcome in batch.run(inputs) for result in outcome.results)


def identify_to_file(
    inputs: Inputs,
    out: StrPath,
    model: Model | StrPath | None = None,
    *,
    force: bool = False,
    by_speaker: bool = False,
    priors: Priors | None = None,
    listening: Listening = Listening(),
    layout: Layout | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> Summary:
    """Write the results of `identify_all` to a file, or bring that file up to date.

    The same call again does only the clips that are new, have changed or have failed.

    Parameters
    ----------
    inputs, model
        As for `identify_all`.
    out : path
        A name that ends in .jsonl or .csv.
    force : bool
        Start again if `out` cannot be resumed, because it was edited, is not kouyin's, or is from
        another model, other settings or other inputs. By default, that raises `UsageError`.
    by_speaker, priors, listening, layout, workers, scheduler, progress
        As for `identify_all`.

    Returns
    -------
    Summary
        How many rows were `written`, `resumed` and `failed`.

    Examples
    --------
    >>> identify_to_file(["corpus/", "call.m4a"], "results.csv")  # doctest: +SKIP
    Summary(written=120, resumed=0, failed=0)
    """
    batch = Batch(_load(model), by_speaker, priors, listening, layout, workers, scheduler, progress)
    return batch.write(inputs, out, force)


@dataclass(frozen=True)
class Batch:
    """The options of `identify_all`."""

    model: Model
    by_speaker: bool = False
    priors: Priors | None = None
    listening: Listening = Listening()
    layout: Layout | None = None
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = quiet

    def __post_init__(self) -> None:
        self.model.decision.hierarchy.priors(self.priors or {})  # refuses bad ones
        if self.workers is not None and self.workers < 1:
            raise UsageError("workers must be 1 or more")

    def run(self, inputs: Inputs) -> Iterator[Outcome]:
        with self._plan(_several(inputs)) as plan:
            yield from self._score(plan)

    def write(self, inputs: Inputs, out: StrPath, force: bool) -> Summary:
        # Imported here to keep the lock's library out of the start-up time for one file.
        from kouyin.batch.formats import format_of
        from kouyin.batch.output import Record, open_output

        path = Path(out)
        form = format_of(path, self.model.labels)
        # On resuming, a shell's `*` takes in the file of results.
        wanted = (given for given in _several(inputs) if not _is_same_file(given, path))
        with (
            open_output(path, form, self._settings, Batch(self.model)._settings) as output,
            self._plan(wanted) as plan,
        ):
            summary = Summary(resumed=output.resume(plan, force))
            with closing(self._score(plan)) as outcomes:
                for group, results, failed in outcomes:
                    rows = list(map(form.encode, results))
                    output.append(Record(group.key, group.signature, failed, rows))
                    summary.written += len(rows)
                    summary.failed += failed * len(rows)
            output.sync()
        return summary

    @property
    def _settings(self) -> dict[str, object]:
        """All that can change a row."""
        return {
            "model": self.model.checksum,
            "by_speaker": self.by_speaker,
            "priors": dict(self.priors or {}),
            **asdict(self.listening),
            **asdict(self.layout or Layout()),
        }

    def _plan(self, inputs: Iterable[StrPath | Clip]) -> AbstractContextManager[Plan]:
        layout = self.layout or Layout()
        listed = list_inputs(inputs, layout)
        if self.by_speaker:
            listed = with_speakers(listed, layout, self.model.decision.hierarchy.nodes)
        return open_plan(listed, self.by_speaker)

    def _score(self, plan: Plan) -> Generator[Outcome, None, None]:
        if not (total := len(plan)):
            return
        progress, done = self.progress if total > 1 else quiet, 0
        scorer = Scorer(self.model, self.listening, self.by_speaker)
        with open_workers(self.workers, self.scheduler) as workers:
            with limit_workers(self.workers):
                self.model.method.prepared(self.progress)
            progress("Identifying", done, total)
            for outcome in scorer.outcomes(plan, self.priors, workers):
                yield outcome
                done += len(outcome.group.clips)
                progress("Identifying", done, total)


def _load(model: Model | StrPath | None) -> Model:
    return model if isinstance(model, Model) else load(model)


def _several(inputs: Inputs) -> Iterable[StrPath | Clip]:
    return [inputs] if isinstance(inputs, str | os.PathLike) else inputs


def _is_same_file(given: StrPath | Clip, path: Path) -> bool:
    try:
        return not isinstance(given, Clip) and path.samefile(given)
    except (OSError, ValueError):
        return False
