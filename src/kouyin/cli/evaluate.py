from pathlib import Path
from typing import Annotated

from typer import Option

from kouyin import methods
from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.evaluation_tables import show_evaluation
from kouyin.cli.terminal import progress_bars
from kouyin.corpus import Layout
from kouyin.result import to_json


@options.group("layout", options.layout)
@options.group("listening", options.listening)
@options.group("settings", options.settings)
def evaluate(
    corpora: options.Corpora,
    *,
    model_file: Annotated[
        str | None,
        Option("--model", metavar="FILE", help="Score this model, or `built-in`; train nothing."),
    ] = None,
    method: Annotated[
        list[str] | None, options.repeated("--method", "NAME", f"{', '.join(methods.NAMES)}.")
    ] = None,
    sweep: Annotated[
        list[str] | None, options.repeated("--sweep", "NAME=A,B", "Try each value of a setting.")
    ] = None,
    folds: Annotated[int, Option(metavar="K", min=2, help="Folds of speakers.")] = 5,
    hold_out: Annotated[
        str | None, Option(metavar="CORPUS", help="Test on this corpus and train on the others.")
    ] = None,
    different_speakers: Annotated[
        bool,
        Option(
            "--different-speakers", help="Vouch that ids the model knows are other people here."
        ),
    ] = False,
    durations: Annotated[bool, Option(help="Measure accuracy by seconds of speech.")] = True,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page too.")] = None,
    seed: options.Seed = 0,
    clips_per_speaker: options.ClipsPerSpeaker = None,
    as_json: options.Json = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    settings: dict[str, str],
    listening: Listening,
    layout: Layout,
) -> None:
    """Measure a model, or compare methods, on unseen speakers."""
    from kouyin.evaluation.evaluate import evaluate

    options.check_writable(report, ".html", ".htm")
    swept = {name: options.commas([v]) for name, v in options.pairs("--sweep", sweep).items()}
    with progress_bars() as progress:
        evaluation = evaluate(
            corpora,
            model=model_file,
            method=options.commas(method),
            settings=settings,
            sweep=swept,
            folds=folds,
            hold_out=hold_out,
            different_speakers=different_speakers,
            durations=durations,
            layout=layout,
            listening=listening,
            clips_per_speaker=clips_per_speaker,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    try:
        if as_json:
            print(to_json(evaluation.to_dict()))
        else:
            show_evaluation(evaluation.to_dict(), list(swept))
    finally:  # a pipe that `head` has closed must not cost the page
        if report:
            from kouyin.report import write_report

            write_report(evaluation, report)
