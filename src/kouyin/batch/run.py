"""A run: list the inputs, keep the rows that still hold, and score the rest."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from zlib import crc32

from kouyin.audio.listening import Listening
from kouyin.batch.inputs import list_inputs, with_speakers
from kouyin.batch.plan import Plan, open_plan
from kouyin.batch.provenance import beside, built_in_model, packed, settings_of
from kouyin.batch.scoring import Identifier, Outcome
from kouyin.corpus import Clip, Layout, Source, Sources, several
from kouyin.corpus.cells import is_audio
from kouyin.decision.decision import Priors
from kouyin.errors import UsageError
from kouyin.files import StrPath, check_output, writing
from kouyin.methods.contract import are_light
from kouyin.model import Model, load
from kouyin.parquet import pyarrow
from kouyin.result import Result
from kouyin.voices import Diarisation
from kouyin.voices.rttm import read_turns
from kouyin.voices.voiceprint import VoiceSamples, voiceprints
from kouyin.words import PYTHON, Wording, notice
from kouyin.workers import Progress, limit_workers, open_workers, quiet

Inputs = Sources
_LOG = logging.getLogger("kouyin")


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
    by_voice: bool = False,
    voices: int | None = None,
    turns: StrPath | None = None,
    ignore_voice: VoiceSamples = None,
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
    inputs
        Audio files, folders, corpora, DataFrames and `Clip`s. Results come in their order.
    model
        A model or its file. By default, the built-in one.
    by_speaker
        Give one result for all the clips of each speaker. `max_speech` is then for each speaker.
    by_voice
        Give a result for each voice in each clip.
    voices, turns, ignore_voice, priors
        As in `Model.identify_voices`. Turns find their clips by name.
    listening, layout, workers, scheduler, progress
        As in `train`.

    Examples
    --------
    >>> accents = {r.speaker: r.accent for r in kouyin.identify_all("corpus/", by_speaker=True)}
    """
    how = diarisation(inputs, by_voice, voices, turns, ignore_voice, listening)
    batch = Batch(
        load(model), by_speaker, priors, listening, layout, workers, scheduler, progress, how=how
    )
    return (result for outcome in batch.run(inputs) for result in outcome.results)


