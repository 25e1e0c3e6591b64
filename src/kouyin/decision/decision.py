"""The decision that a model has learnt: scores to probabilities, and probabilities to an answer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.hierarchy import Hierarchy
from kouyin.decision.scores import SegmentScore, seconds_of
from kouyin.errors import ModelError
from kouyin.result import Result
from kouyin.words import Notice, notice

Priors = Mapping[str, float]
NEVER = 2.0
"""The threshold of a level at which answers are not right often enough."""
MIN_QUALITY = 0.6
"""With less of the accent's vector left than this, no probability is an answer."""
_FAIR_QUALITY, _PLENTY_SECONDS = 0.8, 30  # past these, better or longer audio would change little


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Decision:
    labels: list[str]
    inverse_temperatures: dict[str, float]
    """For each inner node, what turns its children's scores into log odds, given much speech."""
    offsets: dict[str, list[float]]
    half_trust_seconds: float
    """With this much speech, scores count half as much as they can."""
    threshold: float
    """The probability that one of the broadest labels needs to be the answer."""
    min_familiarity: float
    """A segment below it has no vote."""
    finer_thresholds: list[float] = field(default_factory=list)
    """For each level below the first. Further levels take the last threshold that is given."""
    min_seconds: float = 0
    """Less speech than this gets probabilities, but no answer."""

    def __post_init__(self) -> None:
        sizes = {parent: len(family) for parent, family in self.hierarchy.families.items()}
        if not (
            len(self.labels) > 1
            and list(self.hierarchy.leaves) == self.labels
            and sizes == {parent: len(own) for parent, own in self.offsets.items()}
            and sizes.keys() == self.inverse_temperatures.keys()
            and self.half_trust_seconds > 0
            and min(self.thresholds) >= 0
        ):
            raise ValueError("the calibration does not fit the labels")

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.labels)

    @property
    def thresholds(self) -> list[float]:
        """One for each of the hierarchy's levels."""
        given = [self.threshold, *self.finer_thresholds]
        return [given[min(level, len(given) - 1)] for level in range(len(self.hierarchy.levels))]

    def is_familiar(self, segment: SegmentScore) -> bool:
        return not segment.foreign and segment.familiarity >= self.min_familiarity

    def voters(self, segments: Sequence[SegmentScore]) -> list[SegmentScore]:
        """The familiar segments, so that hold music does not vote; none if they are too few."""
        familiar = list(filter(self.is_familiar, segments))
        return familiar if seconds_of(familiar) >= seconds_of(segments) / 4 else []

    def pool(self, segments: Sequence[SegmentScore]) -> SegmentScore:
        """The mean, never the sum: errors belong to speakers, so more speech proves little."""
        voters = self.voters(segments) or segments
        if len(voters) == 1:
            return voters[0]
        seconds, qualities = seconds_of(voters), np.array([voter.quality for voter in voters])
        shares = qualities * [voter.seconds for voter in voters]
        shares /= shares.sum()
        scores = shares @ np.array([voter.scores for voter in voters])
        familiarity = shares @ [voter.familiarity for voter in voters]
        fault = voters[(shares * (1 - qualities)).argmax()].fault
        return SegmentScore(seconds, scores, familiarity, (), shares @ qualities, fault)

    def trust(self, pooled: Sequence[SegmentScore]) -> Array:
        """From 0 to 1: the weight of each one's scores. It falls with shortness and with damage."""
        seconds, quality = np.array([(each.seconds, each.quality) for each in pooled]).T
        return quality**0.75 * seconds / (seconds + self.half_trust_seconds)

    def probabilities(self, pooled: Sequence[SegmentScore], priors: Priors | None = None) -> Array:
        """(pooled, leaves): a softmax among siblings at each level."""
        tree, scores = self.hierarchy, np.array([each.scores for each in pooled], float)
        if scores.shape[1] != len(self.labels):
            raise ModelError("the model's arrays do not fit its labels")
        trust, logs = self.trust(pooled)[:, None], np.zeros(scores.shape)
        for parent, family in tree.families.items():
            centred = tree.node_scores(family, scores) - self.offsets[parent]
            logits = self.inverse_temperatures[parent] * trust * centred
            logs += log_softmax(logits) @ tree.cover(family)
        odds = np.exp(np.maximum(logs, -500))
        if priors:
            odds *= tree.priors(priors) / tree.even_priors
        return odds / odds.sum(axis=-1, keepdims=True)

    def decide(self, segments: Sequence[SegmentScore], priors: Priors | None = None) -> Result:
        seconds = round(seconds_of(segments), 2)
        if seconds < MIN_SECONDS:
            if not seconds:
                return Result(status="no_speech").because(notice("not_speech"))
            return Result(status="too_short", speech_seconds=seconds).because(notice("too_short"))
        pooled, voters = self.pool(segments), self.voters(segments)
        (leaves,) = self.probabilities([pooled], priors)
        result = Result(
            status="uncertain",
            speech_seconds=seconds,
            unfamiliar_seconds=round(seconds_of(segments) - seconds_of(voters), 2),
            probabilities={
                self.labels[i]: float(leaves[i]) for i in np.argsort(-leaves, kind="stable")
            },
        )
        if not voters:
            return replace(result, status="unfamiliar").because(self._refusal(segments))
        if pooled.quality < MIN_QUALITY:
            result = result.because(_poor_audio(pooled))
        elif pooled.seconds >= self.min_seconds:
            result = self._answer(result, leaves)
        if not (result.accent or result.reason):
            result = result.because(self._doubt(pooled, leaves, priors))
        if result.unfamiliar_seconds:
            left_out = {"seconds": result.unfamiliar_seconds, "cause": self._refusal(segments)}
            result = result.noting(notice("partly_unfamiliar", **left_out))
        return result

    def _answer(self, result: Result, leaves: Array) -> Result:
        # Thresholds are above a half and never fall, so the labels that pass lie on one path.
        for level, threshold in zip(self.hierarchy.levels, self.thresholds, strict=True):
            totals = np.minimum(self.hierarchy.cover(level) @ leaves, 1)
            if (confidence := float(totals.max())) < threshold:
                break
            result = replace(
                result, status="ok", accent=level[totals.argmax()], confidence=confidence
            )
        return result

    def _refusal(self, segments: Sequence[SegmentScore]) -> Notice:
        """What most of the speech with no vote was."""
        seconds: dict[str, float] = defaultdict(float)
        for segment in filterfalse(self.is_familiar, segments):
            seconds[segment.foreign or "unfamiliar"] += segment.seconds
        return notice(max(seconds, key=seconds.__getitem__))

    def _doubt(self, pooled: SegmentScore, leaves: Array, priors: Priors | None) -> Notice:
        """Why no label is likely enough, and what would help."""
        cover = self.hierarchy.cover(broadest := self.hierarchy.broadest)
        (if_clean,) = self.probabilities([replace(pooled, quality=1)], priors)
        if pooled.quality < _FAIR_QUALITY and (cover @ if_clean).max() >= self.threshold:
            return _poor_audio(pooled)
        totals = cover @ leaves
        advice = notice("say_more" if pooled.seconds < _PLENTY_SECONDS else "said_enough")
        lean = notice("label", name=broadest[totals.argmax()])
        return notice("low_confidence", label=lean, share=float(totals.max()), advice=advice)


def _poor_audio(pooled: SegmentScore) -> Notice:
    return notice("poor_audio", advice=notice(f"fault_{pooled.fault}"))
