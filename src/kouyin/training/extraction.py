"""Taking features from many clips: each once, on any workers, through the cache."""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kouyin.arrays import Array
from kouyin.audio.augment import Augmentation
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording, as_named
from kouyin.audio.segment import MIN_SECONDS
from kouyin.corpus import Clip
from kouyin.errors import AudioError
from kouyin.methods.contract import Extractor, Method
from kouyin.training.feature_cache import FeatureCache, Speech, content_key
from kouyin.voices import diarise
from kouyin.words import Notice, notice
from kouyin.workers import Progress, Workers, local_workers, single_blas


class FeatureSpec(NamedTuple):
    """A kind of features, of a clip itself or of its augmented copy."""

    extractor: Extractor
    augmentation: Augmentation | None = None

    def applies_to(self, draw: int) -> bool:
        return not self.augmentation or bool(self.augmentation.condition(draw))


def feature_specs(methods: Sequence[Method], seed: int | None = None) -> list[FeatureSpec]:
    """With a seed, also those of the copies that the methods train on."""
    specs = (
        FeatureSpec(extractor, augmentation)
        for method in methods
        for extractor in method.streams.values()
        for augmentation in (None, None if seed is None else method.augmentation(seed))
    )
    return list(dict.fromkeys(specs))


@dataclass(slots=True)
class CachedClip:
    """A clip whose features are in the cache, or the reason why it cannot be used."""

    clip: Clip
    listening: Listening
    cache: FeatureCache
    key: str = ""
    speech: Speech = Speech()  # noqa: RUF009  (it is immutable)
    error: Notice | None = None

    @property
    def problem(self) -> Notice | None:
        if self.error:
            return self.error
        if self.speech.two_voices:
            return notice("clip_of_several_voices")
        return notice("too_little_speech") if self.seconds < MIN_SECONDS else None

    @property
    def seconds(self) -> float:
        return sum(self.speech.seconds)

    def versions(self, augmentation: Augmentation | None) -> dict[str, Augmentation | None]:
        """The clip itself and its augmented copy, if it gets one, by the name of the condition."""
        condition = augmentation.condition(self.speech.draw) if augmentation else ""
        return {"": None, condition: augmentation} if condition else {"": None}

    def features(
        self, method: Method, segment: int, augmentation: Augmentation | None = None
    ) -> "CachedFeatures":
        return CachedFeatures(self, method, segment, augmentation)

    def read(self, spec: FeatureSpec, segment: int) -> Array:
        try:
            return self.cache.read(f"{self.key} {spec}", segment)
        except FileNotFoundError:  # another run has trimmed the cache
            speech, features = extract_clip((self.clip.path, self.listening, [spec]))
            self.store(speech, features)
            return features[spec][segment]

    def store(self, speech: Speech, features: Mapping[FeatureSpec, list[Array]]) -> None:
        self.speech = speech
        for spec, segments in features.items():
            self.cache.write(f"{self.key} {spec}", speech, segments)


@dataclass(frozen=True, slots=True, eq=False)
class CachedFeatures(Mapping[str, Array]):
    source: CachedClip
    method: Method
    segment: int
    augmentation: Augmentation | None

    def __getitem__(self, stream: str) -> Array:
        spec = FeatureSpec(self.method.streams[stream], self.augmentation)
        return self.source.read(spec, self.segment)

    def __iter__(self) -> Iterator[str]:
        return iter(self.method.streams)

    def __len__(self) -> int:
        return len(self.method.streams)


def extract(
    wanted: Sequence[tuple[Clip, Listening]],
    specs: Collection[FeatureSpec],
    workers: Workers,
    progress: Progress,
    step: str = "Listening",
) -> list[CachedClip]:
    """The cache is this machine's: workers only see the audio."""
    cache = FeatureCache()
    cached = [CachedClip(clip, listening, cache) for clip, listening in wanted]
    with local_workers() as local:
        lacking = list(local.map(partial(_look_up, specs), cached))
    waiting = [(each, missing) for each, missing in zip(cached, lacking, strict=True) if missing]
    here = Path.cwd()  # a cluster's workers have working directories of their own
    jobs = ((str(here / each.clip.path), each.listening, missing) for each, missing in waiting)
    futures = (future for _, future in workers.submit_all(extract_clip, jobs))
    for done, ((each, _), future) in enumerate(zip(waiting, futures, strict=True), 1):
        try:
            each.store(*future.result())
        except AudioError as error:
            each.error = error.notice
        progress(step, done, len(waiting))
    return cached


def _look_up(specs: Collection[FeatureSpec], cached: CachedClip) -> list[FeatureSpec]:
    """Fill in what the cache knows, and return what it lacks."""
    try:
        cached.listening = as_named(cached.clip.path, cached.clip.narrow(cached.listening))
        cached.key = content_key(cached.clip.path, cached.listening)
    except AudioError as error:
        cached.error = error.notice
        return []
    found = {spec: cached.cache.speech(f"{cached.key} {spec}") for spec in specs}
    if speech := next(filter(None, found.values()), None):
        cached.speech = speech
        return [spec for spec in specs if not found[spec] and spec.applies_to(speech.draw)]
    return list(specs)


def extract_clip(
    job: tuple[str, Listening, list[FeatureSpec]],
) -> tuple[Speech, dict[FeatureSpec, list[Array]]]:
    path, listening, specs = job
    recording, digest, seconds, draw = Recording(path, listening), hashlib.sha256(), [], 0
    features: dict[FeatureSpec, list[Array]] = {spec: [] for spec in specs}
    with single_blas:
        found = diarise(recording, strict=True)
        for number, segment in enumerate(found.main_segments()):
            digest.update(segment.samples.tobytes())
            seconds.append(segment.seconds)
            if not number:
                draw = zlib.crc32(segment.samples.tobytes())
                features = {spec: [] for spec in specs if spec.applies_to(draw)}
            copies = {spec.augmentation for spec in features}
            samples = {a: a.apply(segment.samples, draw) if a else segment.samples for a in copies}
            for spec, own in features.items():
                own.append(spec.extractor(samples[spec.augmentation]))
    fingerprint = digest.hexdigest()[:32]
    return Speech(seconds, fingerprint, draw, len(found.voices) > 1, recording.damaged), features
