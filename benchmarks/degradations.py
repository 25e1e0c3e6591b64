"""Degradations that training does not generate: real rooms and noises, and sox's codecs."""

import subprocess
import wave
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from kouyin.arrays import RATE
from kouyin.audio.recording import Recording

ROOMS, NOISES = ["room-a", "room-b", "room-muffled"], ["noise-a", "noise-b"]
CODECS = {"gsm": [".gsm"], "amr": [".amr-nb", "-C", "0"], "mp3": [".mp3", "-C", "8"]}
CONDITIONS = [*ROOMS, *NOISES, "music", *CODECS, "late"]
"""Noise is at 8 dB, music at 10, AMR at 4.75 kb/s and MP3 at 8. `late` adds 10 ms of silence."""
_RAW = ["-t", "f32", "-r", str(RATE), "-c", "1", "-"]


def sox(*arguments, samples=b""):
    command = ["sox", "-R", "-V1", *map(str, arguments)]
    return subprocess.run(command, input=bytes(samples), capture_output=True, check=True).stdout


def read(path):
    return np.concatenate(list(Recording(path).samples()))


@cache
def background(name, rooms):
    if name != "music":
        return read(rooms / f"{name}.wav")
    # Strummed guitar chords, from sox's model of a plucked string.
    chords = ["C3 E3 G3 C4 E4", "G2 B2 D3 G3 G4", "A2 E3 A3 C4 E4", "F2 C3 F3 A3 F4"]
    strums = (
        sox(
            "-n", *_RAW, "synth", seconds, *f"pl {chord.replace(' ', ' pl ')}".split(), "remix", "-"
        )
        for chord in chords
        for seconds in (0.5, 0.25, 0.25, 0.5)
    )
    return np.frombuffer(b"".join(strums), np.float32)


def degrade(clip, condition, rooms, folder):
    """The clip, with the path of a degraded copy that is written to the folder."""
    suffix, *options = CODECS.get(condition, [".wav"])
    path = folder / f"{condition}-{clip.corpus}-{Path(clip.path).stem}{suffix}"
    samples = read(clip.path)
    if condition in ROOMS:
        samples = fftconvolve(samples, background(condition, rooms))[: len(samples) + RATE // 2]
    elif condition in [*NOISES, "music"]:
        noise = np.roll(background(condition, rooms), zlib.crc32(path.name.encode()))
        noise, decibels = np.resize(noise, len(samples)), 10 if condition == "music" else 8
        samples = samples + noise * samples.std() / noise.std() * 10 ** (-decibels / 20)
    elif condition == "late":
        samples = np.pad(samples, (RATE // 100, 0))
    samples = (0.8 * samples / np.abs(samples).max()).astype(np.float32)
    if condition in CODECS:
        sox(*_RAW, "-r", 8000, *options, path, samples=samples)
    else:
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())
    return replace(clip, path=str(path))
