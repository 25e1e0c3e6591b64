"""A trained model, and how it is opened."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from kouyin import methods
from kouyin.arrays import Array, Arrays, named_under
from kouyin.audio import vad
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.decision import Decision, Priors
from kouyin.decision.scores import ScoredRecording
from kouyin.errors import ModelError, UsageError
from kouyin.files import StrPath
from kouyin.methods.contract import Method
from kouyin.model import file
from kouyin.model.embedding import embedding
from kouyin.model.scorer import Scorer
from kouyin.model.stream import Stream
from kouyin.model.training_index import TrainingIndex
from kouyin.result import Result
from kouyin.words import notice

BUILT_IN = Path(__file__).with_name("mandarin.kouyin")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model of some accents, from `load` or `train`. It is immutable, and threads may share it.

    Examples
    --------
    >>> model = kouyin.load()
    >>> model.identify("call.m4a").status
    'ok'
    """

    scorer: Scorer
    decision: Decision
    index: TrainingIndex
    training: dict[str, Any]
    """A summary of the training data, the validation figures, and the audit's findings."""
    held_out: Arrays = field(default_factory=dict)
    """What it said of speakers whom it had not heard, if it kept that. `summarize` needs it."""

    @property
    def labels(self) -> list[str]:
        """The finest labels, in alphabetical order."""
        return list(self.decision.labels)

    @property
    def method(self) -> Method:
        """The method, with its settings."""
        return self.scorer.method

    def identify(
        self,
        audio: Audio,
        *,
        priors: Priors | None = None,
        sample_rate: int | None = None,
        encoding: str | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_speech: float | None = None,
        max_seconds: float = Listening.max_seconds,
    ) -> Result:
        """Say which accent a recording sounds like.

        Parameters
        ----------
        audio
            A path, bytes, a binary file, or an array of (samples,) or with channels on a shorter
            axis. Unreadable audio gives an `error` result.
        priors
            How common some labels are, such as `{"north": 0.7}`. The others share the rest.
        sample_rate, encoding, channel, start, end, max_speech, max_seconds
            As in `Listening`. An array needs its `sample_rate`, in Hz. Times are in seconds.

        Examples
        --------
        >>> kouyin.load().identify("call.m4a", max_speech=10).accent.split("/")[0]
        'south'
        """
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        recording = Recording(audio, listening)
        return replace(self.decide([self.scorer.score(recording)], priors), **recording.place)

    def identify_speaker(
        self,
        clips: Iterable[Audio],
        *,
        priors: Priors | None = None,
        sample_rate: int | None = None,
        encoding: str | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_speech: float | None = None,
        max_seconds: float = Listening.max_seconds,
    ) -> Result:
        """Give one result for several recordings of one person.

        Parameters
        ----------
        clips
            The recordings, in any form that `identify` takes.
        priors, sample_rate, encoding, channel, start, end, max_speech, max_seconds
            As in `identify`, for each recording.

        Examples
        --------
        >>> kouyin.load().identify_speaker(["call.m4a", "other.m4a"]).clips
        2
        """
        if isinstance(clips, str | bytes | os.PathLike):
            raise UsageError("give a list of recordings")
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        recordings = [self.scorer.score(Recording(clip, listening)) for clip in clips]
        return replace(self.decide(recordings, priors), clips=len(recordings))

    def stream(
        self,
        sample_rate: int | None = None,
        encoding: str = "s16le",
        *,
        priors: Priors | None = None,
    ) -> Stream:
        """Start a live call.

        Parameters
        ----------
        sample_rate
            In Hz. By default, 8000 for G.711 and else 16000.
        encoding
            Of the bytes that will be fed, as in `Listening`.
        priors
            As in `identify`.

        Examples
        --------
        >>> stream = kouyin.load().stream(8000, "mulaw")
        >>> stream.feed(bytes(160))
        >>> stream.finish().status
        'too_short'
        """
        self.decision.hierarchy.priors(priors or {})  # refuse bad ones before the call begins
        decide = partial(self.decide, priors=priors)
        return Stream(self.scorer, decide, Listening(sample_rate, encoding))

    def decide(self, recordings: Sequence[ScoredRecording], priors: Priors | None = None) -> Result:
        """One result for recordings of one person that `scorer` has scored."""
        errors = [recording.error for recording in recordings if recording.error]
        seconds = sum(recording.audio_seconds for recording in recordings)
        if errors and not seconds:
            return Result(status="error").because(errors[0])
        clear, mixed = (
            [segment for r in recordings if r.two_voices == two for segment in r.segments]
            for two in (False, True)
        )
        result = self.decision.decide(clear or mixed, priors)
        if 0 < seconds < MIN_SECONDS:
            result = replace(result, status="too_short").because(notice("too_short"))
        elif mixed and not clear and result.status in ("ok", "uncertain"):
            result = replace(result, status="uncertain").because(notice("several_voices"))
        elif mixed:
            result = result.noting(notice("several_voices"))
        if any(recording.damaged for recording in recordings):
            result = result.noting(notice("partly_damaged"))
        if errors:
            result = result.noting(notice("clips_failed", count=len(errors), cause=errors[0]))
        if result.probabilities and self.training["validation"] is None:
            result = result.noting(notice("unverified"))
        return result

    def embed(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        encoding: str | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_speech: float | None = None,
        max_seconds: float = Listening.max_seconds,
    ) -> Array:
        """The vector that the model scores, (values,) of float32, for a recording of one person.

        Audio that is unreadable or has no speech raises `KouyinError`.

        Parameters
        ----------
        audio, sample_rate, encoding, channel, start, end, max_speech, max_seconds
            As in `identify`.

        Examples
        --------
        >>> kouyin.load().embed("call.m4a").shape
        (32768,)
        """
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        segments = Recording(audio, listening).segments()
        features = ((self.scorer.extract(each.samples), each.seconds) for each in segments)
        return embedding(self.scorer, self.decision, features)

    def describe(self) -> dict[str, Any]:
        """Everything about the model but its arrays, ready for JSON.

        Examples
        --------
        >>> kouyin.load().describe()["method"]
        'neural'
        """
        known = {"format": file.FORMAT, "checksum": self.checksum, "labels": self.labels}
        return known | self._metadata

    def save(self, path: StrPath) -> None:
        """Write the model as one file, which `load` opens in this and every later release.

        Examples
        --------
        >>> kouyin.load().save("copy.kouyin")
        """
        file.write(path, self._metadata, self._arrays)

    @cached_property
    def checksum(self) -> str:
        """Tells one model from another."""
        return file.checksum(self._metadata, self._arrays)

    def __repr__(self) -> str:
        return f"Model(method={self.method.name!r}, labels={self.labels})"

    @property
    def _metadata(self) -> dict[str, Any]:
        return {
            "method": self.method.name,
            "settings": self.method.settings,
            "vad": vad.VERSION,
            "decision": asdict(self.decision),
            "training": self.training,
        }

    @property
    def _arrays(self) -> Arrays:
        parts = {
            "parameters": self.scorer.parameters,
            "index": vars(self.index.stretched()),
            "held_out": self.held_out,
        }
        return {f"{part}/{name}": v for part, held in parts.items() for name, v in held.items()}


