"""Reading single tensors of a Whisper checkpoint in safetensors, whole or in shards."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.errors import EncoderError
from kouyin.features.whisper.sources import Folder, Hub
from kouyin.words import notice
from kouyin.workers import Progress

_WEIGHTS = "model.safetensors"
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_STEM = ("conv", "embed_positions")


class Checkpoint:
    def __init__(self, source: Folder | Hub) -> None:
        self.source = source

    @cached_property
    def config(self) -> dict[str, int]:
        with self._understanding():
            config = json.loads(self.source.read("config.json"))
            return {key: int(config[key]) for key in ("encoder_layers", "encoder_attention_heads")}

    def revision(self) -> str:
        """The hub's commit, or a digest of a folder's weights."""
        with self._understanding():
            if isinstance(self.source, Hub):
                return self.source.commit()
            digest = hashlib.sha256()
            for file in self._headers:
                with Path(self.source.name, file).open("rb") as opened:
                    hashlib.file_digest(opened, lambda: digest)
            return digest.hexdigest()[:40]

    def spans(self, layers: int) -> dict[str, tuple[str, range]]:
        """The file and the bytes of each tensor that the first `layers` layers need."""
        wanted = (*_STEM, *(f"layers.{layer}." for layer in range(layers)))
        return {name: entry[:2] for name, entry in self._tensors.items() if name.startswith(wanted)}

    def fetch(self, layers: int, progress: Progress) -> None:
        with self._understanding():
            self.source.fetch(list(self.spans(layers).values()), progress)

    def digests(self, layers: int) -> Iterator[str]:
        """After each layer, a digest of all values so far, however they are typed or sharded."""
        digest, seen = hashlib.sha256(), set[str]()
        for depth in range(1, layers + 1):
            for name in sorted(self.spans(depth).keys() - seen):
                digest.update(self.tensor(name).data)
                seen.add(name)
            yield digest.hexdigest()[:32]

    def tensor(self, name: str) -> Array:
        with self._understanding():
            file, span, kind, shape = self._tensors[name]
            if kind not in _TYPES:
                raise ValueError(f"its weights are {kind}, not floating-point numbers")
            if len(data := self.source.read(file, span)) < len(span):
                raise ValueError(f"{file} is cut short")
            values = np.frombuffer(data, _TYPES[kind]).reshape(shape)
        if kind == "BF16":
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)

    @cached_property
    def _tensors(self) -> dict[str, tuple[str, range, str, list[int]]]:
        tensors = {}
        with self._understanding():
            for file, (base, entries) in self._headers.items():
                for key, entry in entries.items():
                    half, _, name = key.removeprefix("model.").partition(".")
                    if half == "encoder":
                        span = range(*(base + offset for offset in entry["data_offsets"]))
                        tensors[name] = file, span, entry["dtype"], entry["shape"]
        return tensors

    @cached_property
    def _headers(self) -> dict[str, tuple[int, dict[str, Any]]]:
        try:
            return {_WEIGHTS: self._header(_WEIGHTS)}
        except FileNotFoundError as missing:
            try:
                shards = json.loads(self.source.read(f"{_WEIGHTS}.index.json"))["weight_map"]
            except FileNotFoundError:
                raise missing from None
        files = {file for key, file in shards.items() if "encoder" in key.split(".")}
        return {file: self._header(file) for file in sorted(files)}

    def _header(self, file: str) -> tuple[int, dict[str, Any]]:
        size = int.from_bytes(self.source.read(file, range(8)), "little")
        if not 0 < size < 10**7:
            raise ValueError(f"{file} holds no weights, and may be a Git LFS pointer or a web page")
        return 8 + size, json.loads(self.source.read(file, range(8, 8 + size)))

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            if isinstance(error, FileNotFoundError):
                cause = f"{Path(error.filename).name} was not found"
            if isinstance(self.source, Hub):
                self.source.discard()
            facts = {"name": self.source.name, "cause": cause}
            raise EncoderError(notice("encoder_unusable", **facts)) from error
