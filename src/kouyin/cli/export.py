from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.terminal import progress_bars, say
from kouyin.corpus import Layout
from kouyin.words import COMMAND_LINE


@options.group("layout", options.layout)
@options.group("listening", options.listening)
def export(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT", help="An audio file, a folder or a corpus.")
    ],
    *,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the CSV files go.")],
    force: options.Force = False,
    what: Annotated[
        list[str] | None,
        options.repeated("--what", "NAME,...", "Of embeddings, mfcc, pitch and contours."),
    ] = None,
    model_file: options.ModelFile = None,
    pitch_range: options.PitchRange = None,
    workers: options.WorkerCount = None,
    listening: Listening,
    layout: Layout,
) -> None:
    """Write embeddings, MFCCs, pitch and pitch contours as CSV."""
    from kouyin.analysis.export import export

    with progress_bars() as progress:
        done = export(
            inputs,
            out,
            what=options.commas(what),
            model=model_file,
            layout=layout,
            listening=listening,
            pitch_range=pitch_range,
            workers=workers,
            force=force,
            progress=progress,
            wording=COMMAND_LINE,
        )
    names = ", ".join(path.name for path in done.files)
    say(f"Wrote {names} in {out}: {done.clips - len(done.failed)} of {done.clips} clips.")
    raise Exit(int(bool(done.failed)))
