from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kouyin import methods
from kouyin.cli import options
from kouyin.cli.display import show_training
from kouyin.cli.terminal import print_json, progress_bars, say
from kouyin.errors import ModelError
from kouyin.files import check_output, writing


@options.group("data", options.data)
@options.group("settings", options.settings)
def train(
    corpora: options.Corpora,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    force: options.Force = False,
    base: Annotated[
        str | None,
        Option("--from", metavar="FILE", help="Adapt this model, or `built-in`: for few speakers."),
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help=", ".join(methods.NAMES))] = "neural",
    outside: Annotated[
        list[Path] | None,
        Option(metavar="CORPUS", help="Speech in other languages, to learn what to refuse."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Learn only from these parts: train,dev.")
    ] = None,
    as_json: options.Json = False,
    settings: dict[str, str],
    data: dict[str, Any],
) -> None:
    """Learn the accents of labelled corpora."""
    from kouyin.training.train import train

    check_output(out, force=force, ours=_intact_model)
    with progress_bars() as progress:
        data |= {"outside": outside or None, "split": split, "progress": progress}
        model = train(corpora, base=base, method=method, settings=settings, **data)
    with writing(out, force=force, ours=_intact_model) as (part,):
        model.save(part)
    if as_json:
        print_json(model.describe())
    else:
        say(f"Wrote {out} ({method}).")
        show_training(model)


def _intact_model(path: Path) -> bool:
    """A model carries its own checksum, wherever and whenever it was written."""
    from kouyin.model.file import read

    try:
        read(path)
    except ModelError:
        return False
    return True
