"""Pooled scores. A long file, a live call and a speaker's many clips are all a sum of these."""

from dataclasses import dataclass, field

import numpy as np

from kouyin.arrays import Array


@dataclass(frozen=True)
class Tally:
    """Scores, summed with their seconds as weights."""

    seconds: float = 0.0
    total: Array = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def of(cls, scores: Array, seconds: float) -> "Tally":
        return cls(seconds, np.asarray(scores, float) * seconds)

    @property
    def scores(self) -> Array:
        """The mean, never the sum: errors belong to speakers, so more speech proves little."""
        return self.total / self.seconds

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.seconds + other.seconds, self.total + other.total)


@dataclass(frozen=True)
class Evidence:
    """Unfamiliar stretches are kept apart, so that hold music does not vote on a caller."""

    familiar: Tally = Tally()
    unfamiliar: Tally = Tally()

    @property
    def everything(self) -> Tally:
        return self.familiar + self.unfamiliar

    @property
    def seconds(self) -> float:
        return self.familiar.seconds + self.unfamiliar.seconds

    @property
    def is_familiar(self) -> bool:
        return self.familiar.seconds >= self.seconds / 4

    @property
    def counted(self) -> Tally:
        return self.familiar if self.is_familiar else self.everything

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.familiar + other.familiar, self.unfamiliar + other.unfamiliar)
