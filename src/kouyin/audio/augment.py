"""A simulated telephone line, so that a model trained on wide-band speech also knows calls."""

import zlib
from dataclasses import dataclass

import av
import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.pcm import Resampler
from kouyin.audio.segment import normalised

_LINE_RATE = 8_000
# G.711, and a low-rate speech codec of the family that mobile calls use.
_CODECS = [("pcm_mulaw", 64_000), ("g723_1", 6_300)]


@dataclass(frozen=True)
class Augmentation:
    """Which clips get a copy, and what it goes through. The seed and the audio decide both."""

    seed: int

    def condition(self, draw: int) -> str:
        """The name of the copy of a clip with this `draw`, or "". One in three teaches the line."""
        return "telephone" if np.random.default_rng([self.seed, draw]).random() < 1 / 3 else ""

    def apply(self, samples: Samples, draw: int) -> Samples:
        return _telephone(
            samples, np.random.default_rng([self.seed, zlib.crc32(samples.tobytes())])
        )


def _telephone(samples: Samples, rng: np.random.Generator) -> Samples:
    spectrum = np.fft.rfft(samples, 1 << len(samples).bit_length())
    hz = np.linspace(0, RATE / 2, len(spectrum))
    low, high = rng.uniform(50, 300), rng.uniform(3400, 4200)
    spectrum *= (hz / low) ** 2 / np.sqrt((1 + (hz / low) ** 4) * (1 + (hz / high) ** 32))
    narrow: Array = np.fft.irfft(spectrum[: len(spectrum) // 2 + 1])[: len(samples) // 2]
    name, bit_rate = _CODECS[rng.integers(len(_CODECS))]
    return normalised(_round_trip(normalised(narrow) * rng.uniform(0.2, 0.9), name, bit_rate))


def _round_trip(samples: Samples, name: str, bit_rate: int) -> Samples:
    codecs = [av.CodecContext.create(name, "w"), av.CodecContext.create(name, "r")]
    encoder, decoder = (codec for codec in codecs if isinstance(codec, av.AudioCodecContext))
    for codec in (encoder, decoder):
        codec.sample_rate, codec.layout, codec.format = _LINE_RATE, "mono", "s16"
    encoder.bit_rate = bit_rate
    frame = av.AudioFrame.from_ndarray((samples[None] * 32767).astype(np.int16), "s16", "mono")
    frame.sample_rate = _LINE_RATE
    resampler = Resampler(block=4 * RATE)
    packets = encoder.encode(frame) + encoder.encode(None)
    blocks = [b for packet in packets for f in decoder.decode(packet) for b in resampler.push(f)]
    return np.concatenate(blocks + resampler.flush(), axis=1)[0]
