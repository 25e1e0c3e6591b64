"""Running the encoder on one stretch."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kouyin.arrays import Array, Arrays, Samples
from kouyin.errors import EncoderError, UsageError
from kouyin.features.whisper.log_mel import power_spectrogram
from kouyin.features.whisper.store import GRAPH_VERSION, graph_file
from kouyin.words import notice
from kouyin.workers import Progress, cores, quiet

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported
_LOADING = threading.Lock()


class _Traffic:
    """A lone caller is fastest on several threads, and a crowd of them on one each."""

    def __init__(self) -> None:
        self._lock, self._callers, self._crowded_until = threading.Lock(), 0, 0.0

    @contextmanager
    def threads(self) -> Iterator[int]:
        with self._lock:
            self._callers += 1
            if self._callers > max(1, cores() // 4):
                self._crowded_until = time.monotonic() + 1  # a crowd also pauses, to decode
            crowded = time.monotonic() < self._crowded_until
        try:
            yield 1 if crowded else min(cores(), 8)
        finally:
            with self._lock:
                self._callers -= 1


_TRAFFIC = _Traffic()


@dataclass(frozen=True)
class Encoder:
    """16 kHz samples to (frames, width) of float16: 50 frames a second, each standardised.

    Version 2 of the graph has the full matrices. Version 3 has `taps`, and for whisper-small it is
    cheaper, by approximations that were fitted to speech of up to 12 s.
    """

    name: str = field(repr=False)
    revision: str
    layers: int
    version: int = GRAPH_VERSION

    def fetch(self, progress: Progress = quiet) -> Path:
        """The graph's file in the cache: checked, and built first if need be."""
        return graph_file(self.name, self.revision, self.layers, self.version, progress)

    def __call__(self, samples: Samples) -> Array:
        if self.version == 2:
            return self._run(samples, ["frames"], {})[0]
        return self.taps(samples, [self.layers])[0]

    def taps(self, samples: Samples, layers: Sequence[int]) -> list[Array]:
        """The frames after each of `layers`, counted from 1, in one pass that goes no deeper.

        >>> fourth, sixth = encoder.taps(samples, [4, 6])
        >>> first, second = encoder.taps(samples, [1, 2])  # the other layers are not run
        """
        if self.version == 2 or not 1 <= min(layers) <= max(layers) <= self.layers:
            raise UsageError(f"taps need graph version 3, and layers from 1 to {self.layers}")
        depth = np.array(max(layers), np.int64)
        return self._run(samples, [f"layer{layer}" for layer in layers], {"depth": depth})

    def _run(self, samples: Samples, outputs: list[str], inputs: Arrays) -> list[Array]:
        with _TRAFFIC.threads() as threads:
            with _LOADING:
                session = _session(self, threads)
            # One segment a call: integer scales span the input, so companions would change it.
            results = session.run(outputs, inputs | {"power": power_spectrogram(samples)})
        return [_standardised(frames.reshape(frames.shape[-2:])) for frames in results]


def _standardised(frames: Array) -> Array:
    frames -= frames.mean(axis=1, keepdims=True)
    frames /= frames.std(axis=1, keepdims=True)
    return frames.astype(np.float16)


@lru_cache(maxsize=4)
def _session(encoder: Encoder, threads: int) -> Any:
    import onnxruntime

    path = encoder.fetch()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads must sleep: other work may need their cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # no two stretches have the same length
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        cause = str(error).partition("\n")[0]
        raise EncoderError(notice("encoder_unloadable", path=str(path), cause=cause)) from error
