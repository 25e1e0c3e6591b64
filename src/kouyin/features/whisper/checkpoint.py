"""Reading single tensors of a Whisper checkpoint, from a folder or from Hugging Face."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.errors import EncoderError

_WEIGHTS = "model.safetensors"
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Checkpoint:
    def __init__(self, name: str, revision: str = "") -> None:
        self.name, self._revision = name, revision or "main"
        self._local = Path(name).is_absolute()

    @cached_property
    def config(self) -> dict[str, Any]:
        with self._understanding():
            config = json.loads(self._read("config.json"))
            return {key: int(config[key]) for key in ("encoder_layers", "encoder_attention_heads")}

    def revision(self) -> str:
        """The hub's commit, or a digest of a folder's weights."""
        if self._local:
            with self._understanding(), Path(self.name, _WEIGHTS).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:40]
        with self._hub() as hub:
            url = hub.hf_hub_url(self.name, "config.json", revision=self._revision)
            return str(hub.get_hf_file_metadata(url, timeout=30).commit_hash)

    def sizes(self, layers: int) -> dict[str, int]:
        """The bytes in each tensor that the first `layers` layers need."""
        wanted = ("conv", "embed_positions", *(f"layers.{layer}." for layer in range(layers)))
        return {
            name: entry["data_offsets"][1] - entry["data_offsets"][0]
            for name, entry in self._header[1].items()
            if name.startswith(wanted)
        }

    def tensor(self, name: str) -> Array:
        with self._understanding():
            base, entry = self._header[0], self._header[1][name]
            start, end = entry["data_offsets"]
            data = self._read(_WEIGHTS, range(base + start, base + end))
            values = np.frombuffer(data, _TYPES[entry["dtype"]]).reshape(entry["shape"])
        if entry["dtype"] == "BF16":
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)

    @cached_property
    def _header(self) -> tuple[int, dict[str, Any]]:
        with self._understanding():
            size = min(int.from_bytes(self._read(_WEIGHTS, range(8)), "little"), 10**7)
            entries = json.loads(self._read(_WEIGHTS, range(8, 8 + size)))
            parts = ((key.removeprefix("model.").partition("."), e) for key, e in entries.items())
            return 8 + size, {name: e for (half, _, name), e in parts if half == "encoder"}

    def _read(self, file: str, span: range | None = None) -> bytes:
        if self._local:
            with Path(self.name, file).open("rb") as opened:
                opened.seek(span.start if span else 0)
                return opened.read(len(span) if span else -1)
        with self._hub() as hub:
            url = hub.hf_hub_url(self.name, file, revision=self._revision)
            headers = hub.utils.build_hf_headers()
            if span:
                headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
            # The first, small file shows whether there is a network; only the others are retried.
            with hub.utils.http_stream_backoff(
                "GET", url, headers=headers, timeout=60, max_retries=4 if span else 0
            ) as response:
                hub.utils.hf_raise_for_status(response)
                if span and response.status_code != 206:
                    raise OSError("the server does not serve parts of a file")
                return response.read()

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise EncoderError(
                f"{self.name} is not a Whisper model with config.json and {_WEIGHTS}: {error}"
            ) from error

    @contextmanager
    def _hub(self) -> Iterator[Any]:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import huggingface_hub.utils

        try:
            yield huggingface_hub
        except Exception as error:  # the hub's HTTP client, and so its errors, differ by release
            cause = str(error).strip().partition("\n")[0]
            raise EncoderError(
                f"the encoder {self.name} is not in the cache and cannot be fetched ({cause}). "
                "Check the name and the connection; or set HF_ENDPOINT to a mirror; or run "
                "`kouyin download` on a connected machine, copy its cache folder here, and point "
                "KOUYIN_CACHE at it."
            ) from error
