"""What a clip shows of its recording and its speaker, apart from what was said."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kouyin.arrays import RATE, Array, Samples, spectra
from kouyin.audio.container import NotAContainer, audio_stream, open_container
from kouyin.audio.formats import HEADERLESS, header_failure
from kouyin.audio.listening import ENCODINGS, Listening
from kouyin.audio.recording import Recording, as_named, open_file
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import HOP
from kouyin.corpus import Clip
from kouyin.errors import AudioError
from kouyin.features import pitch

Traits = dict[str, Any]
"""Values by the kind of their cue. What is unknown is left out."""

BAND_EDGES = (0, 150, 400, 800, 1600, 2400, 3400)
"""In Hz. They end where a telephone line does: what lies above is the bandwidth's to tell."""
_SECONDS = 8
_HZ = np.fft.rfftfreq(HOP, 1 / RATE)
_AUDIBLE_DB = 65  # below the spectrum's peak: under any fricative, above a filter's stop band
_SILENCE = 1e-12
_LEAST_VOICED_FRAMES = 5


def measure(listening: Listening, clip: Clip) -> Traits:
    """From the header and the first seconds. Nothing, if the clip cannot be read."""
    try:
        span = clip.narrow(listening)
        start, end = span.start or 0, span.end or math.inf
        blocks = list(Recording(clip.path, replace(span, end=min(end, start + _SECONDS))).samples())
        if sum(map(len, blocks)) < MIN_SECONDS * RATE:
            return {}
        traits, duration = _header(clip.path, span)
    except AudioError:
        return {}
    if 0 < (seconds := min(end, duration) - start) < math.inf:
        traits["length"] = math.log2(seconds)
    samples = np.concatenate(blocks)
    return traits | _sound(samples) | _pitch(samples)


def _header(path: str, listening: Listening) -> tuple[Traits, float]:
    """The traits of the file's format, and its length in seconds."""
    with open_file(path) as file:
        # Bare samples can pass for a container.
        if Path(path).suffix.lower() not in HEADERLESS or header_failure(file.read(32)):
            with suppress(NotAContainer), open_container(file) as container:
                context = audio_stream(container).codec_context
                name, codec = container.format.name.partition(",")[0], context.codec
                shape = f"{context.sample_rate / 1000:g} kHz {context.channels}-channel"
                traits: Traits = {"format": f"{shape} {codec.canonical_name} in {name}"}
                bits = context.bit_rate or (len(container.streams) == 1 and container.bit_rate)
                if bits and not codec.lossless:  # else it follows from the format or the speech
                    traits["bit rate"] = math.log2(bits / 1000)
                return traits, (container.duration or math.inf) / 1e6
        named = as_named(path, listening)
        rate, encoding = named.sample_rate or RATE, named.encoding or "s16le"
        seconds = file.seek(0, os.SEEK_END) / (rate * ENCODINGS[encoding])
        return {"format": f"{rate / 1000:g} kHz headerless {encoding}"}, seconds


def _sound(samples: Samples) -> Traits:
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    frames = frames - frames.mean(axis=1, keepdims=True)
    window = np.hanning(HOP)
    power = 2 * np.abs(spectra(frames, window)) ** 2 / (HOP * window @ window)
    power = power[np.argsort(power.sum(axis=1))]
    # The quietest frames, not the speech detector's pauses: trimmed clips have none of those.
    pause, speech = power[: max(3, len(power) // 20)].mean(0), power[len(power) // 2 :].mean(0)
    bands = _decibels(np.add.reduceat(pause, np.searchsorted(_HZ, BAND_EDGES))[:-1])
    level, whole = _decibels(speech.sum()), power.mean(axis=0)
    # Each is relative, so that a change of gain shows in the level alone.
    return {
        "level": level,
        "noise": level - _decibels(pause.sum()),
        "noise spectrum": bands - np.median(bands),
        "bandwidth": _HZ[whole >= whole.max() * 10 ** (-_AUDIBLE_DB / 10)][-1],
    }


def _pitch(samples: Samples) -> Traits:
    """The median, within the range of speaking voices."""
    hz = pitch(samples, RATE, floor_hz=65, ceiling_hz=330, step_ms=25).hz
    voiced = hz[np.isfinite(hz)]
    return {"pitch": math.log2(np.median(voiced))} if len(voiced) >= _LEAST_VOICED_FRAMES else {}


def _decibels(power: Array) -> Array:
    return 10 * np.log10(power + _SILENCE)
