"""From the tokens of one speaker's readings to their profile."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval

from kouyin.arrays import Array
from kouyin.audio.recording import Recording
from kouyin.audio.segment import MIN_SECONDS
from kouyin.audio.vad import FRAME_RATE
from kouyin.errors import AudioError
from kouyin.sounds.contrasts import CONTRASTS, REGIONS, mean_and_variance, swap_probabilities
from kouyin.sounds.detectors import Detectors, Frames, shipped
from kouyin.sounds.profile import TONES, Contrast, Phone, SoundProfile, Syllable, Tone
from kouyin.sounds.text import Piece, parse, passage, spelt_phones
from kouyin.sounds.tokens import Token, find_tokens
from kouyin.words import PYTHON, Notice, notice

MAX_SECONDS = 900
"""Aligning takes time and memory in proportion to the audio times the text."""
LEAST_TOKENS = 5
_WIDEST = 0.6  # half of an interval that could hold both a merger and a full contrast
_LEAST_GAIN = 0.8
_TONE_MARGIN = 12  # in log-likelihood, over every tone that is allowed and the neutral one


@dataclass(frozen=True)
class Reading:
    """One recording of one text."""

    pieces: list[Piece] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    speech_seconds: float = 0
    error: Notice | None = None
    """Why there are no tokens."""
    notices: tuple[Notice, ...] = ()


def measure(recording: Recording, text: str | None = None) -> SoundProfile:
    """The profile of one recording of `text`, which is by default the passage."""
    return replace(profile([read(recording, text)]), **recording.place)


def read(recording: Recording, text: str | None) -> Reading:
    pieces = parse(passage() if text is None else text)
    limit = min(recording.listening.max_seconds, MAX_SECONDS)
    recording = replace(recording, listening=replace(recording.listening, max_seconds=limit))
    try:
        evidence = shipped().hear(map(Frames.of, recording.segments()))
    except AudioError as error:
        return Reading(pieces, error=error.notice)
    seconds = len(evidence.times) / FRAME_RATE if evidence else 0
    if evidence is None or seconds < MIN_SECONDS:
        is_short = seconds or 0 < recording.seconds < MIN_SECONDS
        return Reading(pieces, [], seconds, notice("too_short" if is_short else "not_speech"))
    notices = [notice("several_sides")] * recording.two_voices
    notices += [notice("partly_damaged")] * recording.damaged
    if not (tokens := find_tokens(evidence, pieces)):
        notices += [notice("passage_assumed")] * (text is None)
        return Reading(pieces, [], seconds, notice("text_mismatch"), tuple(notices))
    heard = len({token.index for token in tokens if token.clear})
    if heard < 0.8 * (count := sum(bool(p.readings) and not p.is_erhua for p in pieces)):
        notices.append(notice("text_partly_heard", heard=heard, count=count))
    return Reading(pieces, tokens, seconds, None, tuple(notices))


def profile(readings: Sequence[Reading], detectors: Detectors | None = None) -> SoundProfile:
    """Of one speaker. Only a profile of a single reading lists its syllables."""
    detectors = detectors or shipped()
    tokens = [token for reading in readings for token in reading.tokens]
    errors = [reading.error for reading in readings if reading.error]
    told = {each.code: each for reading in readings for each in reading.notices}
    if len(readings) > 1:
        told.pop("text_partly_heard", None)  # its counts are those of one clip
    notices = tuple(told.values())
    known: dict[str, Any] = {
        "speech_seconds": round(sum(reading.speech_seconds for reading in readings), 2),
        "pieces": readings[0].pieces if len(readings) == 1 else [],
    }
    if not tokens:
        reason = errors[0].code
        status: Any = {"not_speech": "no_speech", "too_short": "too_short"}.get(reason, "error")
        failed = SoundProfile(status=status, reason=reason, notices=(errors[0], *notices), **known)
        return failed.worded(PYTHON)
    if errors:
        notices += (notice("clips_failed", count=len(errors), cause=errors[0]),)
    figures = {key: _contrast(tokens, k, detectors) for k, key in enumerate(CONTRASTS)}
    withheld = {key: why for key, why in figures.items() if isinstance(why, str)}
    pitches = [token.contour[0] for token in tokens if token.contour is not None]
    median = float(np.median(pitches)) if pitches else 0.0
    tones = {key: _tone(tokens, int(key), median) for key in TONES}
    syllables = []
    if len(readings) == 1:
        for token, leans in zip(tokens, _leans(tokens, withheld, detectors), strict=True):
            syllables.append(_syllable(token, known["pieces"][token.index], leans, median))
    return SoundProfile(
        status="ok",
        contrasts={key: c if isinstance(c, Contrast) else None for key, c in figures.items()},
        withheld=withheld | ({} if any(tones.values()) else {"tones": "few_tokens"}),
        tones=tones,
        pitch_hz=round(100 * 2 ** (median / 12), 1) if pitches else None,
        syllables=syllables,
        notices=notices,
        **known,
    ).worded(PYTHON)


def _gain(tokens: Sequence[Token], k: int) -> float:
    return min(1.0, float(np.mean([token.gains[k] for token in tokens])))


def _contrast(tokens: Sequence[Token], k: int, detectors: Detectors) -> Contrast | str:
    """The figure of the k-th contrast, or the reason why there is none."""
    if (gain := _gain(tokens, k)) < _LEAST_GAIN:
        return "poor_sound"
    sides = [[t for t in tokens if t.clear and t.sides[k] == side] for side in (1, -1)]
    if min(map(len, sides)) < LEAST_TOKENS:
        return "few_tokens"
    (first, first_variance), (second, second_variance) = (
        mean_and_variance(
            np.array([t.scores[k] for t in own]), [t.reading for t in own], detectors.spreads[k]
        )
        for own in sides
    )
    # Poor sound narrows a contrast as a merger does. That is undone, and is itself in doubt.
    kept = (first - second) / gain
    reach = float(np.hypot(2 * (first_variance + second_variance) ** 0.5 / gain, (1 - gain) * kept))
    if reach > _WIDEST:
        return "few_tokens"
    low, high = kept - reach, kept + reach
    verdicts = {"merged": high < 0.5, "reduced": high < 0.8, "distinct": low > 0.5, "unclear": True}
    verdict: Any = next(name for name, holds in verdicts.items() if holds)
    ranks = {
        region: round(float(np.interp(kept, quantiles, np.linspace(0, 1, len(quantiles)))), 2)
        for region, quantiles in zip(REGIONS, detectors.regions[k], strict=True)
    }
    counts = len(sides[0]), len(sides[1])
    return Contrast(round(kept, 2), round(low, 2), round(high, 2), counts, verdict, ranks)


def _leans(
    tokens: Sequence[Token], withheld: dict[str, str], detectors: Detectors
) -> list[dict[str, float]]:
    leans: list[dict[str, float]] = [{} for _ in tokens]
    for k, key in enumerate(CONTRASTS):
        for side in (1, -1) if withheld.get(key) != "poor_sound" else ():
            own = [n for n, token in enumerate(tokens) if token.clear and token.sides[k] == side]
            log_ratios = -side * np.polyval(detectors.odds[k], [tokens[n].scores[k] for n in own])
            for n, log_ratio, p in zip(
                own, log_ratios, swap_probabilities(log_ratios), strict=True
            ):
                # A speaker's habit is not enough: the syllable itself must show it.
                if p > 0.95 and log_ratio > 2:
                    leans[n][key] = min(round(float(p), 2), 0.99)
    return leans


def _relative(contour: Array | None, median: float) -> Array | None:
    """A contour more than an octave from the median is an error of the tracker's."""
    if contour is None or abs(contour[0] - median) > 11:
        return None
    return contour - [median, 0, 0, 0]


