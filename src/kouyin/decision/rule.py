"""The decision that a model has learnt: scores to probabilities, and probabilities to an answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.stretches import MIN_SECONDS
from kouyin.decision.evidence import Evidence, Tally
from kouyin.decision.hierarchy import Hierarchy
from kouyin.result import Result

Priors = Mapping[str, float]


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Decision:
    labels: list[str]
    gains: dict[str, float]
    """For each inner node, what turns its children's scores into log odds, given much speech."""
    offsets: dict[str, list[float]]
    half_gain_seconds: float
    """With this much speech, the gain is half its limit."""
    threshold: float
    """The probability that a label needs to be the answer."""
    least_fit: float
    """A stretch that fits the training speech less well is unfamiliar."""

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.labels)

    def evidence(self, scores: Array, fit: float, seconds: float) -> Evidence:
        tally = Tally.of(scores, seconds)
        return Evidence(familiar=tally) if fit >= self.least_fit else Evidence(unfamiliar=tally)

    def probabilities(self, scores: Array, seconds: Array, priors: Priors | None = None) -> Array:
        """(..., leaves), for scores of (..., leaves) and seconds of (...)."""
        tree, logs = self.hierarchy, np.zeros(scores.shape)
        trust = (seconds / (seconds + self.half_gain_seconds))[..., None]
        for parent, family in tree.families.items():
            centred = tree.node_scores(family, scores) - self.offsets[parent]
            logs += log_softmax(self.gains[parent] * trust * centred) @ tree.cover(family)
        odds = np.exp(np.maximum(logs, -500))
        if priors:
            odds *= tree.priors(priors) / tree.even_priors
        return odds / odds.sum(axis=-1, keepdims=True)

    def decide(self, evidence: Evidence, priors: Priors | None = None) -> Result:
        seconds = round(evidence.seconds, 2)
        if seconds < MIN_SECONDS:
            return Result(status="too_short" if seconds else "no_speech", speech_seconds=seconds)
        counted = evidence.counted
        leaves = self.probabilities(counted.scores, np.array(counted.seconds), priors)
        ranked = {self.labels[i]: float(leaves[i]) for i in np.argsort(-leaves, kind="stable")}
        if not evidence.is_familiar:
            return Result(status="unfamiliar", speech_seconds=seconds, probabilities=ranked)
        # The threshold is above a half, so the nodes that pass lie on one path down the tree.
        nodes = zip(
            self.hierarchy.answers, self.hierarchy.cover(self.hierarchy.answers), strict=True
        )
        passed = [(n, p) for n, below in nodes if (p := min(1, leaves @ below)) >= self.threshold]
        if not passed:
            return Result(status="uncertain", speech_seconds=seconds, probabilities=ranked)
        return Result(
            status="ok",
            accent=passed[-1][0],
            confidence=float(passed[-1][1]),
            speech_seconds=seconds,
            probabilities=ranked,
        )
