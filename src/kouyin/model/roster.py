"""Who and what a model was trained on, as salted hashes, so that it is never scored on them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array


@dataclass(frozen=True)
class Roster:
    salt: Array
    speakers: Array
    recordings: Array

    @classmethod
    def of(cls, speakers: Iterable[str], fingerprints: Iterable[str]) -> "Roster":
        heard = sorted(fingerprints)
        # Drawn from the audio, the salt differs between corpora and yet training is repeatable.
        salt = np.frombuffer(hashlib.sha256("".join(heard).encode()).digest(), np.uint8)
        return cls(salt, np.unique(_hashes(salt, speakers)), np.unique(_hashes(salt, heard)))

    def has_speakers(self, names: Iterable[str]) -> Array:
        return np.isin(_hashes(self.salt, names), self.speakers)

    def has_recordings(self, fingerprints: Iterable[str]) -> Array:
        return np.isin(_hashes(self.salt, fingerprints), self.recordings)


def _hashes(salt: Array, names: Iterable[str]) -> Array:
    encoded = (name.encode(errors="surrogatepass") for name in names)
    digests = (hashlib.blake2b(name, digest_size=8, key=salt.tobytes()) for name in encoded)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<i8")
