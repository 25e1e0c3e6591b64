"""The `kouyin` command. Each command imports what it needs when it runs, so help is instant."""

import sys

import typer

from kouyin.cli import download, evaluate, explain, export, identify, inspect, serve, train
from kouyin.errors import KouyinError, UsageError

app = typer.Typer(
    help="Tell a Mandarin speaker's regional accent from their voice.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    identify.identify,
    train.train,
    evaluate.evaluate,
    explain.explain,
    export.export,
    inspect.inspect,
    download.download,
    serve.serve,
):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="kouyin")
    except (KouyinError, OSError) as error:
        from kouyin.cli.terminal import printable

        print(f"kouyin: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
