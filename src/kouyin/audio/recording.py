"""A recording in any form that a user has it, read as a stream of segments."""

import io
import math
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.channels import Survey, sides
from kouyin.audio.container import NotAContainer, container_blocks
from kouyin.audio.formats import HEADERLESS, SUFFIXES, header_failure
from kouyin.audio.listening import Listening
from kouyin.audio.pcm import array_blocks, headerless_blocks, skipping, too_large
from kouyin.audio.segment import Segment, Segmenter
from kouyin.errors import AudioError, UsageError
from kouyin.files import StrPath
from kouyin.words import notice

Audio = StrPath | bytes | bytearray | memoryview | BinaryIO | Array | Mapping[str, Any]
_SAMPLES_A_SECOND = 8 * 48_000  # times `max_seconds`, the most samples that are decoded
_SOMETIMES_HEADERLESS = (".wav", ".au", ".snd")


def as_named(name: StrPath, listening: Listening) -> Listening:
    """With the encoding and the sample rate that a file's name implies, unless they were given.

    A name that leaves no doubt (.gsm, .g722, .sln16) outranks what was given, as a header does.
    """
    if (suffix := Path(name).suffix.lower()) not in HEADERLESS:
        return listening
    encoding, rate = HEADERLESS[suffix]
    if encoding != "gsm" and not suffix[-1].isdigit():
        encoding, rate = listening.encoding or encoding, listening.sample_rate or rate
    return replace(listening, encoding=encoding, sample_rate=rate)


@contextmanager
def open_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a recording, turning what the system refuses into an `AudioError`."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):  # a pipe or a device would never end
            raise AudioError(notice("not_a_file"))
        with Path(path).open("rb") as file:
            yield file
    except FileNotFoundError as error:
        raise AudioError(notice("no_such_file")) from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise AudioError(notice("unreadable_file", cause=cause)) from error


