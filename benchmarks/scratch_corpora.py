"""16 kHz WAV corpora of any size, made from a real one. They serve for timing, never accuracy."""

import itertools

import numpy as np
import soundfile

from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.corpus import read_corpus


def decoded(corpus, step=1, seconds=None, count=None):
    """Every `step`-th clip with its samples: all of them, or `seconds` from the middle."""
    clips = []
    for clip in list(read_corpus(corpus))[:count:step]:
        samples = np.concatenate(list(Recording(clip.path).samples()))
        spare = max(0, len(samples) - int(seconds * RATE)) // 2 if seconds else 0
        clips.append((clip, samples[spare : len(samples) - spare]))
    return clips


def write_corpus(folder, clips, count=None):
    """label/speaker/clip.wav. Each round past the first is shifted, under new speaker names."""
    for number, (clip, samples) in zip(
        range(count or len(clips)), itertools.cycle(clips), strict=False
    ):
        round_ = number // len(clips)
        own = folder / clip.label.replace("/", "-") / f"{clip.speaker}-{round_ % 4}"
        own.mkdir(parents=True, exist_ok=True)
        soundfile.write(own / f"{number}.wav", 0.5 * samples[7 * round_ :], RATE)
    return folder


def write_long(path, clips, seconds):
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for _, samples in itertools.cycle(clips):
            if file.frames >= seconds * RATE:
                break
            file.write(0.5 * samples)
    return path
