"""Bag-of-phonemes on a pretrained ear: how each unit of speech is said, not how often."""

import re
from dataclasses import dataclass, fields, replace

import numpy as np

from kouyin.arrays import Array, Arrays, widened
from kouyin.errors import UsageError, check_range
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.store import GRAPH_VERSION, resolve
from kouyin.learners.codebook import Codebook
from kouyin.learners.ridge import fit_ridge
from kouyin.methods.contract import Examples, Extractor, Features, Method, label_shares
from kouyin.workers import Progress, Workers, local_workers, quiet

_CODEBOOK_FRAMES = 40_000
_SHARD_VALUES = 1 << 27


@dataclass(frozen=True)
class Neural(Method):
    name = "neural"
    has_own_rule = False

    telephone: bool = True
    encoder: str = "openai/whisper-small"
    revision: str = ""
    layers: int = 0
    """How many of the encoder's layers to run; 0 means half."""
    graph: int = GRAPH_VERSION
    """The version of the encoder's graph. A stored model keeps the one that it was trained on."""
    dimensions: int = 256
    units: int = 128
    penalty: float = 0.5

    def __post_init__(self) -> None:
        check_range("layers", self.layers, 0, 64, whole=True)
        check_range("dimensions", self.dimensions, 1, 1024, whole=True)
        check_range("units", self.units, 1, 1024, whole=True)
        check_range("penalty", self.penalty, 1e-3, 1e3)
        if not re.fullmatch(r"(\w{7,64})?", self.revision):
            raise UsageError("revision must be a commit hash")

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"frames": Encoder(self.encoder, self.revision, self.layers, self.graph)}

    def prepared(self, progress: Progress = quiet) -> "Neural":
        method = self
        if not (self.revision and self.layers):
            name, revision, depth = resolve(self.encoder)
            if self.layers > depth:
                raise UsageError(f"{name} has only {depth} layers")
            layers = self.layers or (depth + 1) // 2
            method = replace(self, encoder=name, revision=self.revision or revision, layers=layers)
        Encoder(method.encoder, method.revision, method.layers, method.graph).fetch(progress)
        return method

    def fit(self, examples: Examples, seed: int) -> Arrays:
        rng = np.random.default_rng(seed)
        frames = examples.sample("frames", _CODEBOOK_FRAMES, rng, _without_channel)
        with local_workers() as workers:
            codebook = Codebook.fit(frames, self.dimensions, self.units, seed, workers)
            # Averaging the fits of random shards keeps time linear and memory flat.
            shards = _shards(examples, rng, _SHARD_VALUES // max(codebook.units.size, 1 << 15))
            fits = [self._fit_shard(examples.select(shard), codebook, workers) for shard in shards]
        coefficients, intercepts = (np.mean(part, axis=0) for part in zip(*fits, strict=True))
        parameters = vars(codebook) | {"coefficients": coefficients, "intercepts": intercepts}
        # The order in memory decides the last digits, and a saved model has this one.
        return {name: np.ascontiguousarray(values) for name, values in parameters.items()}

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        vector, familiarity = _vlad(parameters, features)
        return vector @ parameters["coefficients"] + parameters["intercepts"], familiarity

    def embed(self, parameters: Arrays, features: Features) -> Array:
        return _vlad(parameters, features)[0]

    def _fit_shard(
        self, shard: Examples, codebook: Codebook, workers: Workers
    ) -> tuple[Array, Array]:
        rows = np.empty((len(shard), codebook.units.size), np.float32)

        def fill(part: Array) -> None:
            for row in part:
                rows[row] = codebook.vlad(_without_channel(shard.features[row]["frames"]))[0]

        list(workers.map(fill, np.array_split(np.arange(len(shard)), 8 * workers.count)))
        targets = label_shares(shard.targets)
        return fit_ridge(rows, targets, shard.weights, shard.speakers, self.penalty, workers)


def _vlad(parameters: Arrays, features: Features) -> tuple[Array, float]:
    codebook = Codebook(*(parameters[part.name] for part in fields(Codebook)))
    return codebook.vlad(_without_channel(features["frames"]))


def _without_channel(frames: Array) -> Array:
    """What all of a segment's frames share is mostly voice and microphone, and a little accent."""
    frames = widened(frames)
    frames -= 0.7 * frames.mean(axis=0)
    return frames


def _shards(examples: Examples, rng: np.random.Generator, size: int) -> list[Array]:
    """Masks of about `size` rows, each with its share of every label."""
    order = rng.permutation(len(examples))
    # Unlabelled rows beyond twice the labelled would cost more than they add.
    unlabelled = examples.weights[order] == 0
    order = order[~unlabelled | (unlabelled.cumsum() <= 2 * (~unlabelled).sum())]
    order = order[np.lexsort(examples.targets[order].T)]
    count = -(-len(order) // size)
    return [np.isin(np.arange(len(examples)), order[start::count]) for start in range(count)]
