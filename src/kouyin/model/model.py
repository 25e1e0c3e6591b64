"""A trained model, and how it is opened."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kouyin import methods
from kouyin.arrays import Array, Arrays, named_under
from kouyin.audio import vad
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Audio, Recording
from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.agreement import decide_agreed
from kouyin.decision.decision import Decision, Priors
from kouyin.decision.scores import ScoredRecording
from kouyin.errors import AudioError, ModelError, UsageError
from kouyin.files import StrPath
from kouyin.methods.contract import Method
from kouyin.model import file
from kouyin.model.embedding import embedding
from kouyin.model.scorer import Scorer
from kouyin.model.stream import Stream
from kouyin.model.tally import score_conversation
from kouyin.model.training_index import TrainingIndex
from kouyin.result import Result
from kouyin.voices.conversation import Diarisation, diarise
from kouyin.voices.rttm import read_turns
from kouyin.voices.voiceprint import VoiceSamples, voiceprints
from kouyin.words import notice

if TYPE_CHECKING:
    from kouyin.sounds.profile import SoundProfile

BUILT_IN = {
    "built-in": Path(__file__).with_name("mandarin.kouyin"),
    "built-in-0.1.0": Path(__file__).with_name("mandarin-0.1.0.kouyin"),
}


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
        ignore_voice: VoiceSamples = None,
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
        ignore_voice
            A sample of a voice that is to have no vote, in any form that `audio` takes, or a list.
        sample_rate, encoding, channel, start, end, max_speech, max_seconds
            As in `Listening`. An array needs its `sample_rate`, in Hz. Times are in seconds.

        Examples
        --------
        >>> kouyin.load().identify("call.m4a", max_speech=10).accent.split("/")[0]
        'south'
        """
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        recording = Recording(audio, listening)
        scored = self.score(recording, Diarisation(ignored=voiceprints(ignore_voice, listening)))
        return replace(self.decide([scored], priors), **recording.place)

    def identify_voices(
        self,
        audio: Audio,
        *,
        voices: int | None = None,
        turns: StrPath | None = None,
        priors: Priors | None = None,
        ignore_voice: VoiceSamples = None,
        sample_rate: int | None = None,
        encoding: str | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_speech: float | None = None,
        max_seconds: float = Listening.max_seconds,
    ) -> list[Result]:
        """Give a result for each voice in a recording, in order of first speaking.

        A recording with no voice gives one result, which says why.

        Parameters
        ----------
        voices
            How many there are, if that is known.
        turns
            An RTTM file from another diariser, which says who speaks when.
        audio, priors, ignore_voice, sample_rate, encoding, channel, start, end, max_seconds
            As in `identify`.
        max_speech
            Stop after so many seconds of speech in each channel.

        Examples
        --------
        >>> [result.voice for result in kouyin.load().identify_voices("call.m4a")]
        [1]
        """
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        recording, given = Recording(audio, listening), turns and read_turns(turns, of_one=True)
        how = Diarisation(True, voices, given or None, voiceprints(ignore_voice, listening))
        return self.decide_voices(self.score(recording, how), priors, recording.place)

    def identify_speaker(
        self,
        clips: Iterable[Audio],
        *,
        priors: Priors | None = None,
        ignore_voice: VoiceSamples = None,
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
        priors, ignore_voice, sample_rate, encoding, channel, start, end, max_speech, max_seconds
            As in `identify`, for each recording.

        Examples
        --------
        >>> kouyin.load().identify_speaker(["call.m4a", "other.m4a"]).clips
        2
        """
        if isinstance(clips, str | bytes | os.PathLike):
            raise UsageError("give a list of recordings")
        listening = Listening(sample_rate, encoding, channel, start, end, max_speech, max_seconds)
        how = Diarisation(ignored=voiceprints(ignore_voice, listening))
        recordings = [self.score(Recording(clip, listening), how) for clip in clips]
        return replace(self.decide(recordings, priors), clips=len(recordings))

    def stream(
        self,
        sample_rate: int | None = None,
        encoding: str = "s16le",
        *,
        priors: Priors | None = None,
        ignore_voice: VoiceSamples = None,
    ) -> Stream:
        """Start a live call.

        Parameters
        ----------
        sample_rate
            In Hz. By default, 8000 for G.711 and else 16000.
        encoding
            Of the bytes that will be fed, as in `Listening`.
        priors, ignore_voice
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
        stream = Stream(self.scorer, self.decision, decide, Listening(sample_rate, encoding))
        stream.ignore(ignore_voice)
        return stream

    def score(self, recording: Recording, how: Diarisation = Diarisation()) -> ScoredRecording:
        """Find a recording's voices, and score their speech. Unreadable audio gives its error."""
        try:
            return score_conversation(self.scorer, self.decision, diarise(recording, how))
        except AudioError as error:
            return ScoredRecording(error=error.notice)

    def decide_voices(
        self,
        recording: ScoredRecording,
        priors: Priors | None = None,
        place: Mapping[str, Any] | None = None,
    ) -> list[Result]:
        """A result for each voice that `score` found. `place` holds the fields that they share."""
        results = []
        for number, voice in enumerate(recording.voices, 1):
            alone = replace(recording, segments=voice.segments, voices=())
            own: dict[str, Any] = {"voice": number, "spans": voice.spans}
            own |= {"channel": voice.channel, "speaker": voice.name}
            fields = dict(place or {}) | {name: v for name, v in own.items() if v is not None}
            results.append(replace(self.decide([alone], priors), **fields))
        return results or [replace(self.decide([recording], priors), **(place or {}))]

    def decide(self, recordings: Sequence[ScoredRecording], priors: Priors | None = None) -> Result:
        """One result for recordings of one person that `score` has scored."""
        errors = [recording.error for recording in recordings if recording.error]
        seconds = sum(recording.audio_seconds for recording in recordings)
        if errors and not seconds:
            return Result(status="error").because(errors[0])
        result = decide_agreed(self.decision, recordings, priors)
        left_out = recordings[0].left_out if len(recordings) == 1 else ()
        if 0 < seconds < MIN_SECONDS:
            result = replace(result, status="too_short").because(notice("too_short"))
        elif result.status == "no_speech" and (
            causes := [n for n in left_out if n.facts["seconds"]]
        ):
            result = result.because(causes[0])
        else:
            result = result.noting(*left_out)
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
        segments = diarise(Recording(audio, listening)).main_segments()
        features = ((self.scorer.extract(each.samples), each.seconds) for each in segments)
        return embedding(self.scorer, self.decision, features)

    def sounds(
        self,
        audio: Audio,
        text: str | None = None,
        *,
        sample_rate: int | None = None,
        encoding: str | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_seconds: float = 900,
    ) -> "SoundProfile":
        """Measure which sounds a reader keeps apart, and their tones. Every model gives the same.

        Parameters
        ----------
        audio, sample_rate, encoding, channel, start, end, max_seconds
            As in `identify`. A reading may last up to 900 s.
        text
            What was read, in characters or pinyin. By default, the passage.

        Examples
        --------
        >>> kouyin.load().sounds("call.m4a", text="今天早上，城市里的人正在认真准备春节").status
        'ok'
        """
        from kouyin.sounds.measure import measure

        listening = Listening(sample_rate, encoding, channel, start, end, None, max_seconds)
        return measure(Recording(audio, listening), text)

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
    name = "built-in" if path is None else os.fspath(path)
    stored = file.read(BUILT_IN.get(name, name))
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