def load(path: StrPath | Model | None = None, *, method: Method | None = None) -> Model:
    """Open a model.

    Parameters
    ----------
    path
        A model file. None or `"built-in"` is the built-in Mandarin model, and a `Model` is itself.
    method
        If the model was trained with a `Method` of your own, an instance of it. Files hold no code.

    Examples
    --------
    >>> kouyin.load().labels
    ['north', 'south/lower-yangtze', 'south/southeast', 'south/southwest']
    """
    if isinstance(path, Model):
        return path
    stored = file.read(BUILT_IN if path is None or os.fspath(path) == "built-in" else path)
    try:
        if stored.vad != vad.VERSION:
            raise UsageError(f"it needs version {stored.vad} of speech detection")
        if method and method.name != stored.method:
            raise UsageError(f"its method is {stored.method}, not {method.name}")
        method = methods.create(method or stored.method, stored.settings)
        model = Model(
            Scorer(method, named_under("parameters/", stored.arrays)),
            stored.decision,
            TrainingIndex(**named_under("index/", stored.arrays)),
            dict(stored.training),
            named_under("held_out/", stored.arrays),
        )
    except (UsageError, TypeError) as error:
        raise ModelError(f"{path} is not a model that this release can use: {error}") from error
    vars(model)["checksum"] = stored.checksum  # runs that it began go on after a migration
    return model
