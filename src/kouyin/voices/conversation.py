"""A recording's voices. It is read once to find them, and again for their speech."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from kouyin.arrays import Array, Samples
from kouyin.audio.channels import Survey, sides
from kouyin.audio.recording import Recording
from kouyin.audio.segment import Segment, Segmenter
from kouyin.audio.vad import FRAME_RATE, HOP, Frames
from kouyin.errors import AudioError, UsageError, check_range
from kouyin.voices.clustering import ENOUGH_FOR_TWO, MAX_VOICES
from kouyin.voices.crosstalk import crosstalk
from kouyin.voices.pieces import Cutter
from kouyin.voices.rttm import Turns, recording_name
from kouyin.voices.timeline import ECHO, PAUSE, Timeline, find_voices, paint
from kouyin.voices.voiceprint import Voiceprint, ignored_among
from kouyin.words import Notice, notice

_HELD_SAMPLES = 1 << 22  # a recording this short is not decoded again
_MINUTE = 60


@dataclass(frozen=True)
class Diarisation:
    """What to do about a recording's voices. By default, they are only noticed."""

    by_voice: bool = False
    voices: int | None = None
    """How many there are, apart from those that are ignored."""
    turns: Turns | None = None
    ignored: Sequence[Voiceprint] = ()

    def __post_init__(self) -> None:
        if self.voices is not None:
            check_range("the count of voices", self.voices, 1, MAX_VOICES, whole=True)
        if (self.voices or self.turns) and not self.by_voice:
            raise UsageError(notice("needs_by_voice"))
        if self.voices and self.turns:
            raise UsageError(notice("voices_or_turns"))


class Voice(NamedTuple):
    channel: int
    spans: list[list[float]]
    name: str | None = None
    """What the given turns call it."""


