"""Turning frames, headerless PCM and arrays into (channels, samples) blocks at 16 kHz."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.listening import ENCODINGS, MAX_RATE, MIN_RATE
from kouyin.errors import AudioError

MAX_CHANNELS = 32
_BATCH = 8000  # samples; PyAV keeps buffers of this size until the garbage is next collected


def _check_shape(rate: float, channels: int = 1) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if channels > MAX_CHANNELS:
        raise AudioError(f"{channels} channels are more than the limit of {MAX_CHANNELS}")


class Resampler:
    """Keeps channels apart, because mixing them can cancel a voice, or blend two.

    Given the size of a `block`, short frames wait for more: a call for each would cost nearly as
    much as decoding it.
    """

    def __init__(self, block: int | None = None) -> None:
        self._block, self._waiting = block, av.AudioFifo()
        self._inner: av.AudioResampler | None = None
        self._layout: av.AudioLayout | None = None
        self._shape: tuple[int, str, av.AudioLayout] | None = None

    def push(self, frame: av.AudioFrame) -> list[Samples]:
        blocks = []
        shape = (frame.sample_rate, frame.format.name, frame.layout)
        if shape != self._shape:  # joined files change half-way
            _check_shape(frame.sample_rate, frame.layout.nb_channels)
            blocks = self.flush()
            self._shape, self._layout = shape, self._layout or frame.layout
            self._inner = av.AudioResampler("flt", self._layout, RATE, self._block)
        frame.pts = None
        self._waiting.write(frame)
        if self._waiting.samples > (_BATCH if self._block else 0):
            blocks += self._resample(self._waiting.read())
        return blocks

    def flush(self) -> list[Samples]:
        blocks = self._resample(self._waiting.read()) if self._waiting.samples else []
        blocks += self._resample(None)
        self._waiting, self._inner, self._shape = av.AudioFifo(), None, None
        return blocks

    def _resample(self, frame: av.AudioFrame | None) -> list[Samples]:
        blocks = []
        for out in self._inner.resample(frame) if self._inner else []:
            plane: Any = out.planes[0]
            count = out.samples * out.layout.nb_channels
            block = np.frombuffer(plane, np.float32, count).reshape(out.samples, -1).T
            if not np.abs(block).max() < 1e10:
                raise AudioError("some samples are NaN or infinite")
            blocks.append(block)
        return blocks


class PcmDecoder:
    """Decodes one channel of headerless audio that arrives in chunks of any size."""

    def __init__(self, rate: int, encoding: str) -> None:
        codec = av.CodecContext.create(f"pcm_{encoding}", "r")
        assert isinstance(codec, av.AudioCodecContext)
        codec.sample_rate, codec.layout = int(rate), "mono"
        self.encoding, self.width = encoding, ENCODINGS[encoding]
        self._codec, self._spare = codec, b""
        self._resampler = Resampler()

    def push(self, chunk: bytes) -> list[Samples]:
        chunk = self._spare + chunk
        whole = len(chunk) - len(chunk) % self.width
        self._spare = chunk[whole:]
        frames = self._codec.decode(av.Packet(chunk[:whole])) if whole else []
        return [block for frame in frames for block in self._resampler.push(frame)]

    def flush(self) -> list[Samples]:
        return self._resampler.flush()


def as_floats(samples: Array) -> Samples:
    """Floats as they are; integers scaled as 8-bit or 16-bit samples."""
    if samples.dtype.kind == "f":
        return samples.astype("<f4")
    if samples.dtype.kind not in "iu":
        raise AudioError(f"samples must be numbers, not {samples.dtype}")
    # Wider types often hold 16-bit values. Too loud does no harm, and too quiet would be silence.
    half = 2.0 ** (8 * min(samples.itemsize, 2) - 1)
    return (samples / half - (samples.dtype.kind == "u")).astype("<f4")


def array_blocks(samples: Array, rate: int) -> Iterator[Samples]:
    """Blocks of an array with one or two axes. The longer axis is time."""
    if samples.ndim not in (1, 2):
        raise AudioError(f"samples must have one or two axes, not the shape {samples.shape}")
    if not samples.size:
        return
    channels = np.atleast_2d(samples)
    channels = channels.T if len(channels) > channels.shape[1] else channels
    _check_shape(rate, len(channels))
    decoders = [PcmDecoder(rate, "f32le") for _ in channels]
    for start in range(0, channels.shape[1], 10 * RATE):
        parts = as_floats(channels[:, start : start + 10 * RATE])
        pushed = [d.push(part.tobytes()) for d, part in zip(decoders, parts, strict=True)]
        yield from map(np.concatenate, zip(*pushed, strict=True))
    yield from map(np.concatenate, zip(*(d.flush() for d in decoders), strict=True))
