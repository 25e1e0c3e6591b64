"""Turning frames, headerless PCM and arrays into (channels, samples) blocks at 16 kHz."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.listening import ENCODINGS, MAX_RATE, MIN_RATE
from kouyin.errors import AudioError
from kouyin.words import notice
from kouyin.workers import check_cancelled

MAX_CHANNELS = 32
_BATCH = 8000  # samples; PyAV keeps buffers of this size until the garbage is next collected
_ADAPTIVE_CODECS = {"gsm": "gsm", "g722": "g722", "vox": "adpcm_ima_oki"}


def too_large(limit: str, **facts: float) -> AudioError:
    return AudioError(notice("too_large", limit=notice(limit, **facts)))


def _check_shape(rate: float, channels: int = 1) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(notice("unsupported_sample_rate", rate=rate, low=MIN_RATE, high=MAX_RATE))
    if channels > MAX_CHANNELS:
        raise too_large("too_many_channels", channels=channels, most=MAX_CHANNELS)


def skipping(count: int, blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Leave out the first `count` samples. Every block passes here, so a job can be stopped."""
    for block in blocks:
        check_cancelled()
        if count < block.shape[1]:
            yield block[:, max(count, 0) :]
        count -= block.shape[1]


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
        self.channels = 0  # of the latest frame

    def push(self, frame: av.AudioFrame) -> list[Samples]:
        blocks = []
        shape = (frame.sample_rate, frame.format.name, frame.layout)
        if shape != self._shape:  # joined files change half-way
            self.channels = frame.layout.nb_channels
            _check_shape(frame.sample_rate, self.channels)
            blocks = self.flush()
            self._shape, self._layout = shape, self._layout or frame.layout
            self._inner = av.AudioResampler("flt", self._layout, RATE, self._block)
        frame.pts = None
        self._waiting.write(frame)
        if self._waiting.samples > (_BATCH if self._block else 0):
            blocks += self._resample(self._waiting.read())
        return blocks

    def pause(self, seconds: float, layout: av.AudioLayout) -> Iterator[Samples]:
        """What was waiting, and then silence."""
        yield from self.flush()
        channels = (self._layout or layout).nb_channels
        _check_shape(RATE, channels)
        for left in range(round(seconds * RATE), 0, -4 * RATE):
            yield np.zeros((channels, min(left, 4 * RATE)), np.float32)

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
                raise AudioError(notice("invalid_samples"))
            blocks.append(block)
        return blocks


class PcmDecoder:
    """Decodes one channel of headerless audio that arrives in chunks of any size."""

    def __init__(self, rate: int, encoding: str) -> None:
        codec = av.CodecContext.create(_ADAPTIVE_CODECS.get(encoding, f"pcm_{encoding}"), "r")
        assert isinstance(codec, av.AudioCodecContext)
        codec.sample_rate, codec.layout = int(rate), "mono"
        self.encoding = encoding
        self._unit = Fraction(ENCODINGS[encoding]).limit_denominator().numerator  # whole bytes
        self._codec, self._spare = codec, b""
        self._resampler = Resampler()

    def push(self, chunk: bytes) -> list[Samples]:
        chunk = self._spare + chunk
        whole = len(chunk) - len(chunk) % self._unit
        self._spare = chunk[whole:]
        if self.encoding == "gsm" and any(byte >> 4 != 0xD for byte in chunk[: whole : self._unit]):
            raise AudioError(notice("damaged_file"))  # each frame starts with this signature
        frames = self._codec.decode(av.Packet(chunk[:whole])) if whole else []
        return [block for frame in frames for block in self._resampler.push(frame)]

    def flush(self) -> list[Samples]:
        return self._resampler.flush()


def headerless_blocks(file: BinaryIO, start: float, rate: int, encoding: str) -> Iterator[Samples]:
    """Blocks of a file without a header, from `start` on."""
    decoder, adaptive = PcmDecoder(rate, encoding), encoding in _ADAPTIVE_CODECS
    # An adaptive codec's samples depend on all that came before them.
    file.seek(0 if adaptive else round(start * rate) * int(ENCODINGS[encoding]))

    def blocks() -> Iterator[Samples]:
        while chunk := file.read(1 << (14 if adaptive else 17)):
            yield from decoder.push(chunk)
        yield from decoder.flush()

    return skipping(round(start * RATE) if adaptive else 0, blocks())


def as_floats(samples: Array) -> Samples:
    """Floats as they are; integers scaled as 8-bit or 16-bit samples."""
    if samples.dtype.kind == "f":
        return samples.astype("<f4")
    if samples.dtype.kind not in "iu":
        raise AudioError(notice("invalid_samples"))
    # Wider types often hold 16-bit values. Too loud does no harm, and too quiet would be silence.
    half = 2.0 ** (8 * min(samples.itemsize, 2) - 1)
    return (samples / half - (samples.dtype.kind == "u")).astype("<f4")


def array_blocks(samples: Array, rate: int) -> Iterator[Samples]:
    """Blocks of an array with one or two axes. The longer axis is time."""
    if samples.ndim not in (1, 2):
        raise AudioError(notice("invalid_shape", shape=str(samples.shape)))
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
