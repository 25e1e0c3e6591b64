"""Features on disk, keyed by audio content and settings. Training reads them from here too."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from kouyin.arrays import Array
from kouyin.audio import vad
from kouyin.audio.listening import Listening
from kouyin.audio.recording import open_file
from kouyin.errors import KouyinError, UsageError
from kouyin.files import cache_folder

_VERSION = 5  # raise it when decoding, augmentation or an extractor changes its output
_NAME = re.compile(r"[0-9a-f]{40}|\.[0-9a-f]{16}\.part")  # an entry, or one that is not finished
_SMALL_BYTES, _HELD_BYTES = 32 << 10, 256 << 20
_HEADER = b'{"__metadata__":{"speech":'


@dataclass(frozen=True)
class Speech:
    """What a clip holds, whichever features were taken from it."""

    seconds: Sequence[float] = ()
    """Of each segment."""
    fingerprint: str = ""
    """Of the decoded speech: the same for copies that differ in tags or lossless format."""
    draw: int = 0
    """A number that the audio alone decides. With the seed, it chooses the augmentation."""
    two_voices: bool = False
    damaged: bool = False


def content_key(path: str, listening: Listening) -> str:
    with open_file(path) as file:
        status = os.fstat(file.fileno())
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return f"{_VERSION} {vad.VERSION} {_digest(path, version)} {listening}"


@lru_cache(maxsize=4096)  # a long recording is hashed once for all its spans
def _digest(path: str, version: object) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


class FeatureCache:
    def __init__(self) -> None:
        self._folder = _folder()
        self._held: dict[tuple[str, int], Array] = {}
        self._room = _HELD_BYTES
        try:
            self._limit = float(os.environ.get("KOUYIN_CACHE_GB", 20)) * 1e9
        except ValueError:
            raise UsageError("KOUYIN_CACHE_GB must be a number of gigabytes") from None

    def speech(self, key: str) -> Speech | None:
        """None if the entry is absent or damaged. Marks it as recently used."""
        try:
            with safetensors.safe_open(self._path(key), "numpy") as file:
                speech = Speech(**json.loads(file.metadata()["speech"]))
            os.utime(self._path(key))
        except (OSError, TypeError, safetensors.SafetensorError):
            return None
        return speech

    def read(self, key: str, segment: int) -> Array:
        """Small arrays stay in memory: opening their file costs more than using them."""
        if (held := self._held.get((key, segment))) is not None:
            return held.copy()
        with safetensors.safe_open(self._path(key), "numpy") as file:
            values = file.get_tensor(str(segment))
        if (size := values.nbytes + len(key)) <= min(_SMALL_BYTES, self._room):
            self._held[key, segment] = values.copy()
            self._room -= size
        return values

    def write(self, key: str, speech: Speech, segments: list[Array]) -> None:
        arrays = {str(index): np.ascontiguousarray(v) for index, v in enumerate(segments)}
        content = safetensors.numpy.save(arrays, {"speech": json.dumps(asdict(speech))})
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # features betray speech
            # No lock, which would cost more than a short clip's features. Trimming clears parts.
            (part := self._folder / f".{secrets.token_hex(8)}.part").write_bytes(content)
            with suppress(FileNotFoundError):  # another run has cleared the cache
                part.replace(self._path(key))
        except OSError as error:
            raise KouyinError(
                f"cannot write features to {self._folder} ({error.strerror}): "
                "set KOUYIN_CACHE to a folder with room"
            ) from error

    def trim(self) -> None:
        """Delete the least recently used entries that are over the limit."""
        room = self._limit
        for _, size, path in sorted(_entries(), reverse=True):
            room -= size
            if room < 0:
                path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()[:40]


def cache_size() -> int:
    """The bytes that cached features take on disk."""
    return sum(size for _, size, _ in _entries())


def clear_cache() -> int:
    """Delete the cached features, which reveal what was said. Returns the bytes freed.

    Examples
    --------
    >>> freed = kouyin.clear_cache()
    """
    entries = _entries()
    for *_, path in entries:
        path.unlink(missing_ok=True)
    return sum(size for _, size, _ in entries)


def _folder() -> Path:
    return cache_folder() / "features"


def _entries() -> list[tuple[float, int, Path]]:
    """When each entry was last used, its size and its path. The folder may hold a user's files."""
    entries = []
    for path in _folder().glob("*"):
        with suppress(OSError):
            if _NAME.fullmatch(path.name) and path.is_file():
                with path.open("rb") as file:
                    if file.read(64)[8:].startswith(_HEADER):
                        status = os.fstat(file.fileno())
                        entries.append((status.st_mtime, status.st_size, path))
    return entries
