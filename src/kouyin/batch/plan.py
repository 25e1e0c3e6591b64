"""The rows that a run owes, kept in a scratch database so that their number costs no memory."""

import hashlib
import os
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from kouyin.batch.inputs import Listed
from kouyin.corpus import Clip
from kouyin.errors import KouyinError


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).digest()


def _whole(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100  (`resolve` would ask the disk about every clip)


def _clip_key(clip: Clip) -> bytes:
    return _digest(_whole(clip.path), clip.id, clip.start, clip.end, clip.channel)


@dataclass(frozen=True)
class Row:
    """What one result is about: a clip, or all the clips of a speaker."""

    clips: list[Clip]
    key: bytes
    """Finds the row again in a later run, however the inputs are ordered or spelt."""

    @property
    def content(self) -> bytes:
        """Changes when a speaker gains or loses a clip."""
        return _digest(*sorted(map(_clip_key, self.clips)))


class Plan:
    def __init__(self, database: sqlite3.Connection, listed: Listed, by_speaker: bool) -> None:
        self._database = database
        speakers: dict[tuple[int, bytes], int] = {}

        def records() -> Iterator[tuple[int, int, bytes, bytes]]:
            for place, (number, clip) in enumerate(listed):
                if by_speaker and clip.speaker:
                    key = _digest(_whole(clip.corpus), clip.speaker)
                    yield speakers.setdefault((number, key), place), place, key, pickle.dumps(clip)
                else:
                    yield place, place, _clip_key(clip), pickle.dumps(clip)

        database.execute(
            "CREATE TABLE clips (row, place, key, clip, PRIMARY KEY (row, place)) WITHOUT ROWID"
        )
        database.executemany("INSERT INTO clips VALUES (?, ?, ?, ?)", records())

    def __len__(self) -> int:
        """How many clips are left."""
        return self._database.execute("SELECT count(*) FROM clips").fetchone()[0]

    def __iter__(self) -> Iterator[Row]:
        """In the order of each row's first clip."""
        return _rows(self._database.execute("SELECT row, key, clip FROM clips ORDER BY row, place"))

    def take(self, key: bytes) -> Row | None:
        """Strike off the first row with that key, if one is left."""
        run = self._database.execute
        run("CREATE INDEX IF NOT EXISTS keys ON clips (key)")
        first = run("SELECT min(row) FROM clips WHERE key = ?", [key]).fetchone()
        found = run("SELECT row, key, clip FROM clips WHERE row = ?", first).fetchall()
        run("DELETE FROM clips WHERE row = ?", first)
        return next(_rows(found), None)


def _rows(records: Iterable[tuple[int, bytes, bytes]]) -> Iterator[Row]:
    for (_, key), own in groupby(records, itemgetter(0, 1)):
        yield Row([pickle.loads(clip) for *_, clip in own], key)


@contextmanager
def open_plan(listed: Listed, by_speaker: bool) -> Iterator[Plan]:
    try:
        # With no name, SQLite spills to a temporary file that not even SIGKILL leaves behind.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield Plan(database, listed, by_speaker)
    except sqlite3.OperationalError as error:
        raise KouyinError(
            f"cannot keep the list of clips ({error}): set TMPDIR to a folder with room"
        ) from error
