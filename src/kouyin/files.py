"""Where kouyin keeps files, and how it writes them whole, without losing any of the user's."""

import csv
import hashlib
import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from kouyin.errors import KouyinError, UsageError
from kouyin.words import notice

StrPath = str | os.PathLike[str]
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def cache_folder() -> Path:
    return Path(os.environ.get("KOUYIN_CACHE") or user_cache_path("kouyin")).expanduser()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    This is for kouyin's own files. Those that a user names go through `writing`.
    """
    target = Path(path)
    sweep(target.parent)
    with _part(target, secrets.token_hex(8)) as part:
        yield part
        _flush(part)
        part.replace(target)


def untouched(path: Path) -> bool:
    """Whether the file holds exactly what `writing` once wrote."""
    return _receipt(path).exists()


def check_output(path: StrPath, *, force: bool, ours: Callable[[Path], bool] = untouched) -> None:
    """Raise `UsageError`, before the work, if `writing` would not put a file there."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise UsageError(f"{path} is a folder or a device: name a file to write")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write {path}: {folder} is not a folder that you may write to")
    if not force and _taken(target, ours):
        raise UsageError(notice("file_not_ours", path=str(path)))


@contextmanager
def writing(
    *paths: StrPath, force: bool, ours: Callable[[Path], bool] = untouched
) -> Iterator[list[Path]]:
    """Yield a scratch path for each of `paths`. They take their places if the block succeeds.

    Without `force`, only a file that is empty or `ours` gives way. If another is there by the end,
    all the new files get other names and `KouyinError` says so: neither side's work is lost.
    """
    targets = [Path(os.path.realpath(path)) for path in paths]
    with ExitStack() as stack:
        for folder in {target.parent for target in targets}:
            sweep(folder)
        # A part is named after its target, so that a second writer meets the lock of the first.
        names = [hashlib.sha256(os.fsencode(t.name)).hexdigest()[:16] for t in targets]
        parts = [stack.enter_context(_part(*pair)) for pair in zip(targets, names, strict=True)]
        yield parts
        for part in parts:
            _flush(part)
            with suppress(OSError):  # with a read-only cache, the next run asks for `force`
                (receipt := _receipt(part)).parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()
        taken = [target for target in targets if not force and _taken(target, ours)]
        aside = f"-{secrets.token_hex(3)}" if taken else ""
        kept = [p.replace(t.with_stem(t.stem + aside)) for p, t in zip(parts, targets, strict=True)]
    if taken:
        places = ", ".join(map(str, kept))
        raise KouyinError(notice("file_appeared", path=str(taken[0]), kept=places))


def sweep(folder: Path) -> None:
    """Delete the parts that killed runs left in a folder. A live run holds the lock of its own."""
    for lock in folder.glob(f"kouyin-{'[0-9a-f]' * 16}.lock"):
        with suppress(KouyinError, OSError), _part(lock, lock.stem.removeprefix("kouyin-")):
            pass


@contextmanager
def _part(target: Path, name: str) -> Iterator[Path]:
    """A locked path beside the target. It is not hidden: a kill may leave gigabytes in it."""
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    part, lock = (target.with_name(f"kouyin-{name}.{kind}") for kind in ("part", "lock"))
    try:
        held = FileLock(lock).acquire(timeout=0.2)  # long enough for a sweep to pass
    except Timeout:
        raise KouyinError(notice("file_busy", path=str(target))) from None
    with held:
        try:
            yield part
        finally:
            part.unlink(missing_ok=True)
            with suppress(OSError):  # Windows deletes it on release instead
                lock.unlink()


def _taken(path: Path, ours: Callable[[Path], bool]) -> bool:
    return path.exists() and not (path.is_file() and (not path.stat().st_size or ours(path)))


def _receipt(path: Path) -> Path:
    """An empty file named by a digest of the content: a TextGrid or a CSV has no room for one."""
    with path.open("rb") as file:
        return cache_folder() / "written" / hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def encodable(text: str) -> str:
    """A file's name, or a label taken from one, need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


def csv_line(cells: Iterable[object]) -> bytes:
    """One row in UTF-8. Text that a spreadsheet would run as a formula gets a leading quote."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell
        for cell in cells
    )
    return line.getvalue().encode(errors="backslashreplace")
