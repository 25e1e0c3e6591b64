"""The sounds of many readings, such as those of a class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.batch.inputs import list_inputs, with_speakers
from kouyin.batch.plan import Group, open_plan
from kouyin.corpus import Layout, Sources, several
from kouyin.errors import AudioError, UsageError
from kouyin.sounds.detectors import ENCODER
from kouyin.sounds.measure import Reading, profile, read
from kouyin.sounds.profile import SoundProfile
from kouyin.sounds.text import parse
from kouyin.workers import Progress, local_workers, quiet


def sounds_all(
    inputs: Sources,
    *,
    text: str | None = None,
    by_speaker: bool = False,
    listening: Listening = Listening(),
    layout: Layout | None = None,
    workers: int | None = None,
    progress: Progress = quiet,
) -> Iterator[SoundProfile]:
    """Yield what `Model.sounds` gives for each of many readings, in order.

    Parameters
    ----------
    inputs, by_speaker, listening, layout, workers, progress
        As in `identify_all`. A profile of several clips lists no syllables.
    text
        What everyone read. By default, each clip's `text` in its corpus, or else the passage.

    Examples
    --------
    >>> [each.reason for each in kouyin.sounds_all(["call.m4a"], text="床前明月光，疑是地上霜")]
    ['text_mismatch']
    """
    if text is not None:
        parse(text)  # refuse a bad one before the work
    layout = layout or Layout()
    listed = list_inputs(several(inputs), layout)
    ENCODER.fetch(progress)
    with (
        open_plan(with_speakers(listed, layout, ()) if by_speaker else listed, by_speaker) as plan,
        local_workers(workers) as pool,
    ):
        done, total = 0, len(plan)
        for measured in pool.map(partial(_measure, text, listening, by_speaker), plan):
            yield measured
            progress("Listening", done := done + (measured.clips or 1), total)


def _measure(
    text: str | None, listening: Listening, by_speaker: bool, group: Group
) -> SoundProfile:
    readings = []
    for clip in group.clips:
        try:
            readings.append(read(Recording(clip.path, clip.narrow(listening)), text or clip.text))
        except (AudioError, UsageError) as error:
            readings.append(Reading(error=error.notice))
    measured, first = profile(readings), group.clips[0]
    if by_speaker and first.speaker:
        return replace(measured, path=first.corpus, speaker=first.speaker, clips=len(readings))
    part = {name: getattr(listening, name) for name in ("channel", "start", "end")} | first.part
    return replace(measured, path=first.path, id=first.id, speaker=first.speaker, **part)
