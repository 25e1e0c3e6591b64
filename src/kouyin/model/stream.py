"""A live call: chunks of audio in, a fresh result for about every second of speech out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kouyin.arrays import RATE, Array, Samples
from kouyin.audio.listening import Listening
from kouyin.audio.pcm import PcmDecoder, as_floats
from kouyin.audio.segment import MIN_SECONDS, Segment, Segmenter
from kouyin.audio.vad import FRAME_RATE, Vad
from kouyin.decision.decision import Decision
from kouyin.decision.scores import ScoredRecording, ScoredVoice, SegmentScore, seconds_of
from kouyin.errors import AudioError, UsageError
from kouyin.methods.contract import Features
from kouyin.model.scorer import Scorer
from kouyin.model.tally import Tally, by_voice, score_parts, standing_for
from kouyin.result import Result
from kouyin.voices.pieces import Cutter
from kouyin.voices.timeline import Timeline, find_voices, paint
from kouyin.voices.voiceprint import Voiceprint, VoiceSamples, ignored_among, voiceprints

_BATCH = RATE // 5  # finding speech in every 20 ms packet would cost more than encoding it
_BLOCK = 1 << 18  # bytes decoded at a time, so that a huge chunk needs little more memory


class Stream:
    """A live call, from `Model.stream`. It is not for concurrent use."""

    # Full segments are scored exactly as in a file, so `finish` agrees with `identify`. The one
    # that is still filling is drafted as it grows, but only while it has a new voice.

    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        decide: Callable[[Sequence[ScoredRecording]], Result],
        listening: Listening,
    ) -> None:
        self._scorer, self._decide, self._listening = scorer, decide, listening
        self._decoder: PcmDecoder | None = None
        self._vad, self._cutter, self._segmenter = Vad(), Cutter(), Segmenter()
        self._decision, self._tally = decision, Tally(scorer, decision)
        self._waiting: list[Samples] = []
        self._received = self._examined = 0  # samples
        self._speech = np.zeros(0, bool)  # of each frame
        self._ignored: tuple[Voiceprint, ...] = ()
        self._draft: list[tuple[Array, Features]] = []  # each part's times and features
        self._fresh = self._reported = 0.0  # seconds of speech since the last look, and reported
        self._latest: Result | None = None
        self._final: Result | None = None

    @property
    def seconds(self) -> float:
        """How much audio has arrived."""
        return self._received / RATE

    def ignore(self, voice: VoiceSamples) -> None:
        """Take away a voice's vote, given a sample of it. It may come at any time in the call."""
        rate = self._listening.sample_rate or RATE
        self._ignored += voiceprints(voice, replace(self._listening, sample_rate=rate))
        self._latest = None

    def feed(self, chunk: bytes | bytearray | memoryview | Array) -> Result | None:
        """Take bytes in the stream's encoding, or an array of samples. Returns any new result.

        A long chunk gives one result, so a caller that has fallen behind catches up cheaply.
        """
        if self._final:
            raise UsageError("the stream is finished")
        decoder, data = self._decodable(chunk)
        for start in range(0, len(data), _BLOCK):
            self._take(decoder.push(data[start : start + _BLOCK]))
        if self._fresh < 1:
            return None
        fresh, self._fresh = self._fresh, 0
        # A second more hardly moves a long call, so it is judged anew once it has grown by a fifth.
        if self._latest and (seconds := self._latest.speech_seconds + fresh) < 1.2 * self._reported:
            self._latest = replace(self._latest, speech_seconds=round(seconds, 2))
            return None if self._ignored else self._latest
        self._latest = self._update()
        return self._latest

    def finish(self) -> Result:
        """End the call, and judge all of it."""
        if not self._final:
            self._take(self._decoder.flush() if self._decoder else [], last=True)
            timeline = self._timeline()
            self._final = self._result(timeline, *self._settled(timeline))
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
        frames = self._vad.push(samples, last=last)
        self._cutter.push(frames)
        self._segmenter.add(frames)
        self._speech = np.concatenate([self._speech, frames.speech])
        self._fresh += int(frames.speech.sum()) / FRAME_RATE
        if self._segmenter.full or last:
            timeline, self._latest = self._timeline(), None
            self._segmenter.keep(lambda times: timeline.at(times) > 0)
            for segment in self._segmenter.take(last=last):
                voice = timeline.main_voice(segment.spans)
                self._tally.add(replace(segment, voice=voice), timeline)

    def _timeline(self) -> Timeline:
        pieces = self._cutter.pieces()
        voices = find_voices(pieces, ignored_among([pieces], self._ignored)[0])
        return Timeline(paint(self._speech.astype(np.int16), pieces, voices))

    def _settled(self, timeline: Timeline) -> tuple[list[SegmentScore], list[SegmentScore]]:
        """Segments and their parts, but for those that have since proved to have no vote."""
        segments, parts = [], []
        for whole, own in zip(self._tally.segments, self._tally.parts, strict=True):
            voting = [part for part in own if timeline.main_voice(part.spans) > 0]
            segments += [whole] if (timeline.during(whole.spans) > 0).mean() > 0.8 else voting
            parts += voting
        return segments, parts

    def _update(self) -> Result | None:
        timeline = self._timeline()
        segments, parts = self._settled(timeline)
        if (filling := self._segmenter.open) and (voices := timeline.at(filling.times)).max() > 0:
            filling = filling.only(voices > 0)
        else:
            filling = None
        seconds = seconds_of(segments) + (filling.seconds if filling else 0)
        if abs(seconds - self._reported) < 0.99:
            return None
        self._reported = seconds
        if filling:
            known = by_voice(list(filter(self._tally.votes, parts)), timeline)
            new = ~np.isin(timeline.at(filling.times), list(known))
            if segments and known and new.sum() < MIN_SECONDS * FRAME_RATE:
                segments.append(standing_for(filling, self._decision.pool(segments)))
            else:
                draft, own = score_parts(self._scorer, filling, self._drafted(filling), timeline)
                segments, parts = [*segments, draft], parts + own
        return self._result(timeline, segments, parts)

    def _drafted(self, filling: Segment) -> Features:
        """Features of the open speech. Only what is new is extracted."""
        # Early in a call it starts afresh, because that is when context matters most.
        kept = self._draft if self._reported >= 3 else []
        self._draft = [part for part in kept if np.isin(part[0], filling.times).mean() > 0.8]
        new = filling.times > (self._draft[-1][0][-1] if self._draft else -1)
        if new.sum() >= MIN_SECONDS * FRAME_RATE or not self._draft:
            part = filling.only(new)
            self._draft.append((part.times, self._scorer.extract(part.samples)))
        features = [own for _, own in self._draft]
        return {name: np.concatenate([own[name] for own in features]) for name in features[0]}

    def _result(
        self, timeline: Timeline, segments: list[SegmentScore], parts: list[SegmentScore]
    ) -> Result:
        voices = [ScoredVoice(own) for own in by_voice(parts, timeline).values()]
        notices = timeline.left_out(bool(self._ignored))
        return self._decide(
            [ScoredRecording(segments, self.seconds, voices=voices, left_out=notices)]
        )
