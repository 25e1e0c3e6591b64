"""Noticing that headerless audio is being read at the wrong sample rate."""

from dataclasses import replace

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.scores import SegmentScore
from kouyin.model.model import Model

ENOUGH_SECONDS = 3
"""Of speech, for a firm finding."""


def likelier_rate(model: Model, audio: bytes, listening: Listening) -> int | None:
    """Another rate at which the audio is familiar speech, and more so than at its own.

    The status alone will not do: speech at twice or half its speed sometimes gets an answer.
    """

    def heard(rate: int | None) -> SegmentScore | None:
        part = replace(listening, sample_rate=rate, max_speech=ENOUGH_SECONDS)
        return next(iter(model.score(Recording(audio, part)).segments), None)

    own, likeliest = listening.sample_rate, None
    best = heard(own)
    if best and model.decision.is_familiar(best):
        rates = {8_000: [16_000], 16_000: [8_000]}.get(own or 0, [])
    else:
        rates = [rate for rate in (8_000, 16_000, 48_000) if rate != own]
    for rate in rates:
        other = heard(rate)
        is_speech = other and other.seconds >= MIN_SECONDS and model.decision.is_familiar(other)
        if other and is_speech and (not best or other.familiarity > best.familiarity):
            best, likeliest = other, rate
    return likeliest
