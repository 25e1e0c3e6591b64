"""A file of results that can be cut at any byte and resumed.

Rows have the shape of every other result, so what resuming needs is in a hidden journal beside
the file: a line of settings, then an entry for each row, written just before the row itself.
A run starts by copying the rows that still hold to a new pair of files, which replaces the old.
"""

import json
import logging
import os
import shutil
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from filelock import FileLock, Timeout

from kouyin.batch.formats import Format
from kouyin.batch.plan import Plan
from kouyin.batch.provenance import beside
from kouyin.errors import KouyinError, UsageError
from kouyin.words import notice

_ENTRY = struct.Struct("<12s12sBI4s")  # key, signature, flags, the row's length and its CRC
_FAILED, _CONTINUED = 1, 2  # flags; the second says that the next row is of the same group
_HEADER = bytes(12)  # the key and signature of a CSV file's header
_LOG = logging.getLogger("kouyin")

Settings = Mapping[str, object]


class Record(NamedTuple):
    """The rows of one group of clips."""

    key: bytes
    signature: bytes
    failed: bool
    rows: Sequence[bytes]


class Output:
    """Call `resume`, then `append` for each group that is left in the plan, then `sync`."""

    def __init__(self, path: Path, form: Format, settings: Settings, defaults: Settings) -> None:
        self._path, self._real, self._form = path, path.resolve(), form
        self._settings, self._defaults = _as_json(settings), _as_json(defaults)
        self._journal = beside(path, "journal")
        self._new_rows, self._new_journal = beside(path, "new"), beside(path, "journal.new")
        self._files: list[BinaryIO] = []

    def resume(self, plan: Plan, force: bool) -> int:
        """Keep the rows that still hold, mark them done in the plan, and return their number."""
        with self._writing():
            self._settle()
            try:
                return self._rewrite(plan, self._path.exists() and self._path.stat().st_size > 0)
            except UsageError:
                if not force:
                    raise
                plan.reset()
                return self._rewrite(plan, False)

    def append(self, record: Record) -> None:
        with self._writing():
            self._write(record)
            for file in reversed(self._files):
                file.flush()

    def sync(self) -> None:
        with self._writing():
            for file in reversed(self._files):
                file.flush()
                os.fsync(file.fileno())

    def close(self) -> None:
        while self._files:
            with suppress(OSError):  # it would only repeat the failure of the last flush
                self._files.pop().close()

    def _rewrite(self, plan: Plan, has_rows: bool) -> int:
        try:
            self._open(self._new_rows, self._new_journal)
            self._files[1].write(f"{json.dumps(self._settings)}\n".encode())
            if self._form.header:
                self._write(Record(_HEADER, _HEADER, False, [self._form.header]))
            kept = self._copy_current(plan) if has_rows else 0
            self.sync()
            self.close()
            if self._real.exists():
                shutil.copymode(self._real, self._new_rows)
            self._new_rows.replace(self._real)
        finally:
            self.close()
            self._settle()
        self._open(self._real, self._journal)
        return kept

    def _settle(self) -> None:
        """Undo a rewrite whose rows have not replaced the file, and finish one whose rows have."""
        if self._new_rows.exists():
            self._new_journal.unlink(missing_ok=True)
            self._new_rows.unlink()
        elif self._new_journal.exists():
            self._new_journal.replace(self._journal)

    def _copy_current(self, plan: Plan) -> int:
        if not self._journal.exists():
            raise UsageError(notice("results_foreign", path=self._path))
        written, kept, matched, orphans = self._path.stat().st_mtime_ns, 0, False, 0
        with self._path.open("rb") as rows, self._journal.open("rb") as journal:
            old = _Reader(self._path, self._form, rows)
            for record in old.records(journal) if self._check_settings(journal.readline()) else ():
                fields = self._form.decode(record.rows[0], old.header)
                group = plan.claim(record.key)
                # A corrected span, id or speaker gives a listed path a new key.
                listed = group is not None or plan.lists(fields.get("path", ""))
                matched |= listed
                if record.failed or (listed and not group):
                    continue
                signature: bytes | None = record.signature
                if group:
                    signature = group.renew(record.signature, fields.get("speaker"), written)
                if signature:
                    upgraded = [self._form.upgrade(row, old.header) for row in record.rows]
                    self._write(Record(record.key, signature, False, upgraded))
                    if group:
                        plan.mark_done(group)
                        kept += len(upgraded)
                    orphans += len(upgraded) * (not group or group.gone)
            if orphans and not matched:
                raise UsageError(notice("results_of_other_inputs", path=self._path))
            if old.has_unjournalled_rows(plan):
                # No checksum shows that nobody has edited them, so they are not thrown away.
                aside = self._real.with_name(f"{self._real.name}.unverified")
                with aside.open("ab") as file:
                    shutil.copyfileobj(rows, file)
                _LOG.warning(notice("results_unverified", path=self._path, aside=aside))
        if orphans:
            _LOG.warning(notice("results_without_inputs", path=self._path, count=orphans))
        return kept

    def _check_settings(self, line: bytes) -> bool:
        """False if the line is torn. Raises if the run had other settings."""
        try:
            then = {name.strip("-").replace("-", "_"): v for name, v in json.loads(line).items()}
        except (ValueError, AttributeError):
            return False
        then |= then.pop("audio options", {}) | then.pop("corpus options", {})  # 0.1.0's nesting
        then = self._defaults | then  # a setting may be newer than the journal
        differing = [name for name in then if then[name] != self._settings.get(name)]
        differing = [name for name in differing if name != "held_out"]  # it follows the model
        if "model" in differing:
            checksum = str(then["model"])[:12]
            raise UsageError(notice("results_of_other_model", path=self._path, checksum=checksum))
        if names := ", ".join(differing):
            raise UsageError(notice("results_of_other_settings", path=self._path, settings=names))
        return True

    def _open(self, *paths: Path) -> None:
        self._files.extend(path.open("ab") for path in paths)

    def _write(self, record: Record) -> None:
        rows, journal = self._files
        for number, row in enumerate(record.rows, 1):
            flags = _FAILED * record.failed | _CONTINUED * (number < len(record.rows))
            journal.write(_ENTRY.pack(record.key, record.signature, flags, len(row), _crc(row)))
        rows.writelines(record.rows)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KouyinError(
                f"cannot write {self._path}: {error.strerror}. "
                "Once that is put right, the same command resumes."
            ) from error


