"""Units of speech learnt without labels, and how a segment says each of them."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.learners.kmeans import fit_kmeans, nearest
from kouyin.workers import Workers

_SOFTNESS = 0.03  # of the mean squared distance from a frame to its unit
_STEPS = 12


@dataclass(frozen=True)
class Codebook:
    axes: Array
    """(width, dimensions): standardises frames and keeps their principal components."""
    origin: Array
    units: Array
    spread: Array
    """The deviation of frames from their unit, in each dimension."""

    @classmethod
    def fit(
        cls, frames: Array, dimensions: int, units: int, seed: int, workers: Workers
    ) -> "Codebook":
        """`frames` is overwritten. Few frames get fewer units than were asked for."""
        mean = frames.mean(axis=0)
        frames -= mean
        blocks = np.array_split(frames, 8)
        covariance = np.sum(list(workers.map(lambda block: block.T @ block, blocks)), axis=0)
        covariance /= len(frames)
        scale = np.sqrt(covariance.diagonal())[:, None] + 1e-6
        axes = np.linalg.eigh(covariance / scale / scale.T)[1][:, ::-1][:, :dimensions] / scale
        points = np.concatenate(list(workers.map(lambda block: block @ axes, blocks)))
        centres = fit_kmeans(points, min(units, len(points) // 8 + 1), seed, _STEPS, workers.map)
        spread = (points - centres[nearest(points, centres)]).std(axis=0)
        return cls(axes, mean @ axes, centres, np.maximum(spread, 1e-3 * spread.max()))

    def vlad(self, frames: Array) -> tuple[Array, float]:
        """The frames' residuals from each unit as one unit vector, and their familiarity.

        Familiarity is how much of a typical frame its nearest unit explains.
        """
        points = frames @ self.axes
        points -= self.origin
        closeness = points @ self.units.T
        closeness -= 0.5 * np.square(self.units).sum(axis=1)
        best = closeness.max(axis=1)
        explained = 2 * best / (np.einsum("ij,ij->i", points, points) + 1e-9)
        closeness -= best[:, None]
        closeness /= _SOFTNESS * self.spread @ self.spread
        shares = np.exp(np.maximum(closeness, -20))  # smaller shares would be slow denormals
        shares /= shares.sum(axis=1, keepdims=True)
        counts = shares.sum(axis=0)[:, None]
        residuals = shares.T @ points - counts * self.units
        # A unit that was said a few times is trusted less; one said often does not swamp the rest.
        residuals *= (counts + 4) ** -0.75 / self.spread
        vector = residuals.ravel()
        return vector / (np.linalg.norm(vector) + 1e-9), float(np.median(explained))
