from pathlib import Path
from typing import Annotated

from typer import Argument

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.description import show_model
from kouyin.corpus import Layout
from kouyin.result import to_json


@options.group("layout", options.layout)
@options.group("listening", options.listening)
def inspect(
    target: Annotated[
        str, Argument(metavar="CORPUS|MODEL", help="By default, the built-in model.")
    ] = "built-in",
    *,
    as_json: options.Json = False,
    listening: Listening,
    layout: Layout,
) -> None:
    """Describe a model, or count a corpus and list its problems."""
    from kouyin.model import load
    from kouyin.model.file import is_model

    if target == "built-in" or target.endswith(".kouyin") or is_model(Path(target)):
        description = load(None if target == "built-in" else target).describe()
        print(to_json(description)) if as_json else show_model(description)
