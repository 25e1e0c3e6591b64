"""A live call: chunks of audio in, a fresh result for about every second of speech out."""

from typing import TYPE_CHECKING

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.listening import Listening
from kouyin.audio.pcm import PcmDecoder, as_floats
from kouyin.audio.stretches import Stretcher
from kouyin.decision.evidence import Evidence
from kouyin.decision.rule import Priors
from kouyin.errors import AudioError, UsageError
from kouyin.methods.contract import Features
from kouyin.model.hearing import Hearing
from kouyin.result import Result

if TYPE_CHECKING:
    from kouyin.model.model import Model

_BATCH = RATE // 5  # finding speech in every 20 ms packet would cost more than encoding it


class Stream:
    """Full stretches are scored exactly as in a file, so `finish` agrees with `identify`.

    The stretch that is still filling is scored from a draft of its features.
    """

    def __init__(self, model: "Model", listening: Listening, priors: Priors | None) -> None:
        model.decision.hierarchy.priors(priors or {})  # refuse bad ones before the call begins
        self._model, self._listening, self._priors = model, listening, priors
        self._decoder: PcmDecoder | None = None
        self._stretcher = Stretcher()
        self._waiting: list[Samples] = []
        self._received = 0
        self._settled = Evidence()
        self._draft: Features = {}
        self._drafted = 0  # samples
        self._reported = 0.0
        self._final: Result | None = None

    def feed(self, chunk: bytes | Array) -> Result | None:
        """Take bytes in the stream's encoding, or an array of samples. Returns any new result."""
        if self._final:
            raise UsageError("the stream is finished")
        encoding = self._listening.encoding or "s16le"
        if isinstance(chunk, np.ndarray):
            if chunk.ndim != 1:
                raise AudioError("a stream takes one channel")
            chunk, encoding = as_floats(chunk).tobytes(), "f32le"
        self._decoder = self._decoder or PcmDecoder(self._listening.sample_rate or RATE, encoding)
        if self._decoder.encoding != encoding:
            raise UsageError("a stream takes either bytes or arrays, not both")
        self._waiting += [block[0] for block in self._decoder.push(bytes(chunk))]
        if sum(map(len, self._waiting)) < _BATCH:
            return None
        self._advance(last=False)
        filling = self._stretcher.open
        if filling is None or self._settled.seconds + filling.seconds < self._reported + 1:
            return None
        evidence = self._settled + self._weigh_draft(filling.samples)
        self._reported = evidence.seconds
        return self._result(evidence)

    def finish(self) -> Result:
        if not self._final:
            self._waiting += [block[0] for block in self._decoder.flush()] if self._decoder else []
            self._advance(last=True)
            self._final = self._result(self._settled)
        return self._final

    def _advance(self, *, last: bool) -> None:
        samples, self._waiting = np.concatenate([np.zeros(0, np.float32), *self._waiting]), []
        self._received += len(samples)
        for stretch in self._stretcher.push(samples, last=last):
            self._settled += self._model.weigh(stretch)
            self._draft, self._drafted = {}, 0

    def _weigh_draft(self, samples: Samples) -> Evidence:
        """Extract only the new second, except early on, when context matters most."""
        if not self._drafted or len(samples) <= 2.5 * RATE:
            self._draft = self._model.extract(samples)
        else:
            new = self._model.extract(samples[self._drafted :])
            self._draft = {name: np.concatenate([self._draft[name], new[name]]) for name in new}
        self._drafted = len(samples)
        return self._model.weigh_features(self._draft, len(samples) / RATE)

    def _result(self, evidence: Evidence) -> Result:
        hearing = Hearing(evidence, audio_seconds=self._received / RATE)
        return self._model.verdict(hearing, self._priors)
