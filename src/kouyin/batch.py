"""Identifying many clips, on any workers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.corpus import Clip
from kouyin.decision.rule import Priors
from kouyin.errors import UsageError
from kouyin.model import Hearing, Model
from kouyin.result import Result
from kouyin.workers import Workers


def hear_clip(model: Model, listening: Listening, clip: Clip) -> Hearing:
    if clip.problem:
        return Hearing.failed(clip.problem)
    try:
        listening = listening.within(start=clip.start, end=clip.end, channel=clip.channel)
    except UsageError as error:
        return Hearing.failed(str(error))
    return model.hear(Recording(clip.path, listening))


def identify_all(
    model: Model,
    clips: Iterable[Clip],
    listening: Listening,
    priors: Priors | None,
    workers: Workers,
) -> Iterator[Result]:
    for clip, future in workers.submit_all(partial(hear_clip, model, listening), clips):
        place = {
            name: getattr(clip, name)
            for name in ("path", "id", "speaker", "channel", "start", "end")
        }
        yield replace(model.verdict(future.result(), priors), **place)
