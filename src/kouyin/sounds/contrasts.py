"""The pairs of sounds that regional accents merge."""

from kouyin.sounds.text import phones

CONTRASTS = {
    "zh-z": {"zh": "z", "ch": "c", "sh": "s"},
    "ing-in": {"ing": "in"},
    "eng-en": {"eng": "en"},
    "ang-an": {"ang": "an", "uang": "uan"},
    "n-l": {"n": "l"},
    "h-f": {"h": "f"},
    "r-l": {"r": "l"},
}
"""For each, the phones of its first side with their partners on the second."""


def side(reading: str, contrast: str) -> int:
    """1 on the contrast's first side, -1 on its second, and 0 if it has no part in it."""
    pairs, own = CONTRASTS[contrast], set(phones(reading))
    return bool(own & pairs.keys()) - bool(own & set(pairs.values()))


def swapped(reading: str, contrast: str) -> str:
    """The reading on the other side of the contrast."""
    first = side(reading, contrast) > 0
    if contrast == "zh-z":
        return reading[0] + (reading[2:] if first else "h" + reading[1:])
    if "ng" in contrast:
        return (reading[:-2] if first else reading[:-1] + "g") + reading[-1]
    return contrast.split("-")[first] + reading[1:]
