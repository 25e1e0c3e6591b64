"""An explanation as a page: what the template and its script draw."""

from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from kouyin.analysis.explanation import Explanation, Passage
from kouyin.arrays import RATE
from kouyin.errors import KouyinError, UsageError
from kouyin.files import StrPath, check_output, writing
from kouyin.report import media
from kouyin.report.colours import colours, label_colours
from kouyin.report.media import TOP_HZ, spectrogram_tiles
from kouyin.report.pages import write_page
from kouyin.report.textgrid import write_textgrid
from kouyin.sounds.profile import TONES, regions
from kouyin.words import notice

_MAX_HOURS = 6
_LONG_SECONDS = 300  # past this, sound and pictures are coarser
_RANGE_DB = 55
_FAINTEST_DB = -50  # or digital silence would be its own peak, and black


def _write_page(explanation: Explanation, path: StrPath, language: str) -> None:
    seconds, passages = explanation.recording.seconds, explanation.passages
    if seconds > _MAX_HOURS * 3600:
        raise KouyinError(notice("page_too_long", hours=_MAX_HOURS))
    bit_rate, hop, coarseness = (24_000, 160, 14) if seconds > _LONG_SECONDS else (48_000, 64, 4)
    tiles = []
    for decibels in spectrogram_tiles(explanation.samples(), hop):
        peak = max(float(decibels.max()), _FAINTEST_DB)
        picture = media.jpeg((peak - decibels[::-1]) / _RANGE_DB, coarseness)
        tiles.append((decibels.shape[1] * hop / RATE, peak / _RANGE_DB, picture))
    voiced = np.concatenate([[], *(p.pitch.hz[np.isfinite(p.pitch.hz)] for p in passages)])
    low, high = np.percentile(voiced, [2, 98]) if len(voiced) else (100, 300)
    tints = label_colours(explanation.model.labels)
    syllables = explanation.sounds.syllables if explanation.sounds else []
    write_page(
        path,
        "explanation.html",
        language,
        explanation=explanation,
        name=Path(explanation.result.path or "").name,
        colours=tints,
        leaf_colours=[tints[label] for label in explanation.model.labels],
        nested=_nested,
        **(_for_sounds() if syllables else {}),
        sound=media.mp3(explanation.samples(), bit_rate) if tiles else "",
        tiles=tiles,
        data={
            "start": explanation.start,
            "end": explanation.end,
            "topHz": TOP_HZ,
            "pitchRange": [low / 1.35, high * 1.35],
            "passages": [_drawing(passage) for passage in passages],
            "syllables": [(each.start, each.end, each.text) for each in syllables],
        },
    )


def _nested(probabilities: dict[str, float]) -> list[tuple[str, float]]:
    """Each label with its total, the likeliest first, and followed by those under it."""
    totals: dict[tuple[str, ...], float] = defaultdict(float)
    for label, probability in probabilities.items():
        for path in accumulate((part,) for part in label.split("/")):
            totals[path] += probability

    def rank(path: tuple[str, ...]) -> list[tuple[float, tuple[str, ...]]]:
        return [(-totals[above], above) for above in accumulate((part,) for part in path)]

    return [("/".join(path), totals[path]) for path in sorted(totals, key=rank)]


def _for_sounds() -> dict[str, Any]:
    known = regions()
    return {
        "regions": known,
        "region_colours": label_colours(label for own in known.values() for label in own),
        "tone_colours": colours(TONES),
        "curve": lambda cubic: polyval(np.linspace(-1, 1, 20), cubic).clip(-10, 10),
    }


def _drawing(passage: Passage) -> dict[str, Any]:
    pitch = passage.pitch
    voiced, (_, curves) = np.isfinite(pitch.hz), pitch.runs.curves(16)
    return {
        "spans": np.round(passage.spans, 3).tolist(),
        "times": pitch.times[voiced].round(3).tolist(),
        "hz": pitch.hz[voiced].astype(float).round(1).tolist(),
        "runs": np.c_[pitch.runs.start, pitch.runs.end].round(3).tolist(),
        "curves": curves.round(1).tolist(),
    }


def write_explanation(
    explanation: Explanation, path: StrPath, *, lang: str = "en", force: bool = False
) -> None:
    """Write an explanation for people to look at.

    Parameters
    ----------
    explanation
        What `explain` returned.
    path
        A page that needs no network (`.html`), or tiers for Praat (`.TextGrid`).
    lang
        Of the page: `en` or `zh`.
    force
        Replace a file that is not kouyin's untouched output. Else that is a `UsageError`.

    Examples
    --------
    >>> kouyin.write_explanation(kouyin.explain("call.m4a"), "call.TextGrid")
    """
    if (suffix := Path(path).suffix.lower()) not in (".html", ".htm", ".textgrid"):
        raise UsageError(f"the name {path} must end in .html or .TextGrid")
    check_output(path, force=force)
    with writing(path, force=force) as (part,):
        if suffix == ".textgrid":
            write_textgrid(explanation, part)
        else:
            _write_page(explanation, part, lang)
