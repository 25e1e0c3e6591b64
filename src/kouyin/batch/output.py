"""A file of results that can be killed at any byte and resumed.

Rows have the shape of every other result, so what resuming needs is in a hidden journal beside
the file: a line of settings, then an entry for each row, written just before the row itself.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock, Timeout

from kouyin.batch.formats import Format
from kouyin.errors import KouyinError, UsageError
from kouyin.result import Result

_ENTRY = struct.Struct("<12s12s?II")  # a receipt, then the row's length and CRC
_ELSEWHERE = "Name another file, or delete this one to start again."


class Receipt(NamedTuple):
    key: bytes
    content: bytes
    failed: bool


_HEADER = Receipt(bytes(12), bytes(12), False)


class Output:
    """Read all of `receipts`, then `resume`, then `write`. Until `resume`, nothing is changed."""

    def __init__(
        self, path: Path, form: Format, settings: Mapping[str, object], files: ExitStack
    ) -> None:
        self._path, self._form, self._files = path, form, files
        self._journal_path = _beside(path, "journal")
        self._settings = f"{json.dumps(settings, sort_keys=True, default=sorted)}\n".encode()
        self._kept = self._journal_kept = 0  # bytes

    def receipts(self) -> Iterator[Receipt]:
        """One for each whole row. Raises unless those rows, and part of one, are all there is."""
        if not _has_content(self._path):
            return
        with self._path.open("rb") as rows, self._journal_path.open("rb") as journal:
            self._check_settings(journal.readline())
            self._journal_kept, length = journal.tell(), 0
            while len(entry := journal.read(_ENTRY.size)) == _ENTRY.size:
                *receipt, length, crc = _ENTRY.unpack(entry)
                if zlib.crc32(rows.read(length)) != crc:
                    break
                self._kept, self._journal_kept, length = rows.tell(), journal.tell(), 0
                if Receipt(*receipt) != _HEADER:
                    yield Receipt(*receipt)
            rows.seek(self._kept)
            if not self._is_torn_row(rows.read(length + (1 << 20)), length) or rows.read(1):
                raise UsageError(f"{self._path} has changed since kouyin wrote it. {_ELSEWHERE}")

    def resume(self) -> None:
        with self._writing():
            self._rows = self._open(self._path, self._kept)
            self._journal = self._open(self._journal_path, self._journal_kept)
            if not self._journal_kept:
                self._journal.write(self._settings)
                self._journal.flush()
        if self._form.header and not self._kept:
            self._append(self._form.header, _HEADER)

    def write(self, result: Result, receipt: Receipt) -> None:
        self._append(self._form.encode(result), receipt)

    def finish(self) -> None:
        with self._writing():
            for file in (self._journal, self._rows):
                os.fsync(file.fileno())

    def _check_settings(self, line: bytes) -> None:
        if line == self._settings:
            return
        differing = "settings"
        with suppress(ValueError, AttributeError):
            then, now = json.loads(line), json.loads(self._settings)
            differing = " and ".join(name for name in now if then.get(name) != now[name])
        raise UsageError(f"{self._path} is from a run that differed in {differing}. {_ELSEWHERE}")

    def _is_torn_row(self, tail: bytes, length: int) -> bool:
        opening = self._form.opening
        if not self._kept and not (len(tail) < length and opening.startswith(tail[: len(opening)])):
            return False
        return not tail.endswith(self._form.line_end) and (len(tail) < length or b"\n" not in tail)

    def _open(self, path: Path, kept: int) -> BinaryIO:
        file = path.open("ab")
        self._files.callback(_close, file)
        file.truncate(kept)
        return file

    def _append(self, row: bytes, receipt: Receipt) -> None:
        entry = _ENTRY.pack(*receipt, len(row), zlib.crc32(row))
        with self._writing():
            for file, data in ((self._journal, entry), (self._rows, row)):
                file.write(data)
                file.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KouyinError(
                f"cannot write {self._path}: {error.strerror}. "
                "Once that is put right, the same command resumes."
            ) from error


@contextmanager
def open_output(path: Path, form: Format, settings: Mapping[str, object]) -> Iterator[Output]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not an ordinary file: name a file to write")
    if _has_content(path) and not _beside(path, "journal").exists():
        raise UsageError(f"{path} exists, and is not a run that kouyin can resume. {_ELSEWHERE}")
    with ExitStack() as files:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.enter_context(FileLock(_beside(path, "lock"), timeout=0))
        except Timeout:
            raise KouyinError(f"another run is writing {path}") from None
        except OSError as error:
            raise KouyinError(f"cannot write {path}: {error.strerror}") from error
        yield Output(path, form, settings, files)


def _beside(path: Path, suffix: str) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name}.{suffix}")


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _close(file: BinaryIO) -> None:
    with suppress(OSError):  # it would only repeat the failure of the last flush
        file.close()