@dataclass(frozen=True)
class Conversation:
    """What `diarise` found."""

    recording: Recording
    how: Diarisation
    voices: list[Voice]
    """In order of first speaking. Timelines and segments number them from 1."""
    timelines: dict[int, Timeline]
    """For each channel that has a voice of its own, the main one first."""
    _levels: Array
    _held: list[Samples] | None

    @property
    def left_out(self) -> list[Notice]:
        every = np.concatenate([timeline.voices for timeline in self.timelines.values()])
        return Timeline(every).left_out(bool(self.how.ignored))

    def main_segments(self) -> Iterator[Segment]:
        main = next(iter(self.timelines))
        return (segment for segment in self.segments() if segment.channel == main)

    def segments(self) -> Iterator[Segment]:
        """The speech that has a vote. Unless it is by voice, a segment may hold several voices."""
        parts = [
            (channel, voice, Segmenter(start=timeline.start))
            for channel, timeline in self.timelines.items()
            for voice in (np.unique(timeline.voices) if self.how.by_voice else [None])
            if voice is None or voice > 0
        ]
        at, rest = 0, np.zeros((len(self._levels), 0), np.float32)
        for block in self.recording.blocks() if self._held is None else self._held:
            rest = np.concatenate([rest, block], axis=1)
            count = min(rest.shape[1] // HOP, self._levels.shape[1] - at)
            ready, rest = np.split(rest, [count * HOP], axis=1)
            now, at = slice(at, at + count), at + count
            last = at == self._levels.shape[1]
            for channel, voice, segmenter in parts:
                timeline = self.timelines[channel]
                speech = timeline.voices[now] == voice if voice else timeline.voices[now] > 0
                samples = ready[channel].reshape(count, HOP)
                segmenter.add(Frames(samples, self._levels[channel, now], speech))
                for segment in segmenter.take(last=last):
                    yield replace(
                        segment, channel=channel, voice=timeline.main_voice(segment.spans)
                    )
            if last:
                return


def diarise(
    recording: Recording, how: Diarisation = Diarisation(), *, strict: bool = False
) -> Conversation:
    """Find who speaks when. If it is `strict`, only voices beyond doubt are parted."""
    turns = _turns_of(recording, how.turns)
    levels, speech, cutters, held = _survey(recording, how)
    start, chosen = recording.listening.start or 0, recording.listening.channel
    frames = speech.astype(np.int16)
    for channel in cutters:
        if speech[channel].any():
            frames[channel, speech[channel] & crosstalk(levels, channel)] = ECHO
    channels = sides(levels, frames > 0) if chosen is None else [chosen]
    pieces = [_mostly_in(frames[channel] > 0, cutters[channel].pieces()) for channel in channels]
    ignored = ignored_among(pieces, how.ignored)
    # A side of a call is mostly one person. Voices that are still owed go to the main side.
    strict, owed = strict or (len(channels) > 1 and how.by_voice), how.voices or 0
    for place in reversed(range(len(channels))):
        count = 1 if turns or 0 < owed <= place + 1 else None if place else owed or None
        voices = find_voices(
            pieces[place], ignored[place], count, apart=how.by_voice, strict=strict
        )
        if turns:
            voices[voices == ECHO] = 1
        own = paint(frames[channels[place]], pieces[place], voices)
        owed = owed and max(place, owed - own.max(initial=0))
    if how.ignored:  # the main side may have been that voice's
        channels.sort(key=lambda channel: -(frames[channel] > 0).sum())
    timelines = {channel: Timeline(frames[channel], start) for channel in channels}
    names = _follow(turns, timelines, levels) if turns else {}
    for place, own in enumerate(frames[channel] for channel in channels):
        # Another side is heard only to see which way it leans, unless it gets a row.
        most = _MINUTE if place and not how.by_voice else math.inf
        most = min(most, recording.listening.max_speech or most) * FRAME_RATE
        own[np.cumsum(own > 0) - (own > 0) >= most] = PAUSE
    found = _numbered(timelines, names)
    return Conversation(recording, how, found, timelines, levels, held)


def _survey(
    recording: Recording, how: Diarisation
) -> tuple[Array, Array, dict[int, Cutter], list[Samples] | None]:
    """Each channel's levels, speech and pieces, and the audio itself if it is short."""
    blocks, listening = recording.blocks(), recording.listening
    first = next(blocks, np.zeros((1 + (listening.channel or 0), 0), np.float32))
    wanted = range(len(first)) if listening.channel is None else [listening.channel]
    least = 0 if how.ignored or how.voices else ENOUGH_FOR_TWO
    cutters = {channel: Cutter(least) for channel in wanted}
    # Look past a short `max_speech`: the voice that matters may not have spoken yet.
    enough = (listening.max_speech or math.inf) + _MINUTE * bool(len(first) > 1 or how.ignored)
    survey = Survey(len(first))

    def push(block: Samples, last: bool = False) -> None:
        frames = survey.push(block, last=last)
        for channel, cutter in cutters.items():
            cutter.push(frames[channel])

    held, size = [], 0
    for block in chain([first], blocks):
        held += [block] * ((size := size + block.size) <= _HELD_SAMPLES)
        push(block)
        if survey.seconds[wanted].max() >= enough:
            break
    push(first[:, :0], last=True)
    return *survey.found(), cutters, held if size <= _HELD_SAMPLES else None


def _mostly_in(speech: Array, pieces: Array) -> Array:
    heard, (start, end) = np.cumsum(np.r_[0, speech]), (pieces["start"], pieces["end"])
    return pieces[2 * (heard[end] - heard[start]) > end - start]


def _turns_of(recording: Recording, turns: Turns | None) -> Sequence[tuple[float, float, str]]:
    name = recording_name(recording.name)
    if turns and not (own := turns.get(name) or turns.get("")):
        raise AudioError(notice("no_turns", name=name))
    return own if turns and own else ()


def _follow(
    turns: Sequence[tuple[float, float, str]], timelines: dict[int, Timeline], levels: Array
) -> dict[int, str]:
    """Give the speech to the speakers of the turns, each in the channel where they are loudest.

    Where turns overlap in one channel, nobody has a vote.
    """
    names = dict(enumerate(dict.fromkeys(name for *_, name in turns), 1))
    speakers, claims = (np.zeros(levels.shape, np.int16) for _ in range(2))
    main = next(iter(timelines.values()))
    for voice, name in names.items():
        speaking = np.zeros(levels.shape[1], bool)
        for start, end in main.frames(np.array([turn[:2] for turn in turns if turn[2] == name])):
            speaking[start:end] = True
        channel = max(timelines, key=lambda c: levels[c, speaking].sum())
        speakers[channel, speaking] = voice
        claims[channel] += speaking
    for channel, timeline in timelines.items():
        speech = timeline.voices > 0
        timeline.voices[speech] = np.where(claims == 1, speakers, PAUSE)[channel, speech]
    return names


def _numbered(timelines: dict[int, Timeline], names: dict[int, str]) -> list[Voice]:
    """Number the voices of all channels in order of first speaking, in place."""
    firsts = sorted(
        (first, channel, voice)
        for channel, timeline in timelines.items()
        for voice, first in zip(*np.unique(timeline.voices, return_index=True), strict=True)
        if voice > 0
    )
    before = {channel: timeline.voices.copy() for channel, timeline in timelines.items()}
    for number, (_, channel, voice) in enumerate(firsts, 1):
        timelines[channel].voices[before[channel] == voice] = number
    return [
        Voice(channel, timelines[channel].spans(number), names.get(voice))
        for number, (_, channel, voice) in enumerate(firsts, 1)
    ]
