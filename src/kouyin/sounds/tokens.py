"""A recording is aligned with its text, and each syllable that was said becomes a token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.vad import FRAME_RATE
from kouyin.features.pitch_track import PitchTrack
from kouyin.features.tone_contours import contours
from kouyin.sounds.aligner import PAUSE, STEPS, align, misfits
from kouyin.sounds.contrasts import CONTRASTS, side, swapped
from kouyin.sounds.detectors import Evidence
from kouyin.sounds.text import Piece

_LEAST_EXPLAINED = 0.4  # a right text explains about 0.85, and a wrong one 0.05
_MOST_MISFIT = 0.3


@dataclass(frozen=True)
class Token:
    index: int
    """Its place among the pieces of the text."""
    reading: str
    edges: Array
    """As in `Aligned`."""
    times: tuple[float, float, float]
    """Its start, that of its final, and its end."""
    clear: bool
    """Whether it sounds enough like its reading to be measured."""
    sides: tuple[int, ...]
    """For each contrast, as `side` gives. It is 0 where the text leaves the side open."""
    tones: tuple[int, ...]
    """Those that the text allows, the likeliest first."""
    scores: Array
    gains: Array
    contour: Array | None
    """The cubic of its final, in semitones above 100 Hz."""


def find_tokens(evidence: Evidence, pieces: Sequence[Piece]) -> list[Token]:
    """In order of time. There are none if the text is not what was said."""
    places = [index for index, piece in enumerate(pieces) if piece.readings]
    misfit = misfits(evidence.likelihoods)
    # No syllable may reach across a pause that was cut out.
    misfit[np.flatnonzero(np.diff(evidence.times) > 0.15), :PAUSE] = 100
    aligned, explained = align(misfit, [pieces[index] for index in places])
    if explained < _LEAST_EXPLAINED:
        return []
    tokens = []
    for number, syllable in enumerate(aligned):
        # Among other words, one syllable may fit by chance.
        near = [other.misfit for other in aligned[max(0, number - 2) : number + 3]]
        if sorted(near)[len(near) // 2] > _MOST_MISFIT:
            continue
        index, reading, edges = places[syllable.index], syllable.reading, syllable.edges
        following = next((p for p in pieces[index + 1 : index + 3] if p.text != " "), Piece(""))
        start, middle, last = evidence.times[edges[[0, 2, -1]] - [0, 0, 1]].tolist()
        steps = [evidence.scores[edges[s] : edges[s + 1], s].mean(axis=0) for s in range(STEPS)]
        token = Token(
            index,
            reading,
            edges,
            (round(start, 3), round(middle, 3), round(last + 1 / FRAME_RATE, 3)),
            syllable.misfit < _MOST_MISFIT,
            tuple(_sides(reading, pieces[index], following)),
            allowed_tones(reading, pieces[index], following),
            np.sum(steps, axis=0),
            evidence.gains[edges[0]],
            _contour(evidence.hz[edges[2] : edges[-1]].ravel()),
        )
        tokens.append(token)
    return tokens


def allowed_tones(reading: str, piece: Piece, following: Piece) -> tuple[int, ...]:
    """With tone sandhi, which depends on phrasing and so is never certain."""
    tones = [int(r[-1]) for r in (reading, *piece.readings) if r[:-1] == reading[:-1]]
    after = [int(other[-1]) for other in following.readings]
    if piece.text in ("一", "yī") and reading[:-1] == "yi" and after:
        tones = [2 if after[0] == 4 else 4, 1, 2, 4]
    elif (piece.text in ("不", "bù") and 4 in after) or (tones[0] == 3 and 3 in after):
        tones = [2, *tones]
    return tuple(dict.fromkeys(tones))


def _sides(reading: str, piece: Piece, following: Piece) -> Iterator[int]:
    spellings = {other[:-1] for other in piece.readings}
    for contrast in CONTRASTS:
        own = side(reading, contrast)
        is_open = own and swapped(reading, contrast)[:-1] in spellings
        loses_its_nasal = following.is_erhua and "ng" in contrast
        yield 0 if is_open or loses_its_nasal else own


def _contour(hz: Array) -> Array | None:
    """Of the longest voiced run, if that is long enough to stand for the tone."""
    runs = contours(PitchTrack(np.arange(len(hz)), hz), min_frames=max(6, len(hz) * 2 // 5))
    return runs.coefficients[np.argmax(runs.end - runs.start)] if len(runs) else None
