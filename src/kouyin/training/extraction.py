"""Taking features from many clips: each once, on any workers, through the cache."""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording, as_named
from kouyin.audio.stretches import MIN_SECONDS
from kouyin.audio.telephone import through_telephone
from kouyin.corpus import Clip
from kouyin.errors import AudioError
from kouyin.methods.contract import Extractor, Method
from kouyin.model.hearing import TWO_VOICES
from kouyin.training.feature_cache import FeatureCache, Speech, content_key
from kouyin.workers import Progress, Workers, local_workers, single_blas

Need = tuple[Extractor, bool]
"""A kind of features, and whether they are of the copy that went through a telephone line."""


def needs_of(methods: Sequence[Method], *, copies: bool = True) -> list[Need]:
    needs = (
        (extractor, telephone)
        for method in methods
        for extractor in method.streams.values()
        for telephone in (False, copies and method.telephone)
    )
    return list(dict.fromkeys(needs))


@dataclass(slots=True)
class Source:
    """A clip whose features are in the cache, or the reason why it cannot be used."""

    clip: Clip
    listening: Listening
    cache: FeatureCache
    key: str = ""
    speech: Speech | None = None
    error: str | None = None

    @property
    def problem(self) -> str | None:
        if self.error or self.speech is None:
            return self.error
        if self.speech.two_voices:
            return TWO_VOICES
        return "no speech, or under half a second" if self.seconds < MIN_SECONDS else None

    @property
    def stretches(self) -> list[float]:
        return self.speech.seconds if self.speech else []

    @property
    def seconds(self) -> float:
        return sum(self.stretches)

    @property
    def fingerprint(self) -> str:
        return self.speech.fingerprint if self.speech else ""

    def copies(self, wanted: bool) -> list[bool]:
        """The values of `telephone` for this clip. One copy in three clips teaches the line."""
        return [False, True] if wanted and zlib.crc32(self.key.encode()) % 3 == 0 else [False]

    def features(self, method: Method, stretch: int, telephone: bool = False) -> "StoredFeatures":
        return StoredFeatures(self, method, stretch, telephone)

    def read(self, need: Need, stretch: int) -> Array:
        try:
            return self.cache.read(f"{self.key} {need}", stretch)
        except FileNotFoundError:  # another run has trimmed the cache
            speech, features = extract_clip((self.clip.path, self.listening, [need]))
            self.store(speech, features)
            return features[need][stretch]

    def store(self, speech: Speech, features: Mapping[Need, list[Array]]) -> None:
        self.speech = speech
        for need, stretches in features.items():
            self.cache.write(f"{self.key} {need}", speech, stretches)


@dataclass(frozen=True, slots=True, eq=False)
class StoredFeatures(Mapping[str, Array]):
    source: Source
    method: Method
    stretch: int
    telephone: bool

    def __getitem__(self, stream: str) -> Array:
        return self.source.read((self.method.streams[stream], self.telephone), self.stretch)

    def __iter__(self) -> Iterator[str]:
        return iter(self.method.streams)

    def __len__(self) -> int:
        return len(self.method.streams)


def extract(
    wanted: Sequence[tuple[Clip, Listening]],
    needs: Collection[Need],
    workers: Workers,
    progress: Progress,
    step: str = "Listening",
) -> list[Source]:
    """One source for each clip. The cache is this machine's: workers only see the audio."""
    cache = FeatureCache()
    sources = [Source(clip, listening, cache) for clip, listening in wanted]
    with local_workers() as local:
        lacking = list(local.map(partial(_look_up, needs), sources))
    waiting = [
        (source, missing) for source, missing in zip(sources, lacking, strict=True) if missing
    ]
    here = Path.cwd()  # a cluster's workers have working directories of their own
    jobs = ((str(here / source.clip.path), source.listening, lack) for source, lack in waiting)
    futures = (future for _, future in workers.submit_all(extract_clip, jobs))
    for done, ((source, _), future) in enumerate(zip(waiting, futures, strict=True), 1):
        try:
            source.store(*future.result())
        except AudioError as error:
            source.error = str(error)
        progress(step, done, len(waiting))
    return sources


def _look_up(needs: Collection[Need], source: Source) -> list[Need]:
    """Fill in what the cache knows, and return the needs that it cannot meet."""
    try:
        source.listening = as_named(source.clip.path, source.clip.narrow(source.listening))
        source.key = content_key(source.clip.path, source.listening)
    except AudioError as error:
        source.error = str(error)
        return []
    needs = [need for need in needs if need[1] in source.copies(True)]
    found = {need: source.cache.speech(f"{source.key} {need}") for need in needs}
    source.speech = next(filter(None, found.values()), None)
    return [need for need, speech in found.items() if speech is None]


def extract_clip(job: tuple[str, Listening, list[Need]]) -> tuple[Speech, dict[Need, list[Array]]]:
    path, listening, needs = job
    recording, digest, seconds = Recording(path, listening), hashlib.sha256(), []
    features: dict[Need, list[Array]] = {need: [] for need in needs}
    with single_blas:
        for stretch in recording.stretches():
            digest.update(stretch.samples.tobytes())
            seconds.append(stretch.seconds)
            copies = {False: stretch.samples}
            for extractor, telephone in needs:
                if telephone not in copies:
                    copies[telephone] = through_telephone(stretch.samples)
                features[extractor, telephone].append(extractor(copies[telephone]))
    speech = Speech(seconds, digest.hexdigest()[:32], recording.two_voices, recording.damaged)
    return speech, features
