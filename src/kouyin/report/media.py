"""Sound and spectrograms, small enough to live inside a page."""

import io
from base64 import b64encode
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kouyin.arrays import RATE, Array, Samples, spectra

_MP3_DELAY = 1105  # samples: 576 in LAME, and 529 in any decoder


def mp3(blocks: Iterable[Samples], bit_rate: int) -> str:
    """In base64. Every browser plays MP3, and seeks it exactly when the rate is constant."""
    # FFmpeg's builds state the codec's delay differently, so it is left unstated and cut off here.
    late = _MP3_DELAY
    with av.open(held := io.BytesIO(), "w", "mp3", {"write_xing": "0"}) as container:
        stream = container.add_stream("libmp3lame", RATE, {"compression_level": "7"}, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = bit_rate
        for block in blocks:
            if len(block) > late:
                frame = av.AudioFrame.from_ndarray(block[None, late:].clip(-1, 1), "fltp", "mono")
                frame.sample_rate = RATE
                container.mux(stream.encode(frame))
            late = max(0, late - len(block))
        container.mux(stream.encode(None))
    return b64encode(held.getbuffer()).decode()


def jpeg(brightness: Array, coarseness: int) -> str:
    """In base64, from rows of values between 0 and 1. `coarseness` runs from 2 to 31."""
    grey = np.ascontiguousarray(brightness.clip(0, 1) * 255, np.uint8)
    codec = av.CodecContext.create("mjpeg", "w")
    codec.height, codec.width = grey.shape
    codec.pix_fmt, codec.time_base = "yuvj420p", Fraction(1)
    codec.qmin = codec.qmax = coarseness
    packets = codec.encode(av.VideoFrame.from_ndarray(grey, "gray")) + codec.encode(None)
    return b64encode(b"".join(map(bytes, packets))).decode()


TOP_HZ = 5000
_WINDOW, _SIZE = np.hanning(400), 512
_COLUMNS = 1000


def spectrogram_tiles(blocks: Iterable[Samples], hop: int) -> Iterator[Array]:
    """(frequencies, times) in decibels. Each column is centred on its own `hop` samples."""
    overlap = len(_WINDOW) - hop
    waiting, full = np.zeros(overlap // 2, np.float32), _COLUMNS * hop
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= full + overlap:
            yield _decibels(waiting[: full + overlap], hop)
            waiting = waiting[full:]
    if len(waiting) >= len(_WINDOW):
        yield _decibels(waiting, hop)


def _decibels(samples: Samples, hop: int) -> Array:
    emphasised = np.diff(samples, prepend=samples[:1])  # or the upper formants would be faint
    spectrum = spectra(sliding_window_view(emphasised, len(_WINDOW))[::hop], _WINDOW, _SIZE)
    return 20 * np.log10(np.abs(spectrum[:, : TOP_HZ * _SIZE // RATE].T) + 1e-7)
