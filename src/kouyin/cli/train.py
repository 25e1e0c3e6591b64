from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kouyin import methods
from kouyin.cli import options
from kouyin.cli.description import show_training
from kouyin.cli.terminal import progress_bars, say
from kouyin.errors import UsageError
from kouyin.result import to_json


@options.group("intake", options.intake)
@options.group("settings", options.settings)
def train(
    corpora: options.Corpora,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[str, Option(metavar="NAME", help=", ".join(methods.NAMES))] = "neural",
    as_json: options.Json = False,
    settings: dict[str, str],
    intake: dict[str, Any],
) -> None:
    """Learn the accents of labelled corpora."""
    from kouyin.model.file import is_model
    from kouyin.training.train import train

    options.check_writable(out)
    if out.is_file() and out.stat().st_size and out.suffix != ".kouyin" and not is_model(out):
        raise UsageError(f"{out} is not a model, so it will not be overwritten")
    with progress_bars() as progress:
        model = train(corpora, method=method, settings=settings, progress=progress, **intake)
    model.save(out)
    if as_json:
        print(to_json(model.describe()))
    else:
        say(f"Wrote {out} ({method}).")
        show_training(model.training)
