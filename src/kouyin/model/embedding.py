"""The vector that a model scores, for a whole recording."""

from collections.abc import Iterable

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.decision import Decision
from kouyin.decision.scores import SegmentScore
from kouyin.errors import AudioError
from kouyin.methods.contract import Features
from kouyin.model.scorer import Scorer
from kouyin.words import notice
from kouyin.workers import single_blas


def embedding(
    scorer: Scorer, decision: Decision, segments: Iterable[tuple[Features, float]]
) -> Array:
    """The mean of the vectors of the segments that vote, weighted as their scores are."""
    vectors: dict[SegmentScore, Array] = {}
    for features, seconds in segments:
        with single_blas:
            vector = scorer.method.embed(scorer.parameters, features)
        vectors[scorer.score_features(features, seconds)] = vector
    if not (voters := decision.voters(list(vectors)) or list(vectors)):
        raise AudioError(notice("not_speech"))
    weights = np.array([voter.seconds * voter.quality for voter in voters], np.float32)
    return weights / weights.sum() @ np.array([vectors[voter] for voter in voters])
