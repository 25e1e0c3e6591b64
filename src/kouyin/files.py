"""Where kouyin keeps files, and how it writes them without ever leaving half of one."""

import csv
import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

StrPath = str | os.PathLike[str]
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def cache_folder() -> Path:
    return Path(os.environ.get("KOUYIN_CACHE") or user_cache_path("kouyin")).expanduser()


@contextmanager
def replacing(path: StrPath, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def csv_line(cells: Iterable[object]) -> bytes:
    """One row in UTF-8. Text that a spreadsheet would run as a formula gets a leading quote."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell
        for cell in cells
    )
    return line.getvalue().encode(errors="backslashreplace")
