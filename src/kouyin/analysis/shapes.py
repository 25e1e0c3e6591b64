"""The typical shapes of each accent's voiced runs. They are sorted by form, not by tone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kouyin.analysis.acoustics import PitchContours
from kouyin.arrays import Array
from kouyin.audio.recording import Recording
from kouyin.audit.sample import in_turn
from kouyin.errors import AudioError
from kouyin.methods.classic.features import PitchShapes
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import CachedClip
from kouyin.workers import local_workers

FORMS = ("level", "rising", "falling", "dipping", "arching")
RUN_SECONDS = (0.08, 0.4)
"""About a syllable: longer runs join several."""
LEVEL_SEMITONES = 1.5
POINTS, FEWEST_RUNS = 13, 5
_CLIP_SECONDS, _CLIPS = 5, 200


@dataclass(frozen=True)
class Shapes:
    """Of one accent."""

    speakers: int
    runs: int
    shares: dict[str, float]
    curves: dict[str, list[float]]
    """Each form's mean from start to end, in semitones from the clip's median pitch."""


def typical_shapes(dataset: Dataset, labels: Sequence[str]) -> dict[str, Shapes]:
    """From the beginnings of a sample of the clips, since they must be decoded again."""
    each = max(2, _CLIPS // len(labels))
    found = {}
    with local_workers() as workers:
        for label in labels:
            sources = in_turn(dataset.speakers_under(label), each)
            curves = np.concatenate([np.zeros((0, POINTS)), *workers.map(_curves, sources)])
            if len(curves):
                forms = forms_of(curves)
                own = {form: curves[forms == form] for form in FORMS}
                found[label] = Shapes(
                    len({source.clip.person for source in sources}),
                    len(curves),
                    {form: len(rows) / len(curves) for form, rows in own.items()},
                    {f: r.mean(0).tolist() for f, r in own.items() if len(r) >= FEWEST_RUNS},
                )
    return found


def forms_of(curves: Array) -> Array:
    """Name each row of semitones by its largest movement."""
    first, middle, last = curves[:, [0, curves.shape[1] // 2, -1]].T
    rise, sag = last - first, (first + last) / 2 - middle
    moves = np.array(FORMS[1:])[np.argmax([rise, -rise, sag, -sag], axis=0)]
    return np.where(np.ptp(curves, axis=1) < LEVEL_SEMITONES, FORMS[0], moves)


def _curves(source: CachedClip) -> Array:
    seconds = min(_CLIP_SECONDS, source.listening.max_speech or _CLIP_SECONDS)
    recording = Recording(source.clip.path, replace(source.listening, max_speech=seconds))
    with suppress(AudioError):  # the file has gone since it was evaluated
        for segment in recording.segments():
            if len((pitch := PitchContours.of(segment, PitchShapes())).runs):
                curves = 12 * np.log2(pitch.runs.curves(POINTS)[1] / np.nanmedian(pitch.hz))
                syllabic = (pitch.seconds >= RUN_SECONDS[0]) & (pitch.seconds <= RUN_SECONDS[1])
                # An octave from the speaker's own pitch is the tracker's error.
                return curves[syllabic & (np.abs(curves).max(axis=1) < 11)]
    return np.zeros((0, POINTS))
