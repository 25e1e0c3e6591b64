"""The work that a run owes, kept in a scratch database so that its size costs no memory."""

import hashlib
import os
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter

from kouyin.batch.inputs import Listed
from kouyin.corpus import Clip
from kouyin.errors import KouyinError


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).digest()


def _absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100  (`resolve` would ask the disk about every clip)


def _clip_key(clip: Clip) -> bytes:
    return _digest(_absolute(clip.path), clip.id, clip.start, clip.end, clip.channel)


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None


class Group:
    """The clips that are judged together: one clip, or all those of a speaker."""

    def __init__(self, number: int, key: bytes, clips: list[Clip]) -> None:
        self.number, self.clips = number, clips
        self.key = key
        """Finds the group again in a later run, however the inputs are ordered or spelt."""
        # Taken before the audio is read, so that a change while it is read shows next time.
        stats = [_stat(clip.path) for clip in clips]
        self._stats = [stat for stat in stats if stat]
        self._keys = list(map(_clip_key, clips))
        carried = sorted({ascii(clip.input) for clip in clips if clip.input})
        has_problem = any(clip.problem for clip in clips)
        listing = _digest(sorted(self._keys), clips[0].speaker, has_problem, *carried)
        audio = [(s.st_size, s.st_mtime_ns) if s else () for s in stats]
        self.signature = listing[:6] + _digest(sorted(zip(self._keys, audio, strict=True)))[:6]
        """Its first half changes with what the corpus says, and its second with the audio."""

    @property
    def gone(self) -> bool:
        return not self._stats

    def renew(self, signature: bytes, speaker: str | None, written_ns: int) -> bytes | None:
        """The signature under which an earlier row still holds, or None if it is out of date."""
        if signature == _digest(*sorted(self._keys)):  # all that 0.1.0 recorded
            # Audio that is moved or unpacked into place has an old mtime, but a new ctime.
            changed = any(max(s.st_mtime_ns, s.st_ctime_ns) > written_ns for s in self._stats)
            return None if changed or speaker != self.clips[0].speaker else self.signature
        # A disk that is not mounted today must not turn finished rows into errors.
        compared = 6 if self.gone else 12
        return signature if signature[:compared] == self.signature[:compared] else None


class Plan:
    def __init__(self, database: sqlite3.Connection, listed: Listed, by_speaker: bool) -> None:
        self._run = database.execute
        speakers: dict[object, tuple[int, bytes]] = {}

        def records() -> Iterator[tuple[object, ...]]:
            for place, (number, clip) in enumerate(listed):
                group, key, corpus = place, _clip_key(clip), None
                if by_speaker and clip.speaker:
                    name = clip.speaker_key if clip.is_diarised else clip.speaker
                    corpus = _digest(_absolute(clip.corpus))
                    first = (place, _digest(_absolute(clip.corpus), name))
                    group, key = speakers.setdefault((number, corpus, clip.speaker_key), first)
                path = _digest(_absolute(clip.path))
                yield group, place, key, path, corpus, not clip.problem, pickle.dumps(clip)

        self._run(
            "CREATE TABLE clips (number, place, key, path, corpus, usable, clip,"
            " PRIMARY KEY (number, place)) WITHOUT ROWID"
        )
        database.executemany("INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?, ?)", records())
        self._run("CREATE TABLE claimed (number INTEGER PRIMARY KEY)")
        self._run("CREATE TABLE done (number INTEGER PRIMARY KEY)")
        self._run("CREATE VIEW owed AS SELECT * FROM clips WHERE number NOT IN done")

    def __len__(self) -> int:
        """How many clips are left."""
        return self._run("SELECT count(*) FROM owed").fetchone()[0]

    def __iter__(self) -> Iterator[Group]:
        """The groups that are left, in the order of their first clips."""
        return _groups(self._run("SELECT number, key, clip FROM owed ORDER BY number, place"))

    def claim(self, key: bytes) -> Group | None:
        """The first group with that key that no earlier row has claimed."""
        self._run("CREATE INDEX IF NOT EXISTS keys ON clips (key)")
        unclaimed = "SELECT min(number) FROM clips WHERE key = ? AND number NOT IN claimed"
        if (first := self._run(unclaimed, [key]).fetchone()) == (None,):
            return None
        self._run("INSERT INTO claimed VALUES (?)", first)
        return next(_groups(self._run("SELECT number, key, clip FROM clips WHERE number=?", first)))

    def mark_done(self, group: Group) -> None:
        self._run("INSERT INTO done VALUES (?)", [group.number])

    def reset(self) -> None:
        self._run("DELETE FROM done")

    def lists(self, path: str) -> bool:
        """Whether that path exists, and is that of a usable clip or of a pooled corpus."""
        return self._has(path, "clips WHERE usable AND") and bool(_stat(path))

    def owes(self, path: str) -> bool:
        """Whether a row with that path is still to be written."""
        return self._has(path, "owed WHERE")

    def _has(self, path: str, among: str) -> bool:
        self._run("CREATE INDEX IF NOT EXISTS paths ON clips (path)")
        self._run("CREATE INDEX IF NOT EXISTS corpora ON clips (corpus)")
        query = f"SELECT 1 FROM {among} (path = :path OR corpus = :path) LIMIT 1"
        return bool(self._run(query, {"path": _digest(_absolute(path))}).fetchone())


def _groups(records: Iterable[tuple[int, bytes, bytes]]) -> Iterator[Group]:
    for (number, key), own in groupby(records, itemgetter(0, 1)):
        yield Group(number, key, [pickle.loads(clip) for *_, clip in own])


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
