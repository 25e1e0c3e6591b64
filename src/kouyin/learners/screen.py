"""Whether speech is of the trained language, and how much damage it has, from its mean frame.

The mean frame, which the accent's vector mostly leaves out, holds the two in different directions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kouyin.arrays import Array

FAULTS = ("room", "noise", "distortion")
LANGUAGES = ("cantonese", "other_language")
_SHRINKAGE = 0.1
_AXES = 128  # the smaller axes share one variance
_DEVIATIONS = 3.5  # about one segment in 200 of unseen speakers lies further out


class Screening(NamedTuple):
    quality: float = 1.0
    """From 0 to 1: how much of the accent's vector has survived rooms, noise and codecs."""
    fault: str = ""
    """Which of `FAULTS` is most to blame."""
    foreign: str = ""
    """One of `LANGUAGES`, or `unfamiliar` for any other sound that should have no vote."""


@dataclass(frozen=True)
class MeanFrames:
    """Segments, and excerpts of them, one a row."""

    means: Array
    seconds: Array
    kinds: Array
    """The fault that a copy was given, or the language of outside speech."""
    speakers: Array
    quality: Array

    def where(self, mask: Array) -> "MeanFrames":
        return MeanFrames(*(values[mask] for values in vars(self).values()))


@dataclass(frozen=True)
class Screen:
    centre: Array
    scale: Array
    axes: Array
    variances: Array
    """Along each axis, and last in all other directions."""
    heads: Array
    """(width + 1, 6): linear scores for quality, each fault and each language."""
    distance: Array
    """The log distance to expect, as weights of `_circumstances`."""
    limits: Array
    """For each language's score, and for the distance beyond what is expected."""

    @classmethod
    def fit(cls, inside: MeanFrames, outside: MeanFrames | None) -> "Screen":
        """The limits come from a first fit, which leaves a third of the speakers out."""
        speakers, index = np.unique(inside.speakers, return_inverse=True)
        unseen = (index if len(speakers) > 1 else np.arange(len(index))) % 3 == 0
        first, held = _fit(inside.where(~unseen), outside), inside.where(unseen)
        scores, distances = first.measure(held.means)
        circumstances = _circumstances(held.seconds, scores[:, 0])
        expected = np.linalg.lstsq(circumstances, distances)[0]
        # Few speakers show less of what is normal.
        far = (_DEVIATIONS + 12 / len(speakers)) * np.std(distances - circumstances @ expected)
        # Other languages scatter more than one's own does, so the limit is a quarter of the way
        # to them, unless that would refuse the speakers' own.
        own = scores[:, -len(LANGUAGES) :] / _allowance(held.seconds)[:, None]
        languages = np.maximum(0.25, np.percentile(own, 98, axis=0))
        return replace(_fit(inside, outside), distance=expected, limits=np.r_[languages, far])

    def measure(self, means: Array) -> tuple[Array, Array]:
        """The heads' scores, and the log of the squared Mahalanobis distance from the centre."""
        points = (means - self.centre) / self.scale
        along = np.square(points @ self.axes)
        rest = np.maximum(np.square(points).sum(axis=1) - along.sum(axis=1), 1e-6)
        scores = points @ self.heads[:-1] + self.heads[-1]
        return scores, np.log((np.c_[along, rest] / self.variances).sum(axis=1))

    def __call__(self, mean: Array, seconds: float) -> Screening:
        scores, distance = self.measure(mean[None])
        excess = distance - _circumstances(np.array([seconds]), scores[:, 0]) @ self.distance
        quality, faults, languages = np.split(scores[0], [1, 1 + len(FAULTS)])
        *foreign, far = np.r_[languages, excess] > _allowance(np.array(seconds)) * self.limits
        # Any tone language sounds a little like Cantonese, so only a clear case gets its name.
        language = LANGUAGES[int(languages[0] < 1.5 * languages[1])]
        verdict = language if any(foreign) else "unfamiliar" if far else ""
        return Screening(float(np.clip(quality[0], 0.05, 1)), FAULTS[faults.argmax()], verdict)


def _allowance(seconds: Array) -> Array:
    """A few syllables are no fair sample of a language."""
    return np.sqrt(3 / np.clip(seconds, 0.1, 3))


def _circumstances(seconds: Array, quality: Array) -> Array:
    """Short or damaged speech lies further out, and is no less the language for it."""
    return np.c_[np.ones(len(seconds)), np.log(np.clip(seconds, 0.5, 4)), np.clip(quality, 0, 1)]


def _fit(inside: MeanFrames, outside: MeanFrames | None) -> Screen:
    _, index, counts = np.unique(inside.speakers, return_inverse=True, return_counts=True)
    weights = (counts[index] ** -0.5 / np.sqrt(counts).sum()).astype(np.float32)
    points = inside.means - (centre := weights @ inside.means)
    points /= (scale := np.sqrt(weights @ np.square(points)) + 1e-6)
    rooted = points * np.sqrt(weights)[:, None]
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(rooted.T @ rooted))
    variances = (1 - _SHRINKAGE) * variances + _SHRINKAGE

    def solved(direction: Array) -> Array:
        return axes @ (direction @ axes / variances)

    heads = np.zeros((len(centre) + 1, 1 + len(FAULTS) + len(LANGUAGES)), np.float32)
    for column, target in enumerate([inside.quality, *(inside.kinds == kind for kind in FAULTS)]):
        heads[:, column] = *solved(weights * target @ points), weights @ target
    for column, language in enumerate(LANGUAGES, 1 + len(FAULTS)):
        if outside and (own := outside.kinds == language).any():
            # A linear discriminant: 0 for the trained speech, and 1 for the language.
            direction = solved(gap := (outside.means[own].mean(axis=0) - centre) / scale)
            heads[:-1, column] = direction / (direction @ gap + 1e-9)
    kept, unset = min(_AXES, len(centre) - 1), np.zeros(0)
    variances = np.r_[variances[:kept], variances[kept:].mean()]
    return Screen(centre, scale, axes[:, :kept], variances, heads, unset, unset)
