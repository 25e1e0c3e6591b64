from pathlib import Path
from typing import Annotated

from typer import Option

from kouyin import methods
from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.description import show_training
from kouyin.cli.terminal import progress_bars, say
from kouyin.corpus import Layout
from kouyin.errors import UsageError
from kouyin.result import to_json


@options.group("layout", options.layout)
@options.group("listening", options.listening)
@options.group("settings", options.settings)
def train(
    corpora: options.Corpora,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[str, Option(metavar="NAME", help=", ".join(methods.NAMES))] = "neural",
    seed: options.Seed = 0,
    clips_per_speaker: options.ClipsPerSpeaker = None,
    as_json: options.Json = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    settings: dict[str, str],
    listening: Listening,
    layout: Layout,
) -> None:
    """Learn the accents of labelled corpora."""
    from kouyin.model.file import is_model
    from kouyin.training.train import train

    options.check_writable(out)
    if out.is_file() and out.stat().st_size and out.suffix != ".kouyin" and not is_model(out):
        raise UsageError(f"{out} is not a model, so it will not be overwritten")
    with progress_bars() as progress:
        model = train(
            corpora,
            method=method,
            settings=settings,
            layout=layout,
            listening=listening,
            clips_per_speaker=clips_per_speaker,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    model.save(out)
    if as_json:
        print(to_json(model.describe()))
    else:
        say(f"Wrote {out} ({method}).")
        show_training(model.training)
