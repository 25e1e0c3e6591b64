"""From groups of clips to results, on the workers. No other module scores or decides."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.audio.segment import MIN_SECONDS
from kouyin.batch.inputs import is_from_a_folder
from kouyin.batch.plan import Group
from kouyin.corpus import Clip
from kouyin.decision.decision import Priors
from kouyin.decision.scores import ScoredRecording, seconds_of
from kouyin.errors import AudioError, EncoderError, KouyinError
from kouyin.model import Model
from kouyin.result import Result
from kouyin.voices import Diarisation
from kouyin.words import Wording, notice
from kouyin.workers import Workers

Task = tuple[list[tuple[Path, Clip]], Listening]
"""Clips, each with its absolute path, to score one after another until `max_speech` is reached."""


class Outcome(NamedTuple):
    group: Group
    results: list[Result]
    """One or more. They are written, kept and redone together."""
    failed: bool
    """Whether any clip did. A speaker may have an answer all the same."""


@dataclass(frozen=True)
class Identifier:
    """Whatever goes wrong with a clip stays with that clip."""

    model: Model
    listening: Listening
    by_speaker: bool
    wording: Wording
    how: Diarisation

    def outcomes(
        self, groups: Iterable[Group], priors: Priors | None, workers: Workers
    ) -> Iterator[Outcome]:
        job = _Job(self.model, self.how)
        here = Path.cwd()  # a cluster's workers have working directories of their own

        def tasks(group: Group) -> list[Task]:
            clips = [(here / clip.path, clip) for clip in group.clips]
            # Under a cap, only scoring a clip tells whether the next is needed.
            parts = [clips] if self.listening.max_speech else [[clip] for clip in clips]
            return [(part, self.listening) for part in parts]

        def collect(task: Task, future: Future[list[ScoredRecording]]) -> list[ScoredRecording]:
            try:
                return future.result()
            except AudioError as crash:
                if len(task[0]) == 1:
                    return [ScoredRecording(error=crash.notice)]
                return _in_turn(task, send)  # only one of the speaker's clips may be to blame

        def send(path: Path, clip: Clip, listening: Listening) -> ScoredRecording:
            return collect(*next(workers.submit_all(job, [([(path, clip)], listening)])))[0]

        # `tee` holds only the groups in flight.
        ahead, behind = tee((group, tasks(group)) for group in groups)
        sent = workers.submit_all(job, (task for _, own in ahead for task in own))
        for group, own in behind:
            scores = [score for done in islice(sent, len(own)) for score in collect(*done)]
            yield self._decide(group, scores, priors)

    def _decide(
        self, group: Group, scores: list[ScoredRecording], priors: Priors | None
    ) -> Outcome:
        clip = group.clips[0]
        pooled = bool(self.by_speaker and clip.speaker)
        named = [_naming(own, each, pooled) for own, each in zip(group.clips, scores, strict=False)]
        place = Recording(clip.path, self.listening).place
        # A speaker's row has a column's text only where all their clips agree.
        same = set(clip.input).intersection(*(own.input for own in group.clips))
        place["input"] = {name: v if (name, v) in same else None for name, v in clip.input} or None
        if not pooled:
            place |= {"id": clip.id, **clip.part}
        elif not clip.is_diarised:  # the corpus tells apart two speakers who have the same id
            place["path"] = clip.corpus
        place["clips"] = len(scores) if self.by_speaker else None
        place["speaker"] = clip.speaker
        if self.how.by_voice:
            results = self.model.decide_voices(named[0], priors, place)
        else:
            results = [replace(self.model.decide(named, priors), **place)]
        failed = any(each.error for each in scores)
        return Outcome(group, [result.worded(self.wording) for result in results], failed)


@dataclass(frozen=True)
class _Job:
    model: Model
    how: Diarisation

    def __call__(self, task: Task) -> list[ScoredRecording]:
        return _in_turn(task, self._score)

    def _score(self, path: Path, clip: Clip, listening: Listening) -> ScoredRecording:
        try:
            return self.model.score(Recording(path, clip.narrow(listening)), self.how)
        except EncoderError:  # every other clip would fail too
            raise
        except KouyinError as error:
            cause = error.notice
        except Exception as error:
            cause = notice("unexpected_error", kind=type(error).__name__, detail=str(error))
        return ScoredRecording(error=cause)


def _in_turn(
    task: Task, score: Callable[[Path, Clip, Listening], ScoredRecording]
) -> list[ScoredRecording]:
    clips, listening = task
    scores = []
    for path, clip in clips:
        scores.append(score(path, clip, listening))
        if listening.max_speech:
            left = listening.max_speech - seconds_of(scores[-1].segments)
            if left < MIN_SECONDS:
                break
            listening = replace(listening, max_speech=left)
    return scores


def _naming(clip: Clip, score: ScoredRecording, pooled: bool) -> ScoredRecording:
    """Say which clip failed, unless the row's path says it all."""
    if not score.error:
        return score
    where = [None if is_from_a_folder(clip) else clip.origin, clip.path if pooled else None]
    place = ": ".join(filter(None, where))
    return replace(score, error=notice("at", place=place, cause=score.error)) if place else score
