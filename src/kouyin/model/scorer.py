"""The one producer of scored segments, from audio or from cached features."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kouyin.arrays import Arrays, Samples
from kouyin.audio.segment import Segment
from kouyin.decision.scores import SegmentScore
from kouyin.errors import ModelError
from kouyin.methods.contract import Features, Method
from kouyin.workers import single_blas


@dataclass(frozen=True, eq=False)
class Scorer:
    """A method, and what it learnt."""

    method: Method
    parameters: Arrays = field(repr=False)

    def extract(self, samples: Samples) -> Features:
        with single_blas:
            return {name: extractor(samples) for name, extractor in self.method.streams.items()}

    def score_features(
        self, features: Features, seconds: float, spans: Sequence[tuple[float, float]] = ()
    ) -> SegmentScore:
        try:
            with single_blas:
                scores, familiarity = self.method.score(self.parameters, features)
                screening = self.method.screen(self.parameters, features)
                return SegmentScore(seconds, scores, familiarity, spans, *screening)
        except (LookupError, TypeError, ValueError) as error:  # only use shows the arrays wrong
            raise ModelError(f"the model's arrays do not fit its method ({error!r})") from error

    def score_segment(self, segment: Segment) -> SegmentScore:
        return self.score_features(self.extract(segment.samples), segment.seconds, segment.spans)
