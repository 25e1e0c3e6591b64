"""From what a user names to `Material`: the first half of both training and evaluation."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip, Layout, read_corpora
from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.training.extraction import Need, Source, extract
from kouyin.training.feature_cache import FeatureCache
from kouyin.training.material import Material
from kouyin.workers import Progress, open_workers, quiet

Corpora = StrPath | Iterable[StrPath] | Iterable[Clip]
_LOG = logging.getLogger("kouyin")


@dataclass(frozen=True, kw_only=True)
class Intake:
    """The keywords that `train` and `evaluate` share."""

    label: str | None = None
    """The column that holds the labels: short for `layout=Layout(label=...)`."""
    layout: Layout | None = None
    listening: Listening = Listening()
    clips_per_speaker: int | None = None
    """Use at most this many clips of each speaker and label, drawn by the seed."""
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = quiet

    def __post_init__(self) -> None:
        if self.seed < 0 or any(
            n is not None and n < 1 for n in (self.workers, self.clips_per_speaker)
        ):
            raise UsageError(
                "workers and clips a speaker must be 1 or more, and the seed 0 or more"
            )

    def clips(self, corpora: Corpora) -> list[Clip]:
        given = [corpora] if isinstance(corpora, str | os.PathLike) else list(corpora)
        layout = self.layout or Layout()
        layout = layout if self.label is None else replace(layout, label=self.label)
        clips = [clip for clip in given if isinstance(clip, Clip)]
        clips += read_corpora([path for path in given if not isinstance(path, Clip)], layout)
        if self.clips_per_speaker is None:
            return clips
        drawn: dict[object, list[int]] = defaultdict(list)
        for index in np.random.default_rng(self.seed).permutation(len(clips)).tolist():
            drawn[clips[index].speaker or index, clips[index].label].append(index)
        kept = (index for indices in drawn.values() for index in indices[: self.clips_per_speaker])
        return [clips[index] for index in sorted(kept)]

    def extract(
        self, wanted: Sequence[tuple[Clip, Listening]], needs: Sequence[Need], step: str
    ) -> list[Source]:
        with open_workers(self.workers, self.scheduler) as workers:
            return extract(wanted, needs, workers, self.progress, step)

    @contextmanager
    def material(self, clips: Sequence[Clip], needs: Sequence[Need]) -> Iterator[Material]:
        """The cache may outgrow its limit while the material is in use, and no longer."""
        cache = FeatureCache()
        try:
            sources = self.extract([(clip, self.listening) for clip in clips], needs, "Listening")
            material = Material(sources)
            for skipped in material.skipped:
                _LOG.warning("Skipped %s", skipped)
            yield material
        finally:
            cache.trim()