@dataclass
class Recording:
    """Reading fills in what it learns on the way."""

    audio: Audio
    listening: Listening = Listening()
    name: str | None = None
    """What an upload is called, such as call.ulaw. A path or an open file brings its own."""
    seconds: float = 0
    """How much audio has been read."""
    damaged: bool = False
    two_voices: bool = False

    def __post_init__(self) -> None:
        self._unwrap()
        own = self._path or getattr(self.audio, "name", None)
        self.name = self.name or (own if isinstance(own, str) else None)
        if isinstance(self.audio, list) or hasattr(self.audio, "__array__"):
            self.audio = np.asarray(self.audio)
            if self.listening.sample_rate is None:
                raise UsageError("samples need their sample_rate")
            return
        if isinstance(self.audio, io.TextIOBase):
            raise UsageError("open the file in binary mode")
        if hasattr(self.audio, "read"):
            # A file is read from its beginning, wherever it stands, and stereo is read twice.
            if not getattr(self.audio, "seekable", bool)():
                self.audio = self.audio.read()
        elif not isinstance(self.audio, str | os.PathLike | bytes | bytearray | memoryview):
            raise UsageError("audio must be a path, bytes, a binary file or an array of samples")
        self.listening = as_named(self.name or "", self.listening)

    def _unwrap(self) -> None:
        """Hugging Face's audio: a decoder, or a mapping with samples, with bytes or with a path."""
        value: Any = self.audio
        if hasattr(value, "get_all_samples"):
            decoded = value.get_all_samples()
            value = {"array": decoded.data, "sampling_rate": decoded.sample_rate}
        if not isinstance(value, Mapping):
            return
        if value.get("array") is not None:
            self.audio, rate = value["array"], value.get("sampling_rate")
            self.listening = replace(self.listening, sample_rate=rate or self.listening.sample_rate)
        else:
            self.audio = value.get("bytes") or value.get("path") or b""
            self.name = self.name or value.get("path")

    @property
    def _path(self) -> str | None:
        return os.fspath(self.audio) if isinstance(self.audio, str | os.PathLike) else None

    @property
    def place(self) -> dict[str, Any]:
        """The fields by which a result says what was heard."""
        part = self.listening
        return {"path": self._path, "channel": part.channel, "start": part.start, "end": part.end}

    def segments(self) -> Iterator[Segment]:
        segmenter = Segmenter(start=self.listening.start or 0, max_speech=self.listening.max_speech)
        for samples in self.samples():
            yield from segmenter.push(samples)
            if segmenter.satisfied:
                break
        yield from segmenter.push(np.zeros(0, np.float32), last=True)

    def samples(self) -> Iterator[Samples]:
        """The chosen channel at 16 kHz, in blocks."""
        blocks, channel = self.blocks(), self.listening.channel
        if (first := next(blocks, None)) is None:
            return
        blocks = chain([first], blocks)
        if channel is None and len(first) > 1:
            # Look past a short `max_speech`: the second side of a call may not have spoken yet.
            enough = max(60, self.listening.max_speech or math.inf)
            survey = Survey(len(first))
            for block in blocks:
                survey.push(block)
                if survey.seconds.max() >= enough:
                    break
            survey.push(first[:, :0], last=True)
            channel, *others = sides(*survey.found())
            self.two_voices, blocks = bool(others), self.blocks()
        for block in blocks:
            yield block[channel or 0]

    def blocks(self) -> Iterator[Samples]:
        """All channels at 16 kHz, as (channels, samples)."""
        start, end = self.listening.start or 0, self.listening.end
        wanted = math.inf if end is None else round((end - start) * RATE)
        count = 0
        for block in self._blocks(start):
            if ((channel := self.listening.channel) or 0) >= len(block):
                raise AudioError(notice("no_such_channel", channel=channel, count=len(block)))
            block = block[:, : int(min(wanted - count, block.shape[1]))]
            count += block.shape[1]
            self.seconds = count / RATE
            self._check_length(self.seconds)
            yield block
            if count >= wanted:
                return
        if start and not count:
            raise AudioError(notice("start_past_end", start=start))

    def _blocks(self, start: float) -> Iterator[Samples]:
        if isinstance(self.audio, np.ndarray):
            rate = self.listening.sample_rate or RATE
            time_axis = int(np.argmax(self.audio.shape or 0))
            later = (slice(None),) * time_axis + (slice(round(start * rate), None),)
            yield from skipping(0, array_blocks(self.audio[later] if start else self.audio, rate))
        elif isinstance(self.audio, str | os.PathLike):
            with open_file(self.audio) as file:
                yield from self._file_blocks(file, start)
        else:
            held = isinstance(self.audio, bytes | bytearray | memoryview)
            yield from self._file_blocks(io.BytesIO(self.audio) if held else self.audio, start)  # type: ignore[arg-type]

    def _file_blocks(self, file: BinaryIO, start: float) -> Iterator[Samples]:
        rate, encoding = self.listening.sample_rate, self.listening.encoding
        suffix = Path(self.name or "").suffix.lower()
        # Bare samples can look like an MP3 frame, so FFmpeg is not asked where they are expected.
        bare = suffix in HEADERLESS or (encoding and self._path is None and suffix not in SUFFIXES)
        file.seek(0)
        if not bare or header_failure(file.read(32)):
            try:
                yield from container_blocks(
                    file, start, self._max_samples, self._expect, self._note_damage
                )
                return
            except NotAContainer as error:
                if suffix in SUFFIXES and suffix not in _SOMETIMES_HEADERLESS:
                    raise AudioError(notice("damaged_file")) from error
                if rate is None:
                    raise
        if rate is None:
            raise AudioError(notice("sample_rate_needed"))
        yield from headerless_blocks(file, start, rate, encoding or "s16le")

    @property
    def _max_samples(self) -> float:
        return self.listening.max_seconds * _SAMPLES_A_SECOND

    def _expect(self, seconds: float, samples_a_second: int) -> None:
        if self.listening.end is None and self.listening.max_speech is None:
            self._check_length(seconds)
            if seconds * samples_a_second > self._max_samples:
                raise too_large("too_many_samples", millions=self._max_samples / 1e6)

    def _check_length(self, seconds: float) -> None:
        if seconds > self.listening.max_seconds:
            raise too_large("too_many_seconds", seconds=self.listening.max_seconds)

    def _note_damage(self) -> None:
        self.damaged = True
