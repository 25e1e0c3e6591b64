"""From what a user names to clips. What cannot be listed becomes a clip with a problem."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from kouyin.corpus import Clip, Layout, Source, as_given, read_inputs
from kouyin.errors import CorpusError
from kouyin.words import Notice, notice

_LOG = logging.getLogger("kouyin")

Listed = Iterator[tuple[int, Clip]]
"""Clips, each with the number of its input, and with that input as its `corpus`."""


def list_inputs(inputs: Iterable[Source | Clip], layout: Layout) -> Listed:
    for number, given in enumerate(inputs):
        if isinstance(given, Clip):
            yield -1, given
            continue
        name = as_given(given)
        problem: Notice | None = notice("empty_input")
        try:
            for clip in read_inputs([given], layout):
                problem = None
                yield number, replace(clip, path=clip.path or name, corpus=name)
        except CorpusError as error:
            problem = error.notice
        if problem:
            yield number, Clip(name, corpus=name, problem=problem)


def with_speakers(listed: Listed, layout: Layout, accents: Collection[str]) -> Listed:
    """Read `name/clip.wav` as a speaker's clip, unless the name is that of an accent."""
    guessed, warned = set(), False
    for number, clip in listed:
        in_a_named_folder = clip.label and not layout.pattern and is_from_a_folder(clip)
        if not clip.speaker and in_a_named_folder and clip.label not in accents:
            # The whole way down, since labels are respelt and `train/01` need not be `test/01`.
            clip = replace(clip, speaker=clip.origin.rpartition("/")[0])
            if number not in guessed:
                guessed.add(number)
                _LOG.warning(notice("folders_as_speakers", corpus=clip.corpus))
        if not (clip.speaker or clip.problem or warned):
            warned = True
            _LOG.warning(notice("clips_without_speakers", path=clip.path))
        yield number, clip


def is_from_a_folder(clip: Clip) -> bool:
    return bool(clip.origin) and clip.path.endswith(clip.origin)
