"""A recording in any form that a user has it, read as a stream of stretches."""

import io
import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.channels import choose_channel
from kouyin.audio.container import NotAContainer, container_blocks
from kouyin.audio.listening import Listening
from kouyin.audio.pcm import PcmDecoder, array_blocks
from kouyin.audio.stretches import Stretch, Stretcher
from kouyin.errors import AudioError, UsageError
from kouyin.files import StrPath

Audio = StrPath | bytes | bytearray | memoryview | BinaryIO | Array
_HEADERLESS = {
    **dict.fromkeys([".pcm", ".raw", ".sln"], "s16le"),
    **dict.fromkeys([".ul", ".ulaw", ".mulaw"], "mulaw"),
    **dict.fromkeys([".al", ".alaw"], "alaw"),
}


def as_named(path: StrPath, listening: Listening) -> Listening:
    """With the encoding that the file's name implies, unless one was given."""
    named = _HEADERLESS.get(Path(path).suffix.lower())
    return replace(listening, encoding=named) if named and not listening.encoding else listening


@contextmanager
def open_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a recording, turning what the system refuses into an `AudioError`."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):  # a pipe or a device would never end
            raise AudioError("not a regular file")
        with Path(path).open("rb") as file:
            yield file
    except FileNotFoundError as error:
        raise AudioError("no such file") from error
    except (OSError, ValueError) as error:
        raise AudioError(f"cannot read the file: {getattr(error, 'strerror', error)}") from error


@dataclass
class Recording:
    """Reading fills in what it learns on the way."""

    audio: Audio
    listening: Listening = Listening()
    seconds: float = 0
    """How much audio has been read."""
    damaged: bool = False
    two_voices: bool = False
    too_long: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.audio, list) or hasattr(self.audio, "__array__"):
            self.audio = np.asarray(self.audio)
            if self.listening.sample_rate is None:
                raise UsageError("samples need their sample_rate")
        elif isinstance(self.audio, io.TextIOBase):
            raise UsageError("open the file in binary mode")
        elif hasattr(self.audio, "read"):
            # A file is read from its beginning, wherever it stands, and stereo is read twice.
            if not getattr(self.audio, "seekable", bool)():
                self.audio = self.audio.read()
        elif isinstance(self.audio, str | os.PathLike):
            self.listening = as_named(self.audio, self.listening)
        elif not isinstance(self.audio, bytes | bytearray | memoryview):
            raise UsageError("audio must be a path, bytes, a binary file or an array of samples")

    @property
    def place(self) -> dict[str, Any]:
        """The fields by which a result says what was heard."""
        path = os.fspath(self.audio) if isinstance(self.audio, str | os.PathLike) else None
        part = self.listening
        return {"path": path, "channel": part.channel, "start": part.start, "end": part.end}

    def stretches(self) -> Iterator[Stretch]:
        stretcher = Stretcher(start=self.listening.start or 0, max_speech=self.listening.max_speech)
        for samples in self.samples():
            yield from stretcher.push(samples)
            if stretcher.satisfied:
                break
        yield from stretcher.push(np.zeros(0, np.float32), last=True)

    def samples(self) -> Iterator[Samples]:
        """The chosen channel at 16 kHz, in blocks."""
        blocks, channel = self._span(), self.listening.channel
        if (first := next(blocks, None)) is None:
            return
        blocks = chain([first], blocks)
        if channel is None and len(first) > 1:
            # Look past a short `max_speech`: the second side of a call may not have spoken yet.
            enough = max(60, self.listening.max_speech or math.inf)
            channel, self.two_voices = choose_channel(blocks, enough)
            blocks = self._span()
        if (channel or 0) >= len(first):
            raise AudioError(f"there is no channel {channel}: it has {len(first)}, counted from 0")
        for block in blocks:
            yield block[channel or 0]

    def _span(self) -> Iterator[Samples]:
        start, end = self.listening.start or 0, self.listening.end
        wanted = math.inf if end is None else round((end - start) * RATE)
        count = 0
        for block in self._blocks(start):
            block = block[:, : int(min(wanted - count, block.shape[1]))]
            count += block.shape[1]
            self.seconds = count / RATE
            self._check_length(self.seconds)
            yield block
            if count >= wanted:
                return
        if start and not count:
            raise AudioError(f"the recording ends before the start, {start:g} s")

    def _blocks(self, start: float) -> Iterator[Samples]:
        if isinstance(self.audio, np.ndarray):
            rate = self.listening.sample_rate or RATE
            time_axis = int(np.argmax(self.audio.shape or 0))
            later = (slice(None),) * time_axis + (slice(round(start * rate), None),)
            yield from array_blocks(self.audio[later] if start else self.audio, rate)
        elif isinstance(self.audio, str | os.PathLike):
            with open_file(self.audio) as file:
                raw = Path(self.audio).suffix.lower() in _HEADERLESS
                yield from self._file_blocks(file, start, raw)
        else:
            held = isinstance(self.audio, bytes | bytearray | memoryview)
            file = io.BytesIO(self.audio) if held else self.audio  # type: ignore[arg-type,assignment]
            yield from self._file_blocks(file, start, self.listening.encoding is not None)

    def _file_blocks(self, file: BinaryIO, start: float, raw: bool) -> Iterator[Samples]:
        """`raw` says to expect no header, since bare samples can look like an MP3 frame."""
        file.seek(0)
        rate = self.listening.sample_rate
        if not raw or file.read(4) == b"RIFF":
            try:
                yield from container_blocks(file, start, self._expect, self._note_damage)
                return
            except NotAContainer:
                if rate is None:
                    raise
        if rate is None:
            raise AudioError("headerless PCM needs its sample rate, and its encoding unless s16le")
        decoder = PcmDecoder(rate, self.listening.encoding or "s16le")
        file.seek(round(start * rate) * decoder.width)
        while chunk := file.read(1 << 17):
            yield from decoder.push(chunk)
        yield from decoder.flush()

    def _expect(self, seconds: float) -> None:
        if self.listening.end is None and self.listening.max_speech is None:
            self._check_length(seconds)

    def _check_length(self, seconds: float) -> None:
        if seconds > self.listening.max_seconds:
            self.too_long = True
            raise AudioError(f"longer than the limit of {self.listening.max_seconds:g} s")

    def _note_damage(self) -> None:
        self.damaged = True