class _Reader:
    """Reads an earlier run's rows. A crash leaves a short end or zeros; all else is an edit."""

    def __init__(self, path: Path, form: Format, file: BinaryIO) -> None:
        self._form, self._file = form, file
        self._edited = UsageError(notice("results_edited", path=path))
        if not form.opening.startswith(file.read(len(form.opening)).rstrip(b"\0")):
            raise self._edited
        file.seek(0)
        self.header = b""

    def records(self, journal: BinaryIO) -> Iterator[Record]:
        """Those whose rows are all whole, as far as the journal goes."""
        rows: list[bytes] = []
        while len(entry := journal.read(_ENTRY.size)) == _ENTRY.size:
            key, signature, flags, length, crc = _ENTRY.unpack(entry)
            row = self._file.read(length)
            whole = length and _crc(row) == crc
            if not whole and (not length or _crc(row).startswith(crc.rstrip(b"\0"))):
                self._file.seek(-len(row), os.SEEK_CUR)  # the entry itself runs into zeros
                return
            if not (whole or self._is_torn(row, length)):
                raise self._edited
            rows.append(row if whole else b"")
            if not flags & _CONTINUED:
                if key == _HEADER:
                    self.header = rows[0]
                elif all(rows) and bool(self.header) == bool(self._form.header):
                    yield Record(key, signature, bool(flags & _FAILED), rows)
                rows = []

    def _is_torn(self, row: bytes, length: int) -> bool:
        start = row.partition(b"\0")[0]
        # A JSON row that closes early was shortened, by an editor that drops the last line end.
        closed = start.endswith(b"}}") and len(start) < length - 1
        return len(start) < length and not (closed or start.endswith(self._form.line_end))

    def has_unjournalled_rows(self, plan: Plan) -> bool:
        """Whether rows follow those of `records`. Raises unless the run could have written them."""
        form, start, found = self._form, self._file.tell(), False
        while (row := form.read_row(self._file)) and not row.startswith(b"\0"):
            found = True
            if b"\0" in row or not row.endswith(form.line_end):
                opening = row[: len(form.opening)].partition(b"\0")[0]
                if not (len(plan) and (form.header or form.opening.startswith(opening))):
                    raise self._edited
                break
            if form.header and not self.header:
                self.header = row
                continue
            try:
                if not plan.owes(form.decode(row, self.header)["path"]):
                    raise self._edited
            except (ValueError, KeyError, TypeError):
                raise self._edited from None
        self._file.seek(start)
        return found or bool(row.strip(b"\0"))


@contextmanager
def open_output(
    path: Path, form: Format, settings: Settings, defaults: Settings
) -> Iterator[Output]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not an ordinary file: name a file to write")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path.open("ab").close()  # renaming would replace even a read-only file
        lock = FileLock(beside(path, "lock"), timeout=0).acquire()
    except Timeout:
        raise KouyinError(f"another run is writing {path}") from None
    except OSError as error:
        raise KouyinError(f"cannot write {path}: {error.strerror}") from error
    with lock, closing(Output(path, form, settings, defaults)) as output:
        yield output


def _crc(row: bytes) -> bytes:
    return zlib.crc32(row).to_bytes(4, "little")


def _as_json(settings: Settings) -> dict[str, Any]:
    def plain(value: Any) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else sorted(value)

    return json.loads(json.dumps(settings, default=plain))
