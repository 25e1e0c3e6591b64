"""Conversations with known turns, spliced from the clips of a corpus. Nobody overlaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

from kouyin.arrays import RATE
from kouyin.audio.augment import degraded
from kouyin.audio.recording import Recording


@dataclass(eq=False)
class Speaker:
    clips: list

    @cached_property
    def sentences(self):
        """Each clip from its first speech to its last, at one level."""
        trimmed = []
        for clip in self.clips:
            if segments := list(Recording(clip.path).segments()):
                start, end = segments[0].spans[0][0], segments[-1].spans[-1][1]
                samples = np.concatenate(list(Recording(clip.path).samples()))
                samples = samples[round(start * RATE) : round(end * RATE)]
                trimmed.append(0.05 * samples / samples.std())
        return trimmed

    def talk(self, seconds, rng):
        """Sentences in a random order, none of them twice."""
        order = rng.permutation(len(self.sentences))
        return np.concatenate([self.sentences[i] for i in order])[: seconds * RATE]


def splice(speakers, rng, seconds=30):
    """A track for each speaker, and (start, end, speaker) for each turn.

    Turns last 1 to 10 s and gaps 0.1 to 1 s, both even on a log scale. Levels differ by up to 6 dB.
    """
    left = [s.talk(seconds, rng) * np.float32(10 ** rng.uniform(-0.15, 0.15)) for s in speakers]
    parts, at, voice = [], RATE // 2, -1
    while able := [v for v, samples in enumerate(left) if len(samples) >= RATE]:
        others = [v for v in able if v != voice] or able
        voice = len(parts) if len(parts) < len(speakers) else rng.choice(others)
        turn, left[voice] = np.split(left[voice], [round(10 ** rng.random() * RATE)])
        parts.append((at, voice, turn))
        at += len(turn) + round(10 ** -rng.random() * RATE)
    tracks = np.zeros((len(speakers), at + RATE // 2), np.float32)
    for start, voice, turn in parts:
        tracks[voice, start : start + len(turn)] = turn
    return tracks, [(start / RATE, (start + len(turn)) / RATE, v) for start, v, turn in parts]


def mixed(tracks, rng, room=None):
    """One channel with faint noise. With a room's response, it is also on a telephone line."""
    samples = tracks.sum(axis=0)
    if room is not None:
        samples = fftconvolve(samples, room[np.abs(room).argmax() :])[: len(samples)]
    samples = (0.05 * samples / samples.std()).astype(np.float32)
    samples += 2e-4 * rng.standard_normal(len(samples), np.float32)
    return samples if room is None else degraded(samples, "telephone", rng)


def simulated_room(rng):
    decay = 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.2, 0.7))
    tail = rng.standard_normal(RATE) * decay
    return np.r_[1, tail / np.linalg.norm(tail) * 10 ** rng.uniform(-0.3, 0.3)]


def shared_seconds(turns, found):
    """(true speakers, found voices): how long each pair coincides. Both are lists of turns."""
    turns, found = np.array(turns), np.array(found)
    both = np.minimum(turns[:, 1, None], found[:, 1]) - np.maximum(turns[:, 0, None], found[:, 0])
    true, given = (np.eye(int(t[:, 2].max()) + 1)[t[:, 2].astype(int)] for t in (turns, found))
    return true.T @ np.maximum(both, 0) @ given


def confusion(turns, found):
    """The share of the speech found that went to the wrong voice, with no collar."""
    shared = shared_seconds(turns, found)
    return 1 - shared[linear_sum_assignment(-shared)].sum() / shared.sum()
