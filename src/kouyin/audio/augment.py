"""Generated rooms, noise, codecs and telephone lines, so that a model knows audio as it comes."""

import io
import zlib
from dataclasses import dataclass

import av
import numpy as np
from numpy.random import Generator

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.pcm import Resampler
from kouyin.audio.segment import normalised

# Codecs, with bits a second at 8 kHz. A line has G.711, or a speech codec as mobile calls do.
_LINE_CODECS = [("pcm_mulaw", 64_000), ("g723_1", 6_300)]
_LOSSY_CODECS = [("libopus", 6_000), ("aac", 8_000), ("libopus", 10_000)]
_SHARES = {"room": 0.27, "noise": 0.27, "distortion": 0.127}  # the line has the last third


@dataclass(frozen=True)
class Augmentation:
    """Which clips get a copy, and what it goes through. The seed and the audio decide both."""

    seed: int
    telephone: bool = True
    degrade: bool = False

    def condition(self, draw: int) -> str:
        """The name of the copy of a clip with this `draw`, or "" if it gets none."""
        point = np.random.default_rng([self.seed, draw]).random()
        if (point := point - 1 / 3) < 0:
            return "telephone" if self.telephone else ""
        place = np.searchsorted(np.cumsum(list(_SHARES.values())), point)
        return list(_SHARES)[place] if self.degrade else ""

    def apply(self, samples: Samples, draw: int) -> Samples:
        rng = np.random.default_rng([self.seed, zlib.crc32(samples.tobytes())])
        return degraded(samples, self.condition(draw), rng)


def degraded(samples: Samples, condition: str, rng: Generator) -> Samples:
    """16 kHz samples in a `room`, in `noise`, with `distortion` or on a `telephone` line.

    The length stays, and the peak is 1. A room or a noise may come with a lesser second fault.
    """
    count = len(samples)
    if condition == "telephone":
        samples = _telephone(samples, rng)
    elif condition == "distortion":
        samples = _distorted(samples, rng)
    else:
        if condition == "room":
            samples = _in_a_room(samples, rng)
        if condition == "noise" or rng.random() < 0.4:
            decibels = rng.uniform(0, 18) if condition == "noise" else rng.uniform(15, 35)
            noise = _NOISES[rng.integers(len(_NOISES))](samples, rng)
            samples = samples + noise * samples.std() / (noise.std() + 1e-9) * 10 ** (
                -decibels / 20
            )
        if rng.random() < 0.25:
            samples = _band(samples, rng.uniform(50, 300), rng.uniform(3000, 7000), 16)
    return normalised(np.pad(samples[:count], (0, max(0, count - len(samples)))).astype("f"))


def _spectrum(samples: Array, room: int = 0) -> tuple[Array, Array]:
    """With each bin's frequency in Hz. The padding leaves `room` samples for a tail."""
    spectrum = np.fft.rfft(samples, 1 << (len(samples) + room).bit_length())
    return spectrum, np.linspace(0, RATE / 2, len(spectrum), dtype=np.float32)


def _band(samples: Array, low: float, high: float, order: int) -> Array:
    spectrum, hz = _spectrum(samples)
    spectrum *= (hz / low) ** 2 / np.sqrt((1 + (hz / low) ** 4) * (1 + (hz / high) ** (2 * order)))
    return np.fft.irfft(spectrum)[: len(samples)]


def _coloured(samples: Array, decibels: float, rng: Generator) -> Array:
    """Through a filter that wanders by about so many decibels, and falls towards the treble."""
    spectrum, hz = _spectrum(samples)
    knots = rng.normal(0, decibels, 10) - np.linspace(0, rng.uniform(0, 6 * decibels), 10)
    gains = np.interp(hz, np.geomspace(100, RATE / 2, 10), 10 ** (knots / 20))
    return np.fft.irfft(spectrum * gains.astype("f"))[: len(samples)]


