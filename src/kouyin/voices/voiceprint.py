"""A voice to leave out of the vote."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.vad import Vad
from kouyin.errors import AudioError, UsageError
from kouyin.voices.clustering import LEAST_SECONDS, MAYBE_APART, SURELY_APART, Embeddings, cluster
from kouyin.voices.embedding import across_recordings
from kouyin.voices.pieces import Cutter, seconds_in
from kouyin.words import notice

_ENOUGH_FRAMES = 3_000
_NEAR, _AS_NEAR = 0.5, 0.25  # the distance of the closest voice, and of others beyond that


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """What a sample of a voice sounds like. It lives in memory only."""

    embedding: Array = field(repr=False)
    digest: str
    """Of the sample's audio, so that a resumed run can tell that it is the same."""

    @classmethod
    def of(cls, recording: Recording) -> "Voiceprint":
        """From the main voice in a recording's first minute of speech."""
        vad, cutter, digest, heard = Vad(), Cutter(), hashlib.sha256(), 0
        try:
            for frames in vad.run(recording.samples()):
                cutter.push(frames)
                digest.update(frames.samples.tobytes())
                if (heard := heard + frames.speech.sum()) >= _ENOUGH_FRAMES:
                    break
        except AudioError as error:
            raise UsageError(notice("voice_sample_unreadable", cause=error.notice)) from error
        if seconds_in(pieces := cutter.pieces()).sum() < LEAST_SECONDS:
            raise UsageError(notice("voice_sample_short", seconds=LEAST_SECONDS))
        _, centres, seconds = _voices(pieces, SURELY_APART)
        return cls(centres[seconds.argmax()], digest.hexdigest()[:16])


def ignored_among(channels: Sequence[Array], voiceprints: Sequence[Voiceprint]) -> list[Array]:
    """Which of each channel's pieces to ignore: for each print, the closest voice if it is near."""
    masks = [np.zeros(len(pieces), bool) for pieces in channels]
    heard = [(mask, own) for mask, own in zip(masks, channels, strict=True) if len(own)]
    found = [(mask, *_voices(own, MAYBE_APART)) for mask, own in heard if voiceprints]
    for voiceprint in voiceprints if found else ():
        # With little speech, the same voice sounds further off.
        distances = [
            across_recordings(centres, voiceprint.embedding) - 0.3 / seconds.clip(0.5)
            for _, _, centres, seconds in found
        ]
        limit = min(_NEAR, min(map(min, distances)) + _AS_NEAR)
        for (mask, labels, *_), own in zip(found, distances, strict=True):
            mask |= (own < limit)[labels]
    return masks


def _voices(pieces: Array, apart: float) -> tuple[Array, Array, Array]:
    labels = cluster(pieces, apart=apart)
    return labels, *Embeddings(pieces).centroids(labels)


VoiceSamples = Audio | Voiceprint | list[Any] | tuple[Any, ...] | None


def voiceprints(samples: VoiceSamples, listening: Listening) -> tuple[Voiceprint, ...]:
    """An array or a headerless sample is read with the rate and encoding of `listening`."""
    given = [] if samples is None else samples if isinstance(samples, list | tuple) else [samples]
    reading = Listening(listening.sample_rate, listening.encoding)
    return tuple(
        each if isinstance(each, Voiceprint) else Voiceprint.of(Recording(each, reading))
        for each in given
    )
