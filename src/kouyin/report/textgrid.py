"""An explanation as tiers for Praat."""

import numpy as np
from praatio.textgrid import IntervalTier, PointTier, Textgrid

from kouyin.analysis.explanation import Explanation
from kouyin.files import StrPath
from kouyin.report.pages import odds, outcome

_CUBIC = "a0={:.2f} a1={:.2f} a2={:.2f} a3={:.2f}"


def write_textgrid(explanation: Explanation, path: StrPath) -> None:
    result, passages = explanation.result, explanation.passages
    last = round(max(explanation.end, 0.01), 4)  # Praat refuses a grid of no length
    role = "used" if explanation.used_pitch else "measured only"
    spread = f"probabilities: {odds(result)}" if result.probabilities else None
    verdict = "; ".join(filter(None, [outcome(result), spread, result.message]))
    intervals = {
        "verdict": [(explanation.start, last, verdict)],
        "stretch": [
            (p.start, p.end, outcome(p.result) + ("" if explanation.counted(p) else " (left out)"))
            for p in passages
        ],
        "probabilities": [(p.start, p.end, odds(p.result)) for p in passages],
        "speech": [(*span, str(n)) for n, p in enumerate(passages, 1) for span in p.spans],
        f"contours ({role})": [
            (start, end, _CUBIC.format(*cubic))
            for runs in (p.pitch.runs for p in passages)
            for start, end, cubic in zip(runs.start, runs.end, runs.coefficients, strict=True)
        ],
    }
    points = [
        (time, f"{hz:.1f}")
        for pitch in (p.pitch for p in passages)
        for time, hz in np.c_[pitch.times.round(4), pitch.hz][np.isfinite(pitch.hz)].tolist()
    ]
    grid = Textgrid(0, last)
    for name, entries in intervals.items():
        # Rounding makes neighbours meet exactly: Praat allows no overlap, however slight.
        rounded = [(round(a, 4), round(b, 4), _encodable(text)) for a, b, text in entries]
        grid.addTier(IntervalTier(name, rounded, 0, last))
    grid.addTier(PointTier(f"pitch ({role})", points, 0, last))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _encodable(text: str) -> str:
    """A label taken from a folder's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
