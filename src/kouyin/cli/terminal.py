"""Printing for people. Users' text is never read as markup or as an escape sequence."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kouyin.result import to_json
from kouyin.words import COMMAND_LINE, Notice
from kouyin.workers import Progress


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\u3000\xa0" else ascii(c)[1:-1] for c in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """For what is no part of the result."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """Into a pipe goes ASCII alone, since a shell may read it in any code page."""
    print(to_json(value) if sys.stdout.isatty() else json.dumps(value, allow_nan=False), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1) -> None:
    """The first `words` columns hold words and the rest figures. No cell is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        side: Any = "left" if index < words else "right"
        grid.add_column(Text(printable(name)), justify=side, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 400).print(grid)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        told = record.msg
        note(told.worded(COMMAND_LINE) if isinstance(told, Notice) else record.getMessage())


class _Bars:
    """A bar for the current step on a terminal; in a log, a line when each step begins."""

    def __init__(self) -> None:
        self._display: Any = None
        self._step = ""

    def __call__(self, step: str, done: int, total: int | None) -> None:
        if step != self._step:
            self.close()
            self._step = step
            if sys.stderr.isatty():
                self._open(step)
            else:
                note(f"{step} ...")
        if self._display:
            self._display.update(self._display.task_ids[0], completed=done, total=total)

    def _open(self, step: str) -> None:
        from rich import progress
        from rich.console import Console

        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._display.add_task(step)
        self._display.start()

    def close(self) -> None:
        if self._display:
            self._display.stop()
        self._display = None


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Progress and the library's warnings, on stderr."""
    bars, warnings, log = _Bars(), _Warnings(), logging.getLogger("kouyin")
    log.addHandler(warnings)
    try:
        yield bars
    finally:
        bars.close()
        log.removeHandler(warnings)
