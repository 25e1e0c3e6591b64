"""An explanation as a page: what the template and its script draw."""

from pathlib import Path
from typing import Any

import numpy as np

from kouyin.analysis.explanation import Explanation, Passage
from kouyin.analysis.spectrogram import TOP_HZ, spectrogram_tiles
from kouyin.arrays import RATE
from kouyin.errors import KouyinError
from kouyin.files import StrPath
from kouyin.report import media
from kouyin.report.pages import colours, write_page
from kouyin.report.wording import odds, outcome

_MAX_HOURS = 6
_LONG_SECONDS = 300  # past this, sound and pictures are coarser
_RANGE_DB = 55
_FAINTEST_DB = -50  # or digital silence would be its own peak, and black


def write_explanation_page(explanation: Explanation, path: StrPath) -> None:
    seconds, passages = explanation.recording.seconds, explanation.passages
    if seconds > _MAX_HOURS * 3600:
        raise KouyinError(f"a page holds up to {_MAX_HOURS} hours: use --end, or write a TextGrid")
    bit_rate, hop, coarseness = (24_000, 160, 14) if seconds > _LONG_SECONDS else (48_000, 64, 4)
    tiles = []
    for decibels in spectrogram_tiles(explanation.samples(), hop):
        peak = max(float(decibels.max()), _FAINTEST_DB)
        picture = media.jpeg((peak - decibels[::-1]) / _RANGE_DB, coarseness)
        tiles.append((decibels.shape[1] * hop / RATE, peak / _RANGE_DB, picture))
    voiced = np.concatenate([[], *(p.melody.hz[np.isfinite(p.melody.hz)] for p in passages)])
    low, high = np.percentile(voiced, [2, 98]) if len(voiced) else (100, 300)
    write_page(
        path,
        "explanation.html",
        explanation=explanation,
        result=explanation.result,
        name=Path(explanation.result.path or "Recording").name,
        colours=colours(explanation.model.labels),
        outcome=outcome,
        odds=odds,
        sound=media.mp3(explanation.samples(), bit_rate) if tiles else "",
        tiles=tiles,
        data={
            "start": explanation.start,
            "end": explanation.end,
            "topHz": TOP_HZ,
            "pitchRange": [low / 1.35, high * 1.35],
            "passages": [_drawing(passage) for passage in passages],
        },
    )


def _drawing(passage: Passage) -> dict[str, Any]:
    melody = passage.melody
    voiced, (_, curves) = np.isfinite(melody.hz), melody.runs.curves(16)
    return {
        "spans": np.round(passage.spans, 3).tolist(),
        "times": melody.times[voiced].round(3).tolist(),
        "hz": melody.hz[voiced].astype(float).round(1).tolist(),
        "runs": np.c_[melody.runs.start, melody.runs.end].round(3).tolist(),
        "curves": curves.round(1).tolist(),
    }
