"""From what a user names to a `Dataset`: the first half of both training and evaluation."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip, Layout, Source, Sources, as_given, read_corpora, several
from kouyin.corpus.published import KESPEECH
from kouyin.corpus.splits import named_parts
from kouyin.errors import check_range
from kouyin.methods.contract import are_light
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import CachedClip, FeatureSpec, extract
from kouyin.training.feature_cache import FeatureCache
from kouyin.words import Notice, notice
from kouyin.workers import Progress, limit_workers, open_workers, quiet

Corpora = Sources
_LOG = logging.getLogger("kouyin")


@dataclass(frozen=True)
class DataOptions:
    """The keywords that `train` and `evaluate` share."""

    label: str | None = None
    layout: Layout | None = None
    listening: Listening = Listening()
    clips_per_speaker: int | None = None
    different_speakers: bool = False
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = quiet

    def __post_init__(self) -> None:
        for name, least in {"seed": 0, "workers": 1, "clips_per_speaker": 1}.items():
            if (value := getattr(self, name)) is not None:
                check_range(name, value, least, whole=True)

    def clips(self, corpora: Corpora, split: str | None = None) -> list[Clip]:
        """Those of the parts that `split` names, and all of a corpus that has no parts."""
        clips = self.read(corpora, split)
        if split is not None:
            parts, divided = named_parts(clips, split), {c.corpus for c in clips if c.split}
            clips = [clip for clip in clips if clip.split in parts or clip.corpus not in divided]
        return self.draw(clips)

    def read(self, corpora: Corpora, split: str | None = None) -> list[Clip]:
        def official(source: Source) -> Source:
            task = Path(as_given(source), KESPEECH[1])
            return task if split and task.is_dir() else source

        given, layout = list(several(corpora)), self.layout or Layout()
        layout = layout if self.label is None else replace(layout, label=self.label)
        clips = [clip for clip in given if isinstance(clip, Clip)]
        return clips + read_corpora([official(s) for s in given if not isinstance(s, Clip)], layout)

    def draw(self, clips: list[Clip]) -> list[Clip]:
        if self.clips_per_speaker is None:
            return clips
        drawn: dict[object, list[int]] = defaultdict(list)
        for index in np.random.default_rng(self.seed).permutation(len(clips)).tolist():
            clip = clips[index]
            drawn[clip.corpus, clip.speaker_key or index, clip.label].append(index)
        kept = (index for indices in drawn.values() for index in indices[: self.clips_per_speaker])
        return [clips[index] for index in sorted(kept)]

    def extract(
        self, wanted: Sequence[tuple[Clip, Listening]], specs: Sequence[FeatureSpec], step: str
    ) -> list[CachedClip]:
        light = are_light(spec.extractor for spec in specs)
        with open_workers(self.workers, self.scheduler, light=light) as workers:
            return extract(wanted, specs, workers, self.progress, step)

    @contextmanager
    def dataset(self, clips: Sequence[Clip], specs: Sequence[FeatureSpec]) -> Iterator[Dataset]:
        """While it is in use, work keeps to `workers`, and the cache may outgrow its limit."""
        cache = FeatureCache()
        try:
            with limit_workers(self.workers):
                cached = self.extract([(c, self.listening) for c in clips], specs, "Listening")
                dataset = Dataset(cached, self.different_speakers)
                warn(notice("skipped", clip=skipped.notice) for skipped in dataset.skipped)
                yield dataset
        finally:
            cache.trim()


def warn(notices: Iterable[Notice]) -> None:
    for each in notices:
        _LOG.warning(notice("vouch", doubt=each) if each.reason == "ids_merged" else each)
