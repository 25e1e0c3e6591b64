"""The one record that comes out of every kind of corpus."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

from kouyin.audio.listening import Listening
from kouyin.errors import AudioError, UsageError
from kouyin.words import Notice

_DIARISED = re.compile(r"SPEAKER_\d\d")  # as pyannote and WhisperX name them


@dataclass(frozen=True, slots=True)
class Clip:
    """A recording, or a span of one, with what its corpus says about it."""

    path: str
    id: str | None = None
    speaker: str | None = None
    label: str | None = None
    gender: str | None = None
    """`female`, `male` or, if the corpus has other values, those."""
    text: str | None = None
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    """Counted from 0."""
    corpus: str = ""
    """A short name for the corpus; results are broken down and labels balanced by it."""
    origin: str = ""
    """Where the corpus lists this clip, for messages: `metadata.csv row 12`."""
    problem: Notice | str | None = None
    """Why the entry cannot be used, if the corpus alone shows that."""
    split: str | None = None
    """The part of its corpus that lists it, such as `train`, `dev` or `test`."""
    input: tuple[tuple[str, str | None], ...] = ()
    """The name and text of each column that `Layout.carry` names."""

    @property
    def is_diarised(self) -> bool:
        """Whether the speaker has a diariser's name, which starts anew in every recording."""
        return bool(_DIARISED.fullmatch(self.speaker or ""))

    @property
    def speaker_key(self) -> str | None:
        """Within a corpus, clips with the same key are one speaker's, and may be pooled."""
        if self.is_diarised:
            return f"{self.speaker} #{crc32(os.fsencode(Path(self.path).absolute())):x}"
        return self.speaker and self.speaker.casefold()

    @property
    def person(self) -> str | None:
        """The key without its folders and its corpus, which keeps a voice on one side of a split.

        `north/01` and `south/01` are two speakers, but they could be one person recorded twice.
        So could a diariser's turns that were cut into files of their own.
        """
        if self.is_diarised and self.start is None:
            return self.speaker
        return (key := self.speaker_key) and (key.rpartition("/")[2] or key)

    @property
    def part(self) -> dict[str, Any]:
        """Those of `channel`, `start` and `end` that the corpus gives."""
        own = {"channel": self.channel, "start": self.start, "end": self.end}
        return {name: value for name, value in own.items() if value is not None}

    def narrow(self, listening: Listening) -> Listening:
        """How to listen to this clip. Raises `AudioError` if its entry cannot be used."""
        if self.problem:
            raise AudioError(self.problem)
        try:
            return replace(listening, **self.part)
        except UsageError as error:
            raise AudioError(error.notice) from error
