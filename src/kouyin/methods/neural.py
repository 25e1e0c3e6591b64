"""Bag-of-phonemes on a pretrained ear: how each unit of speech is said, not how often."""

import re
from dataclasses import dataclass, fields, replace
from itertools import chain

import numpy as np

from kouyin.arrays import Array, Arrays, named_under, widened
from kouyin.audio.vad import FRAME_RATE
from kouyin.errors import UsageError, check_range
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.store import GRAPH_VERSION, resolve
from kouyin.learners.codebook import Codebook
from kouyin.learners.ridge import fit_ridge
from kouyin.learners.screen import MeanFrames, Screen, Screening
from kouyin.methods.contract import Examples, Extractor, Features, Method, label_shares
from kouyin.workers import Progress, Workers, local_workers, quiet

_CODEBOOK_FRAMES = 40_000
_SHARD_VALUES = 3 << 26
_DOUBTFUL_SPEAKERS = 60  # adapting to this many doubles the penalty


@dataclass(frozen=True)
class Neural(Method):
    name = "neural"
    has_own_rule = False
    screens = True

    telephone: bool = True
    degrade: bool = True
    encoder: str = "openai/whisper-small"
    revision: str = ""
    layers: int = 0
    """How many of the encoder's layers to run; 0 means half."""
    graph: int = GRAPH_VERSION
    """The version of the encoder's graph. A stored model keeps the one that it was trained on."""
    dimensions: int = 256
    units: int = 128
    penalty: float = 1.0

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
            fits, screen = [], None
            for shard in map(examples.select, shards):
                rows = _vlads(shard, codebook, workers)
                screen = screen or _fit_screen(shard, rows, rng, workers)
                known = label_shares(shard.targets), shard.weights, shard.speakers
                fits.append(fit_ridge(rows, *known, self.penalty, workers))
                del rows
        coefficients, intercepts = (np.mean(part, axis=0) for part in zip(*fits, strict=True))
        parameters = vars(codebook) | {"coefficients": coefficients, "intercepts": intercepts}
        parameters |= {f"screen/{name}": values for name, values in vars(screen).items()}
        # The order in memory decides the last digits, and a saved model has this one.
        return {name: np.ascontiguousarray(values) for name, values in parameters.items()}

    def adapt(self, base: Arrays, mapping: Array, examples: Examples, seed: int) -> Arrays:
        """Keep the codebook of `base`, and learn what its scores get wrong about new labels.

        `mapping`, (its labels, new labels), foretells the new scores. It is 0 where it cannot.
        """
        codebook, start = _codebook(base), base["coefficients"] @ mapping
        examples, rng = examples.select(examples.weights > 0), np.random.default_rng(seed)
        # A few speakers mostly teach their own voices.
        penalty = self.penalty * (1 + _DOUBTFUL_SPEAKERS / len(np.unique(examples.speakers)))
        fits = []
        with local_workers() as workers:
            shards = _shards(examples, rng, _SHARD_VALUES // max(2 * codebook.units.size, 1 << 15))
            for shard in map(examples.select, shards):
                rows = _vlads(shard, codebook, workers)
                # The base's scores join the vector, with more weight if their use must be learnt.
                scores = rows @ base["coefficients"]
                length = 0.25 if mapping.any(axis=0).all() else 0.5
                scale = length / (
                    np.linalg.norm(scores - scores.mean(axis=0), axis=1).mean() + 1e-9
                )
                errors = label_shares(shard.targets) - rows @ start
                known = errors, shard.weights, shard.speakers
                slopes, intercepts = fit_ridge(
                    np.c_[scale * scores, rows], *known, penalty, workers
                )
                through, direct = np.split(slopes, [len(mapping)])
                fits.append((start + direct + scale * base["coefficients"] @ through, intercepts))
        learnt = (np.mean(part, axis=0).astype(np.float32) for part in zip(*fits, strict=True))
        names = ("coefficients", "intercepts")
        return {**base, **dict(zip(names, map(np.ascontiguousarray, learnt), strict=True))}

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        vector, familiarity = _vlad(parameters, features)
        return vector @ parameters["coefficients"] + parameters["intercepts"], familiarity

    def embed(self, parameters: Arrays, features: Features) -> Array:
        return _vlad(parameters, features)[0]

    def screen(self, parameters: Arrays, features: Features) -> Screening:
        if not (arrays := named_under("screen/", parameters)):  # as in models of format 1
            return Screening()
        frames = widened(features["frames"])
        return Screen(**arrays)(frames.mean(axis=0), len(frames) / FRAME_RATE)


def _vlads(examples: Examples, codebook: Codebook, workers: Workers) -> Array:
    rows = np.empty((len(examples), codebook.units.size), np.float32)

    def fill(part: Array) -> None:
        for row in part:
            rows[row] = codebook.vlad(_without_channel(examples.features[row]["frames"]))[0]

    list(workers.map(fill, np.array_split(np.arange(len(examples)), 8 * workers.count)))
    return rows


def _fit_screen(
    examples: Examples, vlads: Array, rng: np.random.Generator, workers: Workers
) -> Screen:
    """A copy's quality is the cosine between its vector and its original's."""

    def mean_frames(own: Examples, kinds: Array, quality: Array) -> MeanFrames:
        """Of each segment, of how it begins, and of a part from anywhere in it."""

        def means(job: tuple[Features, Array]) -> list[tuple[Array, float]]:
            frames, (first, length, place) = widened(job[0]["frames"]), job[1]
            start = int(place * max(0, len(frames) - length))
            parts = frames, frames[: int(first)], frames[start : start + int(length)]
            return [(part.mean(axis=0), len(part) / FRAME_RATE) for part in parts]

        draws = rng.uniform((40, 40, 0), (150, 250, 1), (len(own), 3))
        rows = chain.from_iterable(workers.map(means, zip(own.features, draws, strict=True)))
        columns = (np.repeat(column, 3) for column in (kinds, own.speakers, quality))
        return MeanFrames(*map(np.array, zip(*rows, strict=True)), *columns)

    quality, kinds = np.ones(len(examples)), _conditions(examples)
    for row in np.flatnonzero(kinds):
        quality[row] = vlads[row] @ vlads[row - 1]
    inside = mean_frames(examples, np.where(kinds == "telephone", "distortion", kinds), quality)
    if not (other := examples.outside):
        return Screen.fit(inside, None)
    languages = np.array(other.labels)[other.targets.argmax(axis=1)]
    return Screen.fit(inside, mean_frames(other, languages, np.ones(len(other))))


def _conditions(examples: Examples) -> Array:
    return np.full(len(examples), "") if examples.conditions is None else examples.conditions


def _codebook(parameters: Arrays) -> Codebook:
    return Codebook(*(parameters[part.name] for part in fields(Codebook)))


def _vlad(parameters: Arrays, features: Features) -> tuple[Array, float]:
    return _codebook(parameters).vlad(_without_channel(features["frames"]))


def _without_channel(frames: Array) -> Array:
    """What all of a segment's frames share is mostly voice and microphone, and a little accent."""
    frames = widened(frames)
    frames -= 0.7 * frames.mean(axis=0)
    return frames


def _shards(examples: Examples, rng: np.random.Generator, size: int) -> list[Array]:
    """Masks of about `size` rows, each with its share of every label. Copies follow originals."""
    original = _conditions(examples) == ""
    order, owner = rng.permutation(np.flatnonzero(original)), original.cumsum() - 1
    # Unlabelled rows beyond twice the labelled would cost more than they add.
    unlabelled = examples.weights[order] == 0
    order = order[~unlabelled | (unlabelled.cumsum() <= 2 * (~unlabelled).sum())]
    order = owner[order[np.lexsort(examples.targets[order].T)]]
    count = -(-np.isin(owner, order).sum() // size)
    return [np.isin(owner, order[start::count]) for start in range(count)]
