"""The `kouyin` command. Each command imports what it needs when it runs, so help is instant."""

import sys
from typing import Annotated

import typer

from kouyin.cli import (
    cache,
    evaluate,
    explain,
    export,
    identify,
    inspect,
    serve,
    sounds,
    summarize,
    train,
)
from kouyin.cli.terminal import note, say
from kouyin.errors import KouyinError, UsageError
from kouyin.words import COMMAND_LINE

app = typer.Typer(
    help="Tell which regional accent a Mandarin speaker sounds like.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    identify.identify,
    summarize.summarize,
    train.train,
    evaluate.evaluate,
    explain.explain,
    sounds.sounds,
    export.export,
    inspect.inspect,
    cache.download,
    cache.cache,
    serve.serve,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        from importlib import metadata

        say(f"kouyin {metadata.version('kouyin')}")
        raise typer.Exit


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="kouyin")
    except KouyinError as error:
        note(f"kouyin: {error.notice.worded(COMMAND_LINE)}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        note(f"kouyin: {error}")
        sys.exit(1)
