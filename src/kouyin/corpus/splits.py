"""A corpus's own parts: train, dev and test, however they are spelt."""

import re
from collections.abc import Sequence
from functools import lru_cache

from kouyin.corpus.cells import SPLIT, to_label
from kouyin.corpus.clip import Clip
from kouyin.errors import UsageError
from kouyin.words import notice

_ROLES = {"tr": "train", "de": "dev", "va": "dev", "te": "test", "ev": "test"}


@lru_cache(4096)
def role(name: str | None) -> str | None:
    """`train`, `dev` or `test`, for names such as `training`, `valid` and `test_phase1`."""
    first = re.split("[-_]", name or "")[0].lower()
    return _ROLES[first[:2]] if SPLIT.fullmatch(first) else None


def named_parts(clips: Sequence[Clip], names: str) -> set[str]:
    """The parts that a user's `train,dev` means. An exact name outranks other spellings."""
    present, parts = {clip.split for clip in clips if clip.split}, set()
    for name in map(to_label, names.split(",")):
        usual = role(name) if SPLIT.fullmatch(name or "") else None
        if not (own := present & {name} or {p for p in present if usual and role(p) == usual}):
            reason = "no_such_split" if present else "no_splits"
            raise UsageError(notice(reason, name=name, names=", ".join(sorted(present))))
        parts |= own
    return parts
