import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.terminal import note, print_json, progress_bars
from kouyin.corpus import Layout
from kouyin.words import COMMAND_LINE

if TYPE_CHECKING:
    from kouyin.batch.run import Batch


@options.group("layout", options.layout)
@options.group("listening", options.listening)
@options.group("priors", options.priors)
def identify(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT", help="An audio file, a folder or a corpus.")
    ],
    *,
    model_file: options.ModelFile = None,
    as_json: options.Json = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write to a .jsonl, .csv, .parquet or .rttm file. The same command resumes.",
        ),
    ] = None,
    force: options.Force = False,
    by_speaker: Annotated[
        bool, Option("--by-speaker", help="One result for all the clips of each speaker.")
    ] = False,
    by_voice: Annotated[
        bool, Option("--by-voice", help="A result for each voice in a recording, with its turns.")
    ] = False,
    voices: Annotated[
        int | None, Option(metavar="N", help="With --by-voice: how many there are.")
    ] = None,
    turns: Annotated[
        Path | None, Option(metavar="FILE.rttm", help="With --by-voice: another diariser's turns.")
    ] = None,
    ignore_voice: Annotated[
        list[Path] | None,
        options.repeated("--ignore-voice", "AUDIO", "A sample of a voice that has no vote."),
    ] = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="Begin here.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Stop here.")] = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    priors: dict[str, float],
    listening: Listening,
    layout: Layout,
    carry: Annotated[
        list[str] | None,
        options.repeated("--carry", "COLUMN", "Repeat a column of the corpus in each result."),
    ] = None,
) -> None:
    """Say which accent each recording sounds like."""
    from kouyin.batch.run import Batch, diarisation
    from kouyin.model import load

    model = load(model_file)
    listening = replace(listening, start=start, end=end)
    how = diarisation(inputs, by_voice, voices, turns, ignore_voice, listening)
    try:
        with progress_bars() as progress:
            batch = Batch(
                model,
                by_speaker,
                priors,
                listening,
                replace(layout, carry=options.commas(carry)),
                workers,
                scheduler,
                progress,
                COMMAND_LINE,
                how,
            )
            failed = _write(batch, inputs, out, force) if out else _print(batch, inputs, as_json)
    except KeyboardInterrupt:
        if out:
            note("Stopped. The same command resumes.")
        os._exit(130)  # every row is flushed, and Python would wait for the clips in progress
    raise Exit(int(failed))


def _write(batch: "Batch", inputs: list[str], out: Path, force: bool) -> bool:
    summary = batch.write(inputs, out, force)
    note(f"Rows in {out}: {summary.written:,} new, {summary.resumed:,} from before.")
    if summary.failed:
        note(f"Of them, {summary.failed:,} failed: the field `message` gives each cause.")
    return summary.failed > 0


def _print(batch: "Batch", inputs: list[str], as_json: bool) -> bool:
    any_failed = False
    for _, results, failed in batch.run(inputs):
        any_failed |= failed
        for result in results:
            if as_json:
                print_json(result.to_dict())
                continue
            from kouyin.cli.display import show_result

            if batch.by_speaker and result.speaker:
                result = replace(result, path=f"{result.path}, speaker {result.speaker}")
            show_result(result)
    return any_failed
