"""The road from audio to a result."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kouyin import methods
from kouyin.arrays import Arrays, Samples, named_under
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.stretches import Stretch
from kouyin.decision.evidence import Evidence
from kouyin.decision.rule import Decision, Priors
from kouyin.errors import AudioError, ModelError, UsageError
from kouyin.files import StrPath
from kouyin.methods.contract import Features, Method
from kouyin.model import file
from kouyin.model.hearing import Hearing
from kouyin.model.roster import Roster
from kouyin.model.stream import Stream
from kouyin.result import Result
from kouyin.workers import single_blas

BUILT_IN = Path(__file__).with_name("mandarin.kouyin")
_UNCALIBRATED = "this model was trained without speaker ids, so its confidence is unverified"


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and safe to share between threads."""

    method: Method
    learnt: Arrays = field(repr=False)
    decision: Decision = field(repr=False)
    roster: Roster = field(repr=False)
    training: dict[str, Any] = field(repr=False)
    """A summary of the training data, the validation figures, and the audit's findings."""

    @property
    def labels(self) -> list[str]:
        return list(self.decision.labels)

    def identify(self, audio: Audio, *, priors: Priors | None = None, **listening: Any) -> Result:
        """Judge a path, bytes, a binary file, or samples with `sample_rate=`.

        The other keywords are the fields of `Listening`. Unreadable audio gives an `error` result.
        """
        recording = Recording(audio, Listening(**listening))
        return replace(self.verdict(self.hear(recording), priors), **recording.place)

    def identify_speaker(
        self, clips: Iterable[Audio], *, priors: Priors | None = None, **listening: Any
    ) -> Result:
        """One verdict for several recordings of one person."""
        if isinstance(clips, str | bytes | os.PathLike):
            raise UsageError("give a list of recordings")
        heard = [self.hear(Recording(clip, Listening(**listening))) for clip in clips]
        return replace(self.verdict(sum(heard, Hearing()), priors), clips=len(heard))

    def stream(
        self,
        sample_rate: int | None = None,
        encoding: str = "s16le",
        *,
        priors: Priors | None = None,
    ) -> Stream:
        """Start a live call. The rate is 8000 by default for G.711, and else 16000."""
        return Stream(self, Listening(sample_rate, encoding), priors)

    def hear(self, recording: Recording) -> Hearing:
        try:
            return Hearing.of(recording, sum(map(self.weigh, recording.stretches()), Evidence()))
        except AudioError as error:
            return Hearing.failed(str(error))

    def extract(self, samples: Samples) -> Features:
        with single_blas:
            return {name: extractor(samples) for name, extractor in self.method.streams.items()}

    def weigh(self, stretch: Stretch) -> Evidence:
        return self.weigh_features(self.extract(stretch.samples), stretch.seconds)

    def weigh_features(self, features: Features, seconds: float) -> Evidence:
        with single_blas:
            return self.decision.evidence(*self.method.score(self.learnt, features), seconds)

    def verdict(self, hearing: Hearing, priors: Priors | None = None) -> Result:
        result = hearing.verdict(self.decision, priors)
        if result.probabilities and self.training["validation"] is None:
            return replace(result, message="; ".join(filter(None, [result.message, _UNCALIBRATED])))
        return result

    def describe(self) -> dict[str, Any]:
        """Everything about the model but its arrays, ready for JSON."""
        return {
            "format": file.FORMAT,
            "checksum": self.checksum,
            "labels": self.labels,
        } | self._metadata

    def save(self, path: StrPath) -> None:
        file.write(path, self._metadata, self._arrays)

    @cached_property
    def checksum(self) -> str:
        """Tells one model from another."""
        return file.checksum(self._metadata, self._arrays)

    @property
    def _metadata(self) -> dict[str, Any]:
        return {
            "method": self.method.name,
            "settings": self.method.settings,
            "decision": asdict(self.decision),
            "training": self.training,
        }

    @property
    def _arrays(self) -> Arrays:
        parts = {"learnt": self.learnt, "roster": vars(self.roster)}
        return {f"{part}/{name}": v for part, held in parts.items() for name, v in held.items()}


def load(path: StrPath | None = None) -> Model:
    """Open a model file, or the built-in Mandarin model."""
    metadata, arrays = file.read(
        BUILT_IN if path is None or os.fspath(path) == "built-in" else path
    )

    try:
        return Model(
            methods.create(metadata["method"], metadata["settings"]),
            named_under("learnt/", arrays),
            Decision(**metadata["decision"]),
            Roster(**named_under("roster/", arrays)),
            metadata["training"],
        )
    except (UsageError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not a model that this release can use: {error}") from error
