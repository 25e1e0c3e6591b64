"""An explanation as tiers for Praat."""

from collections.abc import Iterable, Sequence

import numpy as np
from praatio.textgrid import IntervalTier, PointTier, Textgrid

from kouyin.analysis.explanation import Explanation, Passage
from kouyin.files import StrPath, encodable
from kouyin.report.pages import chance
from kouyin.result import Result

Intervals = Iterable[tuple[float, float, str]]
_CUBIC = "a0={:.2f} a1={:.2f} a2={:.2f} a3={:.2f}"


def write_textgrid(explanation: Explanation, path: StrPath) -> None:
    last = round(max(explanation.end, 0.01), 4)  # Praat refuses a grid of no length
    grid, voices = Textgrid(0, last), explanation.voices

    def add(tiers: dict[str, Intervals], suffix: str = "") -> None:
        for name, entries in tiers.items():
            # Rounding makes neighbours meet exactly: Praat allows no overlap, however slight.
            rounded = [(round(a, 4), min(round(b, 4), last), encodable(t)) for a, b, t in entries]
            grid.addTier(IntervalTier(name + suffix, [e for e in rounded if e[0] < e[1]], 0, last))

    add({"verdict": [(explanation.start, last, _verdict(explanation.result))]})
    role = "used" if explanation.used_pitch else "measured only"
    # The sides of a call may speak at once, so each has tiers of its own.
    for index, channel in enumerate(dict.fromkeys(voice.channel for voice in voices)):
        own = [p for p in explanation.passages if voices[p.voice - 1].channel == channel]
        suffix = f", channel {channel}" if index else ""
        add(_segment_tiers(explanation, own, role), suffix)
        points = [
            (time, f"{hz:.1f}")
            for pitch in (p.pitch for p in own)
            for time, hz in np.c_[pitch.times.round(4), pitch.hz][np.isfinite(pitch.hz)].tolist()
        ]
        grid.addTier(PointTier(f"pitch ({role}){suffix}", points, 0, last))
    for number, voice in enumerate(voices, 1):
        add({f"voice {number}": [(a, b, _verdict(voice)) for a, b in voice.spans or ()]})
    if explanation.sounds:
        said = explanation.sounds.syllables
        add({"syllables": [(s.start, s.end, f"{s.text} {s.pinyin}") for s in said]})
        add({"phones": [(p.start, p.end, p.name) for s in said for p in s.phones]})
        marks = [(s, [*s.leans, *([f"tone {s.heard_tone}"] if s.heard_tone else [])]) for s in said]
        add({"marks": [(s.start, s.end, ", ".join(own)) for s, own in marks if own]})
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _segment_tiers(
    explanation: Explanation, passages: Sequence[Passage], role: str
) -> dict[str, Intervals]:
    # A voice's segment may reach across the turns of others, which must be left free.
    alone = len({p.voice for p in passages}) == 1
    parts = [(span, p) for p in passages for span in ([(p.start, p.end)] if alone else p.spans)]
    runs = [
        (start, min(end, next((b for a, b in p.spans if b > start and not alone), end)), cubic)
        for p in passages
        for start, end, cubic in zip(
            p.pitch.runs.start, p.pitch.runs.end, p.pitch.runs.coefficients, strict=True
        )
    ]
    return {
        "stretch": [
            (*span, _outcome(p.result) + ("" if explanation.counted(p) else " (left out)"))
            for span, p in parts
        ],
        "probabilities": [(*span, _odds(p.result)) for span, p in parts],
        "speech": [(*span, str(n)) for n, p in enumerate(passages, 1) for span in p.spans],
        f"contours ({role})": [(start, end, _CUBIC.format(*cubic)) for start, end, cubic in runs],
    }


def _verdict(result: Result) -> str:
    spread = f"probabilities: {_odds(result)}" if result.probabilities else None
    return "; ".join(filter(None, [_outcome(result), spread, result.message]))


def _outcome(result: Result) -> str:
    if result.confidence is None:
        return result.status.replace("_", " ")
    return f"{result.accent} {chance(result.confidence)}"


def _odds(result: Result) -> str:
    return ", ".join(f"{label} {chance(p)}" for label, p in result.probabilities.items())
