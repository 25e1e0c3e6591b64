"""Seeded speech-like signals: a buzz through formants, with accents in tones, vowels or both.

A speaker's voice depends on their number alone, so give each accent its own numbers.
"""

import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

RATE = 16_000

Shapes = tuple[tuple[float, float, float], ...]

# Semitones from the speaker's own pitch at a syllable's start, middle and end.
STANDARD_TONES: Shapes = ((2, 2, 2), (-2, -1, 3), (-1, -4, -1), (4, 1, -4))
SHIFTED_TONES: Shapes = ((0, 3, 0), (-4, 1, 2), (1, 0, -1), (3, -2, -2))
# The first three formants in Hz.
STANDARD_VOWELS: Shapes = (
    (800, 1250, 2600),
    (300, 2250, 3000),
    (340, 750, 2400),
    (500, 1400, 2500),
)
SHIFTED_VOWELS: Shapes = ((680, 1800, 2500), (300, 1750, 2150), (560, 880, 2750), (430, 2050, 2750))


@dataclass(frozen=True)
class Accent:
    """What a syllable's tone and vowel are drawn from, each independently."""

    tones: Shapes = STANDARD_TONES
    vowels: Shapes = STANDARD_VOWELS


STANDARD = Accent()
OTHER_TONES = Accent(tones=SHIFTED_TONES)
OTHER_VOWELS = Accent(vowels=SHIFTED_VOWELS)
OTHER_BOTH = Accent(SHIFTED_TONES, SHIFTED_VOWELS)
# One tone in five and one vowel in five differ, so neither cue settles a short clip alone.
HALF_EACH = Accent(STANDARD_TONES + SHIFTED_TONES[:1], STANDARD_VOWELS + SHIFTED_VOWELS[:1])


def gender(speaker: int) -> str:
    return "female" if speaker % 2 else "male"


def utterance(accent: Accent, speaker: int, seed: int, seconds: float) -> np.ndarray:
    """Float32 samples at 16 kHz, peaking at about a half."""
    voice = np.random.default_rng(speaker)
    female = gender(speaker) == "female"
    hz = (205 if female else 125) * voice.uniform(0.88, 1.12)
    tract = (1.04 if female else 0.96) * voice.uniform(0.97, 1.03)

    rng = np.random.default_rng([speaker, seed])
    samples = np.zeros(round(seconds * RATE), np.float32)
    at = 0
    while at < len(samples):
        parts = [np.zeros(int(rng.uniform(0.04, 0.07) * RATE))]
        if rng.random() < 0.5:
            parts.append(_fricative(rng))
        tone = accent.tones[rng.integers(len(accent.tones))]
        vowel = accent.vowels[rng.integers(len(accent.vowels))]
        parts.append(_vowel(rng, hz, np.array(tone), tract * np.array(vowel)))
        syllable = np.concatenate(parts)[: len(samples) - at]
        samples[at : at + len(syllable)] = syllable
        at += len(syllable)
    return samples + 5e-4 * rng.standard_normal(len(samples), np.float32)


def write_wav(path: str | Path, samples: np.ndarray, rate: int = RATE) -> None:
    """Write 16-bit PCM from samples of shape (frames,) or (frames, channels)."""
    with wave.open(str(path), "wb") as file:
        file.setnchannels(1 if samples.ndim == 1 else samples.shape[1])
        file.setsampwidth(2)
        file.setframerate(rate)
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())


def _fricative(rng: np.random.Generator) -> np.ndarray:
    length = int(rng.uniform(0.03, 0.07) * RATE)
    return 0.015 * np.diff(rng.standard_normal(length + 1)) * np.hanning(length)


def _vowel(
    rng: np.random.Generator, hz: float, tone: np.ndarray, formants: np.ndarray
) -> np.ndarray:
    length = 10 * RATE // 1000 * int(rng.integers(15, 31))
    time = np.linspace(-1, 1, length)
    start, middle, end = tone + rng.normal(0, 0.3, 3) + rng.normal(0, 1)
    semitones = middle + (end - start) / 2 * time + ((start + end) / 2 - middle) * time**2
    jitter = np.interp(time, np.linspace(-1, 1, 24), rng.normal(0, 0.05, 24))
    cycles = np.cumsum(hz * 2 ** ((semitones + jitter) / 12)) / RATE

    # Each pulse is shared between two samples; rounding to one would roughen high voices.
    pulses = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(length))
    whole, part = pulses.astype(int), pulses % 1
    source = np.zeros(length + 1)
    source[whole], source[whole + 1] = 1 - part, part

    # The formants glide in from a more neutral vowel: a cross-fade between two filters.
    target = formants * rng.normal(1, 0.03, 3)
    ends = np.array([0.75 * target + 0.25 * np.array([500, 1500, 2500]), target])
    size = 5120
    grid = np.fft.rfftfreq(size, 1 / RATE).astype(np.float32)
    ratio = grid / ends.astype(np.float32)[..., None]
    response = 1 / (1 - ratio**2 + 0.14j * ratio).prod(axis=1)
    onset, steady = np.fft.irfft(np.fft.rfft(source, size) * response, size)[:, :length]
    sound = steady + (onset - steady) * np.clip(-time, 0, 1)
    sound *= np.minimum(1, (1 - np.abs(time)) * 8)
    return sound * rng.uniform(0.3, 0.5) / np.abs(sound).max()
