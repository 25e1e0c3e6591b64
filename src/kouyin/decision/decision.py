"""The decision that a model has learnt: scores to probabilities, and probabilities to an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.hierarchy import Hierarchy
from kouyin.decision.scores import SegmentScore, seconds_of
from kouyin.errors import ModelError
from kouyin.result import Result
from kouyin.words import notice

Priors = Mapping[str, float]
NEVER = 2.0
"""The threshold of a level at which answers are not right often enough."""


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
        return segment.familiarity >= self.min_familiarity

    def voters(self, segments: Sequence[SegmentScore]) -> list[SegmentScore]:
        """The familiar segments, so that hold music does not vote; none if they are too few."""
        familiar = list(filter(self.is_familiar, segments))
        return familiar if seconds_of(familiar) >= seconds_of(segments) / 4 else []

    def pool(self, segments: Sequence[SegmentScore]) -> SegmentScore:
        """The mean, never the sum: errors belong to speakers, so more speech proves little."""
        voters = self.voters(segments) or segments
        if len(voters) == 1:
            return voters[0]
        shares = np.array([voter.seconds for voter in voters]) / (seconds := seconds_of(voters))
        scores = shares @ np.array([voter.scores for voter in voters])
        return SegmentScore(seconds, scores, shares @ [voter.familiarity for voter in voters])

    def trust(self, pooled: Sequence[SegmentScore]) -> Array:
        """From 0 to 1: how much of their full weight the scores of each get."""
        seconds = np.array([each.seconds for each in pooled])
        return seconds / (seconds + self.half_trust_seconds)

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
        (leaves,), voters = self.probabilities([self.pool(segments)], priors), self.voters(segments)
        result = Result(
            status="uncertain",
            speech_seconds=seconds,
            unfamiliar_seconds=round(seconds_of(segments) - seconds_of(voters), 2),
            probabilities={
                self.labels[i]: float(leaves[i]) for i in np.argsort(-leaves, kind="stable")
            },
        )
        if not voters:
            return replace(result, status="unfamiliar").because(notice("unfamiliar"))
        # Thresholds are above a half and never fall, so the labels that pass lie on one path.
        for level, threshold in zip(self.hierarchy.levels, self.thresholds, strict=True):
            totals = np.minimum(self.hierarchy.cover(level) @ leaves, 1)
            if (confidence := float(totals.max())) < threshold:
                break
            result = replace(
                result, status="ok", accent=level[totals.argmax()], confidence=confidence
            )
        return result if result.accent else result.because(notice("low_confidence"))
