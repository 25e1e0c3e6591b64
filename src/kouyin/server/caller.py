"""One side of a call: its bytes in, results out. The work is done on a thread."""

from dataclasses import replace

import numpy as np

from kouyin.arrays import RATE
from kouyin.audio.listening import ENCODINGS, Listening, channel_number
from kouyin.errors import UsageError
from kouyin.model import Model
from kouyin.model.sample_rate import ENOUGH_SECONDS, likelier_rate
from kouyin.result import Result
from kouyin.server.protocol import CallOptions
from kouyin.voices.voiceprint import VoiceSamples
from kouyin.words import notice

_KEPT_SECONDS = 12


class Caller:
    def __init__(self, model: Model, options: CallOptions, *, doubt_rate: bool) -> None:
        form = Listening(options.sample_rate, options.encoding)
        self._rate, encoding = form.sample_rate or RATE, form.encoding or "s16le"
        self._model, self._form = model, Listening(self._rate, encoding)
        self._stream = model.stream(self._rate, encoding, priors=options.priors_by_label())
        self._width, self._channels = ENCODINGS[encoding], options.channels
        self._channel = channel_number(options.channel) or 0
        if self._channel >= self._channels:
            raise UsageError("the call has no such channel: stereo needs ?channels=2")
        if self._channels > 1 and self._width < 1:
            raise UsageError(f"{encoding} cannot be stereo")
        # G.711 and the like have one rate.
        self._in_doubt = doubt_rate and Listening(None, encoding).sample_rate != self._rate
        self._recent, self._glanced = b"", False
        self._likelier: int | None = None

    @property
    def seconds(self) -> float:
        return self._stream.seconds

    def ignore(self, voices: VoiceSamples) -> None:
        self._stream.ignore(voices)

    def size_of(self, seconds: float) -> int:
        """In bytes, and whole samples of every channel."""
        return round(round(seconds * self._rate) * self._width) * self._channels

    def feed(self, audio: bytes) -> Result | None:
        """Only the last piece may end within a sample."""
        if self._channels > 1:
            shape = (len(audio) // self.size_of(1 / self._rate), self._channels, int(self._width))
            samples = np.frombuffer(audio, np.uint8, int(np.prod(shape))).reshape(shape)
            audio = samples[:, self._channel].tobytes()
        if self._in_doubt:
            self._recent = (self._recent + audio)[-self.size_of(_KEPT_SECONDS) // self._channels :]
        result = self._stream.feed(audio)
        return result and self._checked(result)

    def finish(self) -> Result:
        return self._checked(self._stream.finish(), last=True)

    def _checked(self, result: Result, *, last: bool = False) -> Result:
        """Check the rate before the first answer, and again with speech enough to be sure."""
        is_firm = last or result.speech_seconds >= ENOUGH_SECONDS
        if self._in_doubt and (is_firm or (result.accent and not self._glanced)):
            self._likelier = likelier_rate(self._model, self._recent, self._form)
            self._in_doubt, self._glanced = not is_firm, True
        if self._likelier:
            cause = notice("wrong_sample_rate", rate=self._rate, likely=self._likelier)
            status = "unfamiliar" if result.probabilities else result.status
            result = replace(result, status=status).because(cause)
            if self._likelier == 2 * self._rate and self._channels == 1:
                result = result.noting(notice("maybe_stereo"))
        return replace(result, channel=self._channel) if self._channels > 1 else result
