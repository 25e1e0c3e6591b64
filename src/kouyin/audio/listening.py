"""Which part of a recording to listen to, and how to read it if it has no header."""

from dataclasses import dataclass

from kouyin.errors import UsageError, check_range

MIN_RATE, MAX_RATE = 4_000, 384_000
ENCODINGS: dict[str, float] = {"s16le": 2, "s16be": 2, "s24le": 3, "s32le": 4, "f32le": 4, "u8": 1}
ENCODINGS |= {"mulaw": 1, "alaw": 1, "gsm": 33 / 160, "g722": 0.5, "vox": 0.5}
"""Headerless encodings, and the bytes in a sample of each."""
_USUAL_RATES = {"mulaw": 8_000, "alaw": 8_000, "gsm": 8_000, "g722": 16_000}
_NUMBERS = {"sample_rate": int, "channel": int, "start": float, "end": float, "max_speech": float}


@dataclass(frozen=True)
class Listening:
    """Which part of a recording to hear, and how to read it if it has no header.

    Attributes
    ----------
    sample_rate, encoding
        The rate in Hz of an array or of headerless audio, and its encoding, by default s16le.
    channel
        Counted from 0. By default, the one with the speech.
    start, end
        The span to hear, in seconds.
    max_speech, max_seconds
        Stop after so many seconds of speech; refuse audio that runs longer than this.
    """

    sample_rate: int | None = None
    encoding: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    max_speech: float | None = None
    max_seconds: float = 24 * 3600

    def __post_init__(self) -> None:
        for name, kind in _NUMBERS.items():  # NumPy's numbers would not go into JSON
            if (value := getattr(self, name)) is not None:
                check_range(name, value, 0, 1e7, whole=name == "channel")
                object.__setattr__(self, name, kind(value))
        if self.encoding == "ulaw":
            object.__setattr__(self, "encoding", "mulaw")
        if self.encoding in _USUAL_RATES and self.sample_rate is None:
            object.__setattr__(self, "sample_rate", _USUAL_RATES[self.encoding])
        if self.sample_rate is not None and not MIN_RATE <= self.sample_rate <= MAX_RATE:
            raise UsageError(f"the sample rate must be from {MIN_RATE} to {MAX_RATE} Hz")
        if self.encoding is not None and self.encoding not in ENCODINGS:
            raise UsageError(f"unknown encoding {self.encoding!r}: use {', '.join(ENCODINGS)}")
        if self.end is not None and self.end <= (self.start or 0):
            raise UsageError("the end must come after the start")
        if self.max_speech is not None and self.max_speech < 0.5:
            raise UsageError("the most speech to hear must be at least 0.5 s")


def channel_number(name: str | None) -> int | None:
    """A channel as people type it."""
    if name is None:
        return None
    number = {"left": "0", "right": "1"}.get(name.lower(), name)
    if not (number.isdecimal() and len(number) < 4):
        raise UsageError(f"the channel must be left, right or a number from 0, not {name!r}")
    return int(number)
