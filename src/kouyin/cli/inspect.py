from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.display import show_census, show_model
from kouyin.cli.terminal import print_json, progress_bars
from kouyin.corpus import Layout
from kouyin.corpus.reading import is_table
from kouyin.errors import CorpusError
from kouyin.words import COMMAND_LINE

# Other tools' models too, so that the error speaks of a model and not of a table.
_MODELS = (".kouyin", ".safetensors", ".onnx", ".pt", ".pth", ".ckpt", ".bin", ".pkl", ".joblib")


@options.group("layout", options.layout)
@options.group("listening", options.listening)
def inspect(
    target: Annotated[
        str, Argument(metavar="CORPUS|MODEL", help="By default, the built-in model.")
    ] = "built-in",
    *,
    as_json: options.Json = False,
    workers: options.WorkerCount = None,
    listening: Listening,
    layout: Layout,
) -> None:
    """Describe a model, or count a corpus and list its problems."""
    from kouyin.model import load
    from kouyin.model.file import is_model
    from kouyin.model.model import BUILT_IN
    from kouyin.training.census import census

    path = Path(target)
    if target in BUILT_IN or (path.suffix in _MODELS and not path.is_dir()) or is_model(path):
        model = load(target)
        print_json(model.describe()) if as_json else show_model(model)
        return
    try:
        with progress_bars() as progress:
            found = census(
                target, layout=layout, listening=listening, workers=workers, progress=progress
            )
    except CorpusError as error:
        if not path.is_file() or is_table(path.name):
            raise
        raise CorpusError(f"{error} It is not a kouyin model either.") from error
    (print_json if as_json else show_census)(found.to_dict(COMMAND_LINE))
    raise Exit(int(not found.usable))
