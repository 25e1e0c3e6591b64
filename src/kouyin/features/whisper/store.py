"""The cache of built encoders. While a graph here is intact, nothing touches the network."""

import json
import logging
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kouyin.errors import EncoderError, UsageError
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.features.whisper.low_rank import reduced
from kouyin.features.whisper.sources import Folder, Hub
from kouyin.files import cache_folder, replacing
from kouyin.words import notice
from kouyin.workers import Progress

GRAPH_VERSION = 3
"""What new models get. A version's frames never change, because stored models rely on them."""
VERSIONS = (2, 3)
_LOG = logging.getLogger(__name__)


@cache
def pinned() -> dict[str, dict[str, Any]]:
    """For each known encoder: its `revision`, its `heads`, and digests for each depth."""
    return json.loads(Path(__file__).with_name("pinned.json").read_bytes())


def resolve(name: str) -> tuple[str, str, int]:
    """The full name, revision and depth of a folder, `whisper-base` or `openai/whisper-base`.

    A folder that holds a copy of a pinned encoder is that encoder, and is noted as its source.
    """
    with _explaining_the_disk():
        if (folder := Path(name).expanduser()).is_dir():
            return _resolve_folder(folder.resolve())
        if "/" not in name:
            name = f"openai/whisper-{name.removeprefix('whisper-')}"
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            raise UsageError(f"the encoder {name} is neither a folder nor a name on Hugging Face")
        if pin := pinned().get(name):
            return name, pin["revision"], len(pin["weights"])
        note = _cached(f"{name.replace('/', '--')}.json")
        with suppress(FileNotFoundError, ValueError):
            revision, depth = json.loads(note.read_bytes())
            return name, revision, depth
        hub = Hub(name, revision := Checkpoint(Hub(name)).revision())
        copies = [Folder(config.parent) for config in hub.snapshots(f"{revision}/config.json")]
        depth = Checkpoint(copies[0] if copies else hub).config["encoder_layers"]
        _write(note, json.dumps([revision, depth]).encode())
        return name, revision, depth


def _resolve_folder(folder: Path) -> tuple[str, str, int]:
    checkpoint = Checkpoint(Folder(folder))
    depth = checkpoint.config["encoder_layers"]
    for name, pin in pinned().items():
        pairs = zip(checkpoint.digests(depth), pin["weights"], strict=True)
        if depth == len(pin["weights"]) and all(ours == theirs for ours, theirs in pairs):
            _write(_cached(f"{pin['revision']}.folder"), bytes(folder))
            return name, pin["revision"], depth
    return str(folder), checkpoint.revision(), depth


def graph_file(name: str, revision: str, layers: int, version: int, progress: Progress) -> Path:
    """The graph, built first if it is missing or damaged. Of several processes, one builds it."""
    if version not in VERSIONS:
        raise EncoderError(notice("encoder_version", version=version))
    path = _cached(f"whisper-{revision}-{layers}-v{version}.onnx")
    pin = next((pin for pin in pinned().values() if pin["revision"] == revision), None)
    if pin and layers > len(pin["weights"]):
        raise UsageError(f"{name} has only {len(pin['weights'])} layers")
    with _explaining_the_disk():
        if _intact(path) or (version == 2 and pin and _adopted(path, pin["graphs"][layers - 1])):
            return path
        from filelock import FileLock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if _intact(path):
                    return path
                if version == 2:
                    graph = _from_weights(name, revision, layers, pin, progress)
                else:
                    graph = _cheaper(graph_file(name, revision, layers, 2, progress), revision)
                # The checksum goes first, so that a new graph is never without one.
                _write(_stamp(path), b"%08x" % zlib.crc32(graph))
                _write(path, graph)
        except (EncoderError, OSError) as error:
            if not path.exists():
                raise
            if pin or version > 2 or _stamp(path).exists():
                cause = error.notice if isinstance(error, EncoderError) else str(error)
                damaged = notice("encoder_damaged", path=str(path), cause=cause)
                raise EncoderError(damaged) from error
            _LOG.warning(notice("encoder_unchecked", path=str(path)))
            _adopted(path, None)
    return path


def _cheaper(full: Path, revision: str) -> bytes:
    """Version 3 is made from version 2, so that a cache which has that needs no network."""
    from kouyin.features.whisper.graph import build, from_graph

    weights, heads = from_graph(full.read_bytes())
    if (bases := bases_file(revision)).exists():
        with np.load(bases) as arrays:
            weights = reduced(weights, dict(arrays))
    return build(weights, heads, taps=True)


def bases_file(revision: str) -> Path:
    return Path(__file__).with_name(f"bases-{revision[:7]}-v3.npz")


def _from_weights(
    name: str, revision: str, layers: int, pin: dict[str, Any] | None, progress: Progress
) -> bytes:
    from kouyin.features.whisper.graph import build, from_checkpoint

    def built(source: Folder | Hub) -> bytes:
        checkpoint = Checkpoint(source)
        heads = pin["heads"] if pin else checkpoint.config["encoder_attention_heads"]
        checkpoint.fetch(layers, progress)
        if pin and [*checkpoint.digests(layers)] != pin["weights"][:layers]:
            raise EncoderError(notice("encoder_wrong_weights", name=name))
        return build(from_checkpoint(checkpoint.tensor, layers), heads)

    if Path(name).is_absolute():
        if Checkpoint(Folder(Path(name))).revision() != revision:
            raise EncoderError(notice("encoder_changed", name=name))
        return built(Folder(Path(name)))
    hub = Hub(name, revision)
    folders = hub.snapshots("*" if pin else revision)  # digests tell if another revision will do
    with suppress(FileNotFoundError):
        folders.insert(0, Path(os.fsdecode(_cached(f"{revision}.folder").read_bytes())))
    for folder in folders:
        with suppress(EncoderError, OSError):
            graph = built(Folder(folder))
            break
    else:
        try:
            graph = built(hub)
        except EncoderError as error:
            if not pin or error.reason not in ("encoder_wrong_weights", "encoder_unusable"):
                raise
            hub.discard()
            raise EncoderError(notice("encoder_wrong_weights", name=name)) from error
    hub.discard()
    return graph


def _intact(path: Path) -> bool:
    try:
        return _stamp(path).read_bytes() == _checksum(path, path.stat().st_mtime_ns)
    except FileNotFoundError:
        return False


def _adopted(path: Path, expected: str | None) -> bool:
    """Release 0.1.0 wrote no checksum. Its graph gets one if its contents are as `expected`."""
    if not path.exists():
        return False
    from kouyin.features.whisper.graph import fingerprint

    if expected and fingerprint(path.read_bytes()) != expected:
        return False
    with suppress(OSError):  # a cache that was carried over may be read-only
        _write(_stamp(path), _checksum(path, path.stat().st_mtime_ns))
    return True


@lru_cache(maxsize=8)
def _checksum(path: Path, modified: int) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum


def _stamp(path: Path) -> Path:
    return path.with_suffix(".crc32")


def _cached(name: str) -> Path:
    return cache_folder() / "encoders" / name


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


@contextmanager
def _explaining_the_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        facts = {"path": str(error.filename or _cached("")), "cause": error.strerror}
        raise EncoderError(notice("encoder_disk", **facts)) from error
