"""A live call: chunks of audio in, a fresh result for about every second of speech out."""

from collections.abc import Callable, Sequence

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.listening import Listening
from kouyin.audio.pcm import PcmDecoder, as_floats
from kouyin.audio.segment import Segmenter
from kouyin.decision.scores import ScoredRecording, SegmentScore, seconds_of
from kouyin.errors import AudioError, UsageError
from kouyin.methods.contract import Features
from kouyin.model.scorer import Scorer
from kouyin.result import Result

_BATCH = RATE // 5  # finding speech in every 20 ms packet would cost more than encoding it
_BLOCK = 1 << 18  # bytes decoded at a time, so that a huge chunk needs little more memory


class Stream:
    """A live call, from `Model.stream`. It is not for concurrent use."""

    # Full segments are scored exactly as in a file, so `finish` agrees with `identify`. The one
    # that is still filling is scored from a draft of its features, which grows piece by piece.

    def __init__(
        self,
        scorer: Scorer,
        decide: Callable[[Sequence[ScoredRecording]], Result],
        listening: Listening,
    ) -> None:
        self._scorer, self._decide, self._listening = scorer, decide, listening
        self._decoder: PcmDecoder | None = None
        self._segmenter = Segmenter()
        self._waiting: list[Samples] = []
        self._received = self._examined = 0  # samples
        self._settled: list[SegmentScore] = []
        self._draft: list[tuple[int, Features]] = []  # where each piece ends in the open segment
        self._reported = 0.0
        self._final: Result | None = None

    @property
    def seconds(self) -> float:
        """How much audio has arrived."""
        return self._received / RATE

    def feed(self, chunk: bytes | bytearray | memoryview | Array) -> Result | None:
        """Take bytes in the stream's encoding, or an array of samples. Returns any new result.

        A long chunk gives one result, so a caller that has fallen behind catches up cheaply.
        """
        if self._final:
            raise UsageError("the stream is finished")
        decoder, data = self._decodable(chunk)
        examined = self._examined
        for start in range(0, len(data), _BLOCK):
            self._take(decoder.push(data[start : start + _BLOCK]))
        filling = self._segmenter.open if self._examined > examined else None
        if filling is None or seconds_of(self._settled) + filling.seconds < self._reported + 1:
            return None
        segments = [*self._settled, self._score_draft(filling.samples)]
        self._reported = seconds_of(segments)
        return self._result(segments)

    def finish(self) -> Result:
        """End the call, and judge all of it."""
        if not self._final:
            self._take(self._decoder.flush() if self._decoder else [], last=True)
            self._final = self._result(self._settled)
        return self._final

    def _decodable(self, chunk: object) -> tuple[PcmDecoder, bytes]:
        if isinstance(chunk, np.ndarray):
            if chunk.ndim != 1:
                raise AudioError("a stream takes one channel")
            data, encoding = as_floats(chunk).tobytes(), "f32le"
        elif isinstance(chunk, bytes | bytearray | memoryview):
            data, encoding = bytes(chunk), self._listening.encoding or "s16le"
        else:
            raise UsageError("a stream takes bytes or an array of samples")
        self._decoder = self._decoder or PcmDecoder(self._listening.sample_rate or RATE, encoding)
        if self._decoder.encoding != encoding:
            raise UsageError("a stream takes either bytes or arrays, not both")
        return self._decoder, data

    def _take(self, blocks: list[Samples], *, last: bool = False) -> None:
        self._waiting += [block[0] for block in blocks]
        self._received += sum(block.shape[1] for block in blocks)
        if self._received - self._examined < _BATCH and not last:
            return
        samples = np.concatenate([np.zeros(0, np.float32), *self._waiting])
        self._waiting, self._examined = [], self._received
        for segment in self._segmenter.push(samples, last=last):
            self._settled.append(self._scorer.score_segment(segment))
            cut = len(segment.samples)
            self._draft = [(end - cut, piece) for end, piece in self._draft if end - cut > RATE / 2]

    def _score_draft(self, samples: Samples) -> SegmentScore:
        if self._reported < 2:  # start afresh early in a call, when context matters most
            self._draft = []
        new = samples[self._draft[-1][0] if self._draft else 0 :]
        # Once the draft no longer decides alone, half of the speech will do. It is taken a second
        # or more at a time, because shorter pieces sound unfamiliar.
        if not self._settled:
            self._draft.append((len(samples), self._scorer.extract(new)))
        elif len(new) >= 2 * RATE or not self._draft:
            self._draft.append((len(samples), self._scorer.extract(new[len(new) // 2 :])))
        pieces = [piece for _, piece in self._draft]
        features = {name: np.concatenate([p[name] for p in pieces]) for name in pieces[0]}
        return self._scorer.score_features(features, len(samples) / RATE)

    def _result(self, segments: list[SegmentScore]) -> Result:
        return self._decide([ScoredRecording(segments, self.seconds)])
