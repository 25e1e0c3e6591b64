"""Scoring one channel's segments as they come: fewer as a voice goes on, and each voice apart."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from kouyin.audio.segment import MIN_SECONDS, Segment
from kouyin.decision.decision import Decision
from kouyin.decision.scores import ScoredRecording, ScoredVoice, SegmentScore
from kouyin.methods.contract import Features
from kouyin.model.scorer import Scorer
from kouyin.voices.conversation import Conversation
from kouyin.voices.timeline import Timeline

# Accuracy levels off. Of a voice's second minute every second segment is scored, and so on.
_MINUTE, _WIDEST_STEP = 60, 5


@dataclass
class _Progress:
    seconds: float = 0
    last: SegmentScore | None = None
    skipped: dict[int, Segment] = field(default_factory=dict)
    """Those since the last that was scored, by their place in the tally."""


class Tally:
    def __init__(self, scorer: Scorer, decision: Decision) -> None:
        self._scorer, self._decision = scorer, decision
        self._progress: dict[int, _Progress] = defaultdict(_Progress)
        self.segments: list[SegmentScore] = []
        """One for each that was added. One that was skipped has the scores of its voice's last."""
        self.parts: list[list[SegmentScore]] = []
        """For each of those that was scored, each voice's part of it."""

    def add(self, segment: Segment, timeline: Timeline) -> None:
        own = self._progress[segment.voice]
        step = min(1 + own.seconds // _MINUTE, _WIDEST_STEP)
        own.seconds += segment.seconds
        if own.last and len(own.skipped) + 1 < step:
            own.skipped[len(self.segments)] = segment
            self.segments.append(standing_for(segment, own.last))
            self.parts.append([])
            return
        score, parts = self._score(segment, timeline)
        self.segments.append(score)
        self.parts.append(parts)
        if own.last and self.votes(own.last) != self.votes(score):  # find where the change lies
            for place, skipped in own.skipped.items():
                self.segments[place], self.parts[place] = self._score(skipped, timeline)
        own.last, own.skipped = score, {}

    def votes(self, score: SegmentScore) -> bool:
        return bool(self._decision.voters([score]))

    def _score(
        self, segment: Segment, timeline: Timeline
    ) -> tuple[SegmentScore, list[SegmentScore]]:
        return score_parts(self._scorer, segment, self._scorer.extract(segment.samples), timeline)


def score_conversation(scorer: Scorer, decision: Decision, found: Conversation) -> ScoredRecording:
    """Its `segments` are those of the main channel."""
    tallies = {channel: Tally(scorer, decision) for channel in found.timelines}
    for segment in found.segments():
        tallies[segment.channel].add(segment, found.timelines[segment.channel])
    scores: dict[int, list[SegmentScore]] = {}
    for channel, tally in tallies.items():
        own = tally.segments if found.how.by_voice else chain(*tally.parts)
        scores |= by_voice(own, found.timelines[channel])
    voices = [
        ScoredVoice(scores.get(number, []), channel if len(tallies) > 1 else None, spans, name)
        for number, (channel, spans, name) in enumerate(found.voices, 1)
    ]
    main, recording = next(iter(tallies)), found.recording
    return ScoredRecording(
        tallies[main].segments,
        recording.seconds,
        damaged=recording.damaged,
        voices=voices,
        left_out=found.left_out,
    )


def standing_for(segment: Segment, score: SegmentScore) -> SegmentScore:
    return replace(score, seconds=segment.seconds, spans=segment.spans)


def score_parts(
    scorer: Scorer, segment: Segment, features: Features, timeline: Timeline
) -> tuple[SegmentScore, list[SegmentScore]]:
    """Score a segment, and each voice's rows of the same features, which costs next to nothing."""
    whole = scorer.score_features(features, segment.seconds, segment.spans)
    voices, parts = timeline.at(segment.times), []
    if (voices == voices[0]).all():
        return whole, [whole]
    for own in (voices == voice for voice in np.unique(voices)):
        if (part := segment.only(own)).seconds >= MIN_SECONDS:
            rows = {
                name: values[own[np.linspace(0, len(own), len(values), False, dtype=int)]]
                for name, values in features.items()
            }
            parts.append(scorer.score_features(rows, part.seconds, part.spans))
    return whole, parts


def by_voice(scores: Iterable[SegmentScore], timeline: Timeline) -> dict[int, list[SegmentScore]]:
    grouped = defaultdict(list)
    for score in scores:
        grouped[timeline.main_voice(score.spans)].append(score)
    return grouped
