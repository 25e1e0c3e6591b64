from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kouyin import methods
from kouyin.cli import options
from kouyin.cli.evaluation_tables import show_evaluation
from kouyin.cli.terminal import note, print_json, progress_bars


@options.group("data", options.data)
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
    durations: Annotated[bool, Option(help="Measure accuracy by seconds of speech.")] = True,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page too.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
    settings: dict[str, str],
    data: dict[str, Any],
) -> None:
    """Measure a model, or compare methods, on unseen speakers."""
    from kouyin.evaluation.evaluate import evaluate

    options.check_writable(report, ".html", ".htm", force=force)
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
            durations=durations,
            progress=progress,
            **data,
        )
    try:
        if as_json:
            print_json(evaluation.to_dict())
        else:
            show_evaluation(evaluation, list(swept))
    finally:  # a pipe that `head` has closed must not cost the page
        if report:
            from kouyin.report import write_report

            write_report(evaluation, report, force=force, workers=data["workers"])
            note(f"Wrote {report}.")
