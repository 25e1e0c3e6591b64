import codecs
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kouyin import methods
from kouyin.cli import options
from kouyin.cli.evaluation_tables import show_evaluation
from kouyin.cli.terminal import note, print_json, progress_bars
from kouyin.files import csv_line, untouched, writing
from kouyin.parquet import pyarrow
from kouyin.result import to_json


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
    split: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Test on this part and train on `train`; a sweep picks on `dev`."
        ),
    ] = None,
    durations: Annotated[bool, Option(help="Measure accuracy by seconds of speech.")] = True,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page too.")] = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write every clip's probabilities: .csv, .jsonl or .parquet."),
    ] = None,
    tables: Annotated[Path | None, Option(metavar="FOLDER", help="Write tables as CSV.")] = None,
    figures: Annotated[Path | None, Option(metavar="FOLDER", help="Write figures as SVG.")] = None,
    lang: options.Language = "en",
    force: options.Force = False,
    as_json: options.Json = False,
    settings: dict[str, str],
    data: dict[str, Any],
) -> None:
    """Measure a model, or compare methods, on unseen speakers."""
    from kouyin.evaluation.evaluate import evaluate
    from kouyin.evaluation.tables import TABLES

    options.check_writable(report, ".html", ".htm", force=force)
    options.check_writable(predictions, ".csv", ".jsonl", ".parquet", force=force)
    options.check_writable(figures and figures / "accuracy.svg", ".svg", force=force)
    if predictions and predictions.suffix.lower() == ".parquet":
        pyarrow(predictions)
    files = {tables / f"{name}.csv": name for name in TABLES} if tables else {}
    for file in files:
        options.check_writable(file, ".csv", force=force)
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
            split=split,
            durations=durations,
            progress=progress,
            **data,
        )
    try:
        if as_json:
            print_json(evaluation.to_dict())
        else:
            show_evaluation(evaluation, list(swept))
    finally:  # a pipe that `head` has closed must not cost the files
        for file, name in (files | ({predictions: "predictions"} if predictions else {})).items():
            if rows := evaluation.table(name):
                _write_table(file, rows, force)
            elif file.is_file() and untouched(file):  # it is of an earlier evaluation
                file.unlink()
        if report:
            from kouyin.report import write_report

            write_report(evaluation, report, lang=lang, force=force, workers=data["workers"])
            note(f"Wrote {report}.")
        if figures:
            from kouyin.report import write_figures

            write_figures(evaluation, figures, lang=lang, force=force, workers=data["workers"])
            note(f"Wrote the figures to {figures}.")


def _write_table(path: Path, rows: list[dict[str, Any]], force: bool) -> None:
    with writing(path, force=force) as (part,), part.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            arrow = pyarrow(path)
            arrow.parquet.write_table(arrow.Table.from_pylist(rows), file)
        elif path.suffix.lower() == ".jsonl":
            file.writelines(f"{to_json(row)}\n".encode() for row in rows)
        else:
            file.write(codecs.BOM_UTF8 + csv_line(rows[0]))
            file.writelines(csv_line(row.values()) for row in rows)
    note(f"Wrote {path}.")
