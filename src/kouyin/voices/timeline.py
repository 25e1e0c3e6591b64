"""Who speaks in each frame of one channel, and which speech has no vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array, runs
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import FRAME_RATE
from kouyin.voices.clustering import APART, MAYBE_APART, SURELY_APART, cluster
from kouyin.voices.crosstalk import faint
from kouyin.voices.pieces import seconds_in
from kouyin.words import Notice, notice

PAUSE, ECHO, IGNORED = 0, -1, -2
_PAUSE_IN_A_TURN = FRAME_RATE // 2


@dataclass(frozen=True)
class Timeline:
    voices: Array
    """For each 20 ms, a voice from 1, or else `PAUSE`, `ECHO` or `IGNORED`."""
    start: float = 0

    def frames(self, times: Array) -> Array:
        return np.rint((times - self.start) * FRAME_RATE).astype(int).clip(0, len(self.voices))

    def at(self, times: Array) -> Array:
        return self.voices[self.frames(times)]

    def during(self, spans: Sequence[Sequence[float]]) -> Array:
        return np.concatenate([self.voices[a:b] for a, b in self.frames(np.array(spans))])

    def main_voice(self, spans: Sequence[Sequence[float]]) -> int:
        return int(np.bincount(self.during(spans) - IGNORED).argmax()) + IGNORED

    def left_out(self, ignoring: bool) -> list[Notice]:
        """What a result must say of the speech that had no vote."""
        echo, ignored = (
            float((self.voices == kind).sum() / FRAME_RATE) for kind in (ECHO, IGNORED)
        )
        notices = [notice("ignored_voice", seconds=ignored)] * ignoring
        return notices + [notice("echo", seconds=echo)] * (echo >= MIN_SECONDS)

    def spans(self, voice: int) -> list[list[float]]:
        """The voice's turns, in seconds. They run on over short pauses."""
        speaking = self.voices == voice
        for start, end in runs(speaking).ravel()[1:-1].reshape(-1, 2):
            speaking[start:end] = end - start <= _PAUSE_IN_A_TURN and not any(
                self.voices[start:end]
            )
        return (self.start + runs(speaking) / FRAME_RATE).round(2).tolist()


def find_voices(
    pieces: Array,
    ignored: Array,
    count: int | None = None,
    *,
    apart: bool = False,
    strict: bool = False,
) -> Array:
    """For each piece, a voice from 1, `ECHO`, or `IGNORED` where that mask says so.

    A faint voice has no vote beside a loud one, unless the voices are to be judged `apart`.
    """
    voices = np.where(ignored, IGNORED, 1)
    if not apart:
        voices[np.flatnonzero(voices > 0)[faint(pieces[voices > 0])]] = ECHO
    # A false split costs nothing while voices only have to agree, until it holds back thinning.
    lenient = not apart and seconds_in(pieces).sum() < 120
    distance = SURELY_APART if strict else MAYBE_APART if lenient else APART
    voices[voices > 0] += cluster(pieces[voices > 0], count, distance)
    for voice in range(1, voices.max(initial=0) + 1) if apart else ():
        voices[np.flatnonzero(voices == voice)[faint(pieces[voices == voice])]] = ECHO
    return voices


def paint(frames: Array, pieces: Array, voices: Array) -> Array:
    """Give each frame of speech the voice of its piece, in place."""
    if len(pieces):
        speech = np.flatnonzero(frames > 0)
        frames[speech] = voices[(np.searchsorted(pieces["start"], speech, "right") - 1).clip(0)]
    return frames
