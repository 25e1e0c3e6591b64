"""What a method is: it extracts features from a segment of speech, fits, and scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from kouyin.arrays import Array, Arrays, Samples
from kouyin.audio.augment import Augmentation
from kouyin.errors import UsageError
from kouyin.learners.screen import Screening
from kouyin.workers import Progress, quiet

Features = Mapping[str, Array]
"""The features of one segment: for each of the method's streams, an array of (rows, values)."""


class Extractor(Protocol):
    """A frozen dataclass that turns a segment into (rows, values), possibly with no rows.

    Its `repr` keys the feature cache, so methods with equal extractors share their features.
    """

    def __call__(self, samples: Samples) -> Array: ...


@dataclass(frozen=True)
class Examples:
    """Segments to learn from, one a row. Features are read from disk on each access."""

    features: Sequence[Features]
    labels: tuple[str, ...]
    targets: Array
    """(segments, labels) of bool. An unlabelled row has none set; a row labelled only `south`
    has every label under `south` set."""
    weights: Array
    """Balances labels and speakers. The mean over labelled rows is 1; unlabelled rows have 0."""
    speakers: Array
    """Whole numbers. Any split inside a method keeps equal numbers together."""
    genders: Array
    """Strings; empty where unknown."""
    seconds: Array
    conditions: Array | None = None
    """Strings: how each row was augmented, or empty. A copy comes right after its original."""
    outside: "Examples | None" = None
    """Speech that a method which `screens` should learn to refuse, labelled by its language."""

    def __len__(self) -> int:
        return len(self.features)

    def select(self, mask: Array) -> "Examples":
        rows = np.flatnonzero(mask)
        return replace(
            self,
            features=[self.features[row] for row in rows.tolist()],
            targets=self.targets[rows],
            weights=self.weights[rows],
            speakers=self.speakers[rows],
            genders=self.genders[rows],
            seconds=self.seconds[rows],
            conditions=None if self.conditions is None else self.conditions[rows],
        )

    def sample(
        self,
        stream: str,
        limit: int,
        rng: np.random.Generator,
        prepare: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        """Up to about `limit` rows of one stream as float32, spread over the segments."""
        # A few rows from each of thousands of files would cost more in reading than they add.
        chosen = rng.permutation(len(self))[: max(1, limit // 32)]
        parts, room = [], limit
        for done, row in enumerate(chosen):
            values = prepare(self.features[row][stream])
            share = -(-room // (len(chosen) - done))
            if len(values) > share:
                values = values[np.sort(rng.choice(len(values), share, replace=False))]
            parts.append(values)
            room -= len(values)
        return np.concatenate(parts, dtype=np.float32)


def are_light(extractors: Iterable[Extractor]) -> bool:
    """Whether all have a true `light`: each is many short calls, which threads hardly help."""
    return all(getattr(extractor, "light", False) for extractor in extractors)


def label_shares(targets: Array) -> Array:
    """`Examples.targets` as fractions: a row with a broad label shares it among the finer ones."""
    return targets / np.maximum(targets.sum(axis=1, keepdims=True), 1)


@dataclass(frozen=True)
class Method(ABC):
    """A way to score accents. Its fields are its settings, or frozen dataclasses that group them.

    A setting is an int, float, str or bool with a default, and its name is unique in the method.
    A method holds no learnt state. `fit` returns plain arrays, which the model file stores and
    `score` takes back. Check settings in `__post_init__`, raising `UsageError`.
    """

    name: ClassVar[str]
    has_own_rule: ClassVar[bool] = True
    """Whether tables report its highest raw score, as a paper does, or the most probable label."""
    screens: ClassVar[bool] = False
    """Whether it has a `screen`. If not, low familiarity is what refuses a segment."""
    telephone: bool = False
    """Also train on copies of a third of the clips that went through a simulated telephone line."""
    degrade: bool = False
    """Also train on copies of the other two thirds: in rooms, in noise, clipped or compressed."""

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by its own name, as users give them and model files store them."""
        flat: dict[str, Any] = {}
        for name, value in asdict(self).items():
            flat |= value if isinstance(value, dict) else {name: value}
        return flat

    @property
    @abstractmethod
    def streams(self) -> dict[str, Extractor]:
        """The features that this method needs, by name."""

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Arrays:
        """Learn from `examples`, the same way each time. Every label has at least one row."""

    @abstractmethod
    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        """One finite score a label, and how familiar the segment is from the training speech.

        The highest score is the method's own raw decision. Neither value grows with the length
        of the segment, and for both, more is better.
        """

    def screen(self, parameters: Arrays, features: Features) -> Screening:
        """How damaged the segment is, and whether it is of another language."""
        return Screening()

    def embed(self, parameters: Arrays, features: Features) -> Array:
        """The vector that is scored, if the method has one."""
        raise UsageError(f"a model of the method {self.name} has no embedding")

    def augmentation(self, seed: int) -> Augmentation | None:
        """How to make the copies that it also trains on."""
        copies = self.telephone or self.degrade
        return Augmentation(seed, self.telephone, self.degrade) if copies else None

    def prepared(self, progress: Progress = quiet) -> "Method":
        """Fetch what it needs, and write out any setting that could drift, such as a revision."""
        return self