def _in_a_room(samples: Samples, rng: Generator) -> Array:
    """A direct sound, a few early echoes and a decaying tail, often heard from behind something."""
    rt60 = rng.uniform(0.1, 1.0)
    times = np.arange(0, rt60, 1 / RATE)
    response = _coloured(rng.normal(size=len(times)), 2, rng) * 1000 ** (-times / rt60)
    response[rng.integers(16, 800, 8)] += rng.normal(0, 0.2, 8) * np.linalg.norm(response)
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-14, 6) / 20)
    spectrum, _ = _spectrum(samples, len(response))
    spectrum *= np.fft.rfft(response.astype("f"), 2 * len(spectrum) - 2)
    heard = _coloured(np.fft.irfft(spectrum)[: len(samples)], 3, rng)
    if rng.random() < 0.4:
        return _band(heard, rng.uniform(50, 300), rng.uniform(700, 4000), int(rng.integers(1, 5)))
    return heard


def _hiss(samples: Samples, rng: Generator) -> Array:
    """Steady, or coming and going as traffic and clatter do."""
    swell = np.exp(rng.normal(0, rng.uniform(0, 1), 2 + len(samples) // rng.integers(800, RATE)))
    loudness = np.interp(np.linspace(0, len(swell) - 1, len(samples)), range(len(swell)), swell)
    return _coloured(rng.standard_normal(len(samples), np.float32), 6, rng) * loudness


def _babble(samples: Samples, rng: Generator) -> Array:
    """Other talkers, made from this one at other speeds, so that no other speaker leaks in."""
    places, count = np.arange(len(samples)), len(samples)
    speeds = np.exp(rng.choice([-1, 1], 6) * rng.uniform(0.1, 0.35, 6))[: rng.integers(2, 7)]
    talkers = (
        np.interp((rng.integers(count) + places * s) % count, places, samples) for s in speeds
    )
    return _coloured(np.array(list(talkers), np.float32).sum(axis=0), 3, rng)


def _music(samples: Samples, rng: Generator) -> Array:
    """Three parts, each a run of fading notes."""
    places, music = np.arange(len(samples), dtype=np.float32), np.zeros(len(samples), np.float32)
    for lowest in (80, 200, 400):
        note, since = np.divmod(places, rng.integers(RATE // 6, RATE))
        pitches = lowest * 2 ** (rng.integers(0, 15, int(note[-1]) + 1) / 12)
        phase = (2 * np.pi / RATE * pitches).astype("f")[note.astype(int)] * since
        music += np.sin(phase + rng.uniform(0.5, 3) * np.sin(phase)) * np.exp(-3 * since / RATE)
    return music


_NOISES = (_hiss, _hiss, _babble, _music)


def _distorted(samples: Samples, rng: Generator) -> Samples:
    if rng.random() < 0.25:
        limit = np.quantile(np.abs(samples), rng.uniform(0.6, 0.97))
        return np.clip(samples, -limit, limit)
    narrow = _band(samples, 40, rng.uniform(2400, 3800), 16)[::2]
    return _round_trip(narrow, *_LOSSY_CODECS[rng.integers(len(_LOSSY_CODECS))], rng)


def _telephone(samples: Samples, rng: Generator) -> Samples:
    narrow = _band(samples, rng.uniform(50, 300), rng.uniform(3400, 3900), 16)[::2]
    return _round_trip(narrow, *_LINE_CODECS[rng.integers(len(_LINE_CODECS))], rng)


def _round_trip(samples: Samples, codec: str, bit_rate: int, rng: Generator) -> Samples:
    whole = (normalised(samples)[None] * rng.uniform(0.2, 0.9) * 32767).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(whole, "s16", "mono")
    frame.sample_rate, frame.pts, file = RATE // 2, 0, io.BytesIO()
    with av.open(file, "w", "nut") as container:
        quick = {"compression_level": "2"}
        stream = container.add_stream(codec, RATE // 2, quick, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        container.mux(stream.encode(frame) + stream.encode(None))
    resampler = Resampler(block=4 * RATE)
    with av.open(io.BytesIO(file.getvalue()), "r", "nut") as container:
        blocks = [block for part in container.decode(audio=0) for block in resampler.push(part)]
    return np.concatenate(blocks + resampler.flush(), axis=1)[0]