def _rounded(contour: Array) -> tuple[float, ...]:
    return tuple(contour.round(2).tolist())


def _tone(tokens: Sequence[Token], tone: int, median: float) -> Tone | None:
    own = [_relative(t.contour, median) for t in tokens if t.clear and t.tones == (tone,)]
    x = np.linspace(-1, 1, 11)
    if len(curves := [polyval(x, contour) for contour in own if contour is not None]) < 3:
        return None
    return Tone(_rounded(polyfit(x, np.median(curves, axis=0), 3)), len(curves))


def _syllable(token: Token, piece: Piece, leans: dict[str, float], median: float) -> Syllable:
    scores = dict(enumerate(token.scores[len(CONTRASTS) :].tolist(), 1))
    tone = max(token.tones, key=lambda tone: scores[tone] + 3 * (tone == token.tones[0]))
    best = max(scores, key=scores.__getitem__)
    # Any syllable may be said lightly, and a text in pinyin may give no tones.
    margin = scores[best] - max(scores[allowed] for allowed in (*token.tones, 5))
    is_other = token.clear and 5 not in token.tones and margin > _TONE_MARGIN
    reading = f"{token.reading[:-1]}{tone}"
    is_sandhi = piece.text in "一不" or reading not in piece.readings
    start, middle, end = token.times
    initial, final = spelt_phones(token.reading)
    contour = _relative(token.contour, median)
    return Syllable(
        text=piece.text,
        pinyin=token.reading if is_sandhi else reading,
        start=start,
        end=end,
        leans=leans,
        index=token.index,
        phones=(Phone(initial, start, middle), Phone(final, middle, end))
        if initial
        else (Phone(final, start, end),),
        tone=tone,
        heard_tone=best if is_other else None,
        contour=None if contour is None else _rounded(contour),
    )
