"""Who and what a model was trained on, as salted hashes, so that it is never scored on them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from kouyin.arrays import Array
from kouyin.workers import local_workers

# Ids such as telephone numbers could be guessed one by one, so a guess takes 8 MiB of scrypt.
_SCRYPT = {"n": 1 << 13, "r": 8, "p": 1, "dklen": 8}


@dataclass(frozen=True, eq=False)
class TrainingIndex:
    salt: Array
    recordings: Array
    speakers: Array = field(default_factory=lambda: np.zeros(0, "<i8"))
    """Hashed cheaply, as format 1 has them. They are never written so."""
    stretched_speakers: Array = field(default_factory=lambda: np.zeros(0, "<i8"))

    @classmethod
    def of(cls, speakers: Iterable[str], fingerprints: Iterable[str]) -> "TrainingIndex":
        heard = sorted(fingerprints)
        # Drawn from the audio, the salt differs between corpora and yet training is repeatable.
        salt = np.frombuffer(hashlib.sha256("".join(heard).encode()).digest(), np.uint8)
        return cls(salt, *(np.unique(_hashes(salt, own)) for own in (heard, speakers))).stretched()

    def joined(self, speakers: Iterable[str], fingerprints: Iterable[str]) -> "TrainingIndex":
        """For a model that is adapted from this one's, and so has heard both."""
        recordings = np.union1d(self.recordings, _hashes(self.salt, fingerprints))
        people = np.union1d(self.speakers, _hashes(self.salt, speakers))
        return replace(self, recordings=recordings, speakers=people).stretched()

    def stretched(self) -> "TrainingIndex":
        costly = np.union1d(self.stretched_speakers, self._stretch(self.speakers))
        return replace(self, speakers=self.speakers[:0], stretched_speakers=costly)

    def has_speakers(self, names: Iterable[str]) -> Array:
        cheap = _hashes(self.salt, names)
        return np.isin(cheap, self.speakers) | np.isin(
            self._stretch(cheap), self.stretched_speakers
        )

    def has_recordings(self, fingerprints: Iterable[str]) -> Array:
        return np.isin(_hashes(self.salt, fingerprints), self.recordings)

    def _stretch(self, hashes: Array) -> Array:
        def stretch(cheap: np.int64) -> bytes:
            return hashlib.scrypt(cheap.tobytes(), salt=self.salt.tobytes(), **_SCRYPT)

        with local_workers() as workers:
            return np.frombuffer(b"".join(workers.map(stretch, hashes)), "<i8")


def _hashes(salt: Array, names: Iterable[str]) -> Array:
    encoded = (name.encode(errors="surrogatepass") for name in names)
    digests = (hashlib.blake2b(name, digest_size=8, key=salt.tobytes()) for name in encoded)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<i8")
