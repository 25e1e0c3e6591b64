"""Bag-of-phonemes on a pretrained ear: how each unit of speech is said, not how often."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import UsageError
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.store import resolve
from kouyin.learners.kmeans import fit_kmeans, nearest
from kouyin.learners.ridge import fit_ridge
from kouyin.methods.contract import Examples, Extractor, Features, Method
from kouyin.workers import Progress, local_workers, quiet


@dataclass(frozen=True)
class Neural(Method):
    name = "neural"
    has_own_rule = False

    telephone: bool = True
    encoder: str = "openai/whisper-small"
    revision: str = ""
    layers: int = 0
    """How many of the encoder's layers to run; 0 means two thirds."""
    dimensions: int = 256
    units: int = 128
    penalty: float = 1.0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\w{7,64})?", self.revision):
            raise UsageError("revision must be a commit hash")

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"frames": Encoder(self.encoder, self.revision, self.layers)}

    def prepared(self, progress: Progress = quiet) -> "Neural":
        method = self
        if not (self.revision and self.layers):
            name, revision, depth = resolve(self.encoder)
            if self.layers > depth:
                raise UsageError(f"{name} has only {depth} layers")
            layers = self.layers or max(1, round(depth * 2 / 3))
            method = replace(self, encoder=name, revision=self.revision or revision, layers=layers)
        Encoder(method.encoder, method.revision, method.layers).fetch(progress)
        return method

    def fit(self, examples: Examples, seed: int) -> Arrays:
        with local_workers() as workers:
            x = examples.sample("frames", 30000, np.random.default_rng(seed))
            mean, std = x.mean(0), x.std(0)
            x = (x - mean) / std
            axes = np.linalg.eigh(x.T @ x)[1][:, ::-1][:, : self.dimensions]
            z = x @ axes
            units = fit_kmeans(z, self.units, seed, 10, workers.map)
            spread = (z - units[nearest(z, units)]).std(0)
            learnt = {"mean": mean, "axes": axes / std[:, None], "units": units, "spread": spread}
            known = examples.select(examples.weights > 0)
            rows = np.array([v for v, _ in workers.map(partial(_vector, learnt), known.features)])
            targets = known.targets / known.targets.sum(1, keepdims=True)
            w, b = fit_ridge(rows, targets, known.weights, self.penalty, workers)
        return learnt | {"coefficients": w, "intercepts": b}

    def score(self, learnt: Arrays, features: Features) -> tuple[Array, float]:
        vector, fit = _vector(learnt, features)
        return vector @ learnt["coefficients"] + learnt["intercepts"], fit


def _vector(learnt: Arrays, features: Features) -> tuple[Array, float]:
    z = (features["frames"] - learnt["mean"]) @ learnt["axes"]
    owners = nearest(z, learnt["units"])
    residuals = z - learnt["units"][owners]
    member = (np.arange(len(learnt["units"]))[:, None] == owners).astype(np.float32)
    v = (member @ residuals / learnt["spread"] / (member.sum(1, keepdims=True) + 4) ** 0.75).ravel()
    return v / np.linalg.norm(v), float(1 - (residuals**2).sum() / (z**2).sum())