def identify_to_file(
    inputs: Inputs,
    out: StrPath,
    model: Model | StrPath | None = None,
    *,
    force: bool = False,
    by_speaker: bool = False,
    by_voice: bool = False,
    voices: int | None = None,
    turns: StrPath | None = None,
    ignore_voice: VoiceSamples = None,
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
    inputs, model, by_speaker, by_voice, voices, turns, ignore_voice
        As in `identify_all`.
    priors, listening, layout, workers, scheduler, progress
        As in `identify_all`.
    out
        A name that ends in .jsonl, .csv or .parquet, or by voice in .rttm.
    force
        Start again if `out` was edited, or is from another model, other settings or other inputs.

    Examples
    --------
    >>> kouyin.identify_to_file(["corpus/", "call.m4a"], "results.csv")
    Summary(written=37, resumed=0, failed=0)
    """
    how = diarisation(inputs, by_voice, voices, turns, ignore_voice, listening)
    batch = Batch(
        load(model), by_speaker, priors, listening, layout, workers, scheduler, progress, how=how
    )
    return batch.write(inputs, out, force)


def diarisation(
    inputs: Inputs,
    by_voice: bool,
    voices: int | None,
    turns: StrPath | None,
    ignore_voice: VoiceSamples,
    listening: Listening,
) -> Diarisation:
    """Read the files that the options name, once for the whole run."""
    lone = inputs[0] if isinstance(inputs, list | tuple) and len(inputs) == 1 else inputs
    of_one = isinstance(lone, str | os.PathLike) and is_audio(os.fspath(lone))
    given = None if turns is None else read_turns(turns, of_one=of_one)
    return Diarisation(by_voice, voices, given, voiceprints(ignore_voice, listening))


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
    wording: Wording = PYTHON
    how: Diarisation = Diarisation()

    def __post_init__(self) -> None:
        self.model.decision.hierarchy.priors(self.priors or {})  # refuses bad ones
        if self.workers is not None and self.workers < 1:
            raise UsageError("workers must be 1 or more")
        if self.by_speaker and self.how.by_voice:
            raise UsageError(notice("voice_or_speaker"))

    def run(self, inputs: Inputs) -> Iterator[Outcome]:
        with self._plan(several(inputs)) as plan:
            yield from self._score(plan)

    def write(self, inputs: Inputs, out: StrPath, force: bool) -> Summary:
        # Imported here to keep the lock's library out of the start-up time for one file.
        from kouyin.batch.formats import Rttm, format_of
        from kouyin.batch.output import Record, open_output

        path = Path(out)
        if path.suffix.lower() == ".parquet":
            return self._write_parquet(inputs, path, force)
        if not force and (earlier := self._earlier_model(path)):
            _LOG.warning(notice("results_of_earlier_model", path=path))
            return replace(self, model=earlier).write(inputs, out, force)
        form = format_of(path, self.model.labels, (self.layout or Layout()).carry)
        if isinstance(form, Rttm) and not self.how.by_voice:
            raise UsageError(notice("needs_by_voice"))
        # On resuming, a shell's `*` takes in the file of results.
        wanted = (given for given in several(inputs) if not _is_same_file(given, path))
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

    def _earlier_model(self, path: Path) -> Model | None:
        """A run keeps the built-in model that it began with, through any upgrade."""
        recorded = settings_of(path) if path.is_file() and path.stat().st_size else {}
        if not recorded or recorded.get("model") == self.model.checksum:
            return None
        then, today = built_in_model(recorded), load().checksum
        return then if self.model.checksum == today and then.checksum != today else None

    def _write_parquet(self, inputs: Inputs, path: Path, force: bool) -> Summary:
        """Parquet cannot be added to, so the run itself goes to a hidden file that can."""
        from kouyin.batch.parquet_file import write_parquet

        pyarrow(path)
        check_output(path, force=force)
        rows, carried = beside(path, "jsonl"), (self.layout or Layout()).carry
        summary = self.write(
            (x for x in several(inputs) if not _is_same_file(x, path)), rows, force
        )
        with writing(path, force=force) as (part,):
            nested = {"probabilities": self.model.labels, "input": carried}
            write_parquet(rows, part, nested, self._settings)
        return summary

    @property
    def _settings(self) -> dict[str, object]:
        """All that can change a row, and what `summarize` needs of the model."""
        return {
            "model": self.model.checksum,
            "by_speaker": self.by_speaker,
            "by_voice": self.how.by_voice,
            "voices": self.how.voices,
            "turns": self.how.turns and crc32(repr(self.how.turns).encode()),
            "ignore_voice": sorted(voiceprint.digest for voiceprint in self.how.ignored),
            "priors": dict(self.priors or {}),
            **asdict(self.listening),
            **asdict(self.layout or Layout()),
            "held_out": packed(self.model.held_out),
        }

    def _plan(self, inputs: Iterable[Source | Clip]) -> AbstractContextManager[Plan]:
        layout = self.layout or Layout()
        listed = list_inputs(inputs, layout)
        if self.by_speaker:
            listed = with_speakers(listed, layout, self.model.decision.hierarchy.nodes)
        return open_plan(listed, self.by_speaker)

    def _score(self, plan: Plan) -> Generator[Outcome, None, None]:
        if not (total := len(plan)):
            return
        progress, done = self.progress if total > 1 else quiet, 0
        identifier = Identifier(self.model, self.listening, self.by_speaker, self.wording, self.how)
        light = are_light(self.model.method.streams.values())
        with open_workers(self.workers, self.scheduler, light=light) as workers:
            with limit_workers(self.workers):
                self.model.method.prepared(self.progress)
            progress("Identifying", done, total)
            for outcome in identifier.outcomes(plan, self.priors, workers):
                yield outcome
                done += len(outcome.group.clips)
                progress("Identifying", done, total)


def _is_same_file(given: Source | Clip, path: Path) -> bool:
    try:
        return isinstance(given, str | os.PathLike) and path.samefile(given)
    except (OSError, ValueError):
        return False
