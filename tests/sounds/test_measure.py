"""Profiles of generated tokens, whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from kouyin.sounds.contrasts import CONTRASTS, side
from kouyin.sounds.measure import Reading, profile
from kouyin.sounds.profile import regions
from kouyin.sounds.text import parse, passage
from kouyin.sounds.tokens import Token

SHAPES = {1: [3, 0, 0, 0], 2: [0, 3, 0, 0], 3: [-4, 0, 2, 0], 4: [0, -4, 0, 0], 5: [0, 0, 0, 0]}


def reading(text=None, merged=None, gain=1.0, seed=0):
    rng, pieces, tokens = np.random.default_rng(seed), parse(text or passage()), []
    for index, piece in enumerate(pieces):
        for said in piece.readings[:1]:
            sides, tone = tuple(side(said, key) for key in CONTRASTS), int(said[-1])
            scores = np.where([key == merged for key in CONTRASTS], -0.5, np.divide(sides, 2))
            scores = np.append(gain * scores + rng.normal(0, 0.12, 7), 15 * np.eye(5)[tone - 1])
            times, contour = (index, index + 0.25, index + 1), np.add(SHAPES[tone], [12, 0, 0, 0])
            heard = scores, np.full(7, gain), contour
            tokens.append(Token(index, said, np.arange(6), times, True, sides, (tone,), *heard))
    return Reading(pieces, tokens, 60)


@pytest.mark.parametrize("merged", CONTRASTS)
def test_only_the_merged_contrast_falls(merged):
    measured = profile([reading(merged=merged)])
    for key, contrast in measured.contrasts.items():
        assert contrast.low < (key != merged) < contrast.high
        assert contrast.verdict == ("merged" if key == merged else "distinct")
    assert measured.contrasts[merged].regions["north"] < 0.1
    assert all(
        side(s.pinyin, merged) == 1 and [*s.leans] == [merged]
        for s in measured.syllables
        if s.leans
    )


def test_merged_syllables_are_marked_with_what_they_sounded_like():
    syllables = profile([reading(merged="zh-z")]).syllables
    assert sum(bool(s.leans) for s in syllables) >= 27
    ten = next(s for s in syllables if s.text == "十")
    assert (ten.marked, ten.sounded_like("zh-z")) == ("shí", "sí")
    assert [(p.name, p.end - p.start) for p in ten.phones] == [("sh", 0.25), ("i", 0.75)]


def test_too_few_tokens_give_no_figure_until_clips_are_pooled():
    few = reading("四是四，十是十")
    assert profile([few]).contrasts == dict.fromkeys(CONTRASTS)
    assert profile([few]).withheld["zh-z"] == "few_tokens"
    pooled = profile([few] * 3)
    assert pooled.contrasts["zh-z"].tokens == (12, 6)
    assert not pooled.syllables


def test_poor_sound_is_never_taken_for_a_merger():
    clean, dull = (profile([reading(gain=gain)]).contrasts["n-l"] for gain in (1, 0.85))
    assert dull.kept == pytest.approx(clean.kept, abs=0.03)
    assert dull.high - dull.low > clean.high - clean.low
    ruined = profile([reading(merged="n-l", gain=0.6)])
    assert ruined.withheld == dict.fromkeys(CONTRASTS, "poor_sound")
    assert not any(syllable.leans for syllable in ruined.syllables)


def test_tones_have_their_shapes_and_only_a_wrong_one_is_marked():
    whole = reading()
    whole.tokens[0] = replace(whole.tokens[0], tones=(4,))
    whole.tokens[1] = replace(whole.tokens[1], tones=(5,))  # as in pinyin without tones
    measured = profile([whole])
    assert measured.pitch_hz == 200
    for key, tone in measured.tones.items():
        assert tone.contour == pytest.approx(SHAPES[int(key)])
    assert [(s.index, s.tone, s.heard_tone) for s in measured.syllables if s.heard_tone] == [
        (0, 4, 1)
    ]


def test_the_regions_show_the_known_mergers():
    medians = {key: {r: q[2] for r, q in own.items()} for key, own in regions().items()}
    assert all(own["north"] == pytest.approx(1) for own in medians.values())
    assert medians["ing-in"]["south/lower-yangtze"] < 0.5
    assert min(medians["n-l"], key=medians["n-l"].get) == "south/southwest"
