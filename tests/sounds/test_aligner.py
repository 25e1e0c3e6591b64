"""On generated evidence, in which each state of what is said lasts two frames."""

import numpy as np
import pytest

from kouyin.sounds.aligner import PAUSE, STEPS, states
from kouyin.sounds.detectors import Evidence
from kouyin.sounds.text import parse, passage
from kouyin.sounds.tokens import find_tokens


def spelling(text):
    return [piece.readings[0] for piece in parse(text) if piece.readings]


def hear(readings, text, hz=200.0):
    path = np.repeat([PAUSE, *(state for r in readings for state in states(r)), PAUSE], 2)
    count = len(path)
    likelihoods = np.random.default_rng(0).normal(0, 1, (count, PAUSE + 1))
    likelihoods[np.arange(count), path] += 30
    pitch = np.resize(hz, (count, 2))
    nothing = np.zeros((count, STEPS, 12)), np.ones((count, 7))
    return find_tokens(
        Evidence(3 + np.arange(count) / 50, pitch, likelihoods, *nothing), parse(text)
    )


def test_syllables_and_finals_begin_on_time():
    tokens = hear(["ni3", "hao3", "ma5"], "你好，吗")
    assert [token.index for token in tokens] == [0, 1, 3]
    assert [token.times for token in tokens[:2]] == [(3.04, 3.12, 3.24), (3.24, 3.32, 3.44)]
    assert tokens[0].contour == pytest.approx([12, 0, 0, 0], abs=1e-6)


def test_a_skipped_a_repeated_and_a_foreign_phrase_spoil_only_themselves():
    written, aside = spelling(passage()), spelling("对不起我看错啦")
    order = [*range(40), *range(70, 120), *range(110, len(written))]
    said = [written[n] for n in order]
    tokens = hear([*said[:20], *aside, *said[20:]], passage())
    places = [index for index, piece in enumerate(parse(passage())) if piece.readings]
    assert [token.index for token in tokens] == [places[n] for n in order]


def test_another_text_is_refused_and_a_part_of_the_right_one_is_not():
    assert not hear(spelling("床前明月光，疑是地上霜"), passage())
    assert len(hear(spelling(passage())[50:70], passage())) == 20


def test_a_merger_is_no_misreading():
    tokens = hear(["si2", "lan2", "fu2", "jin1"], "十 男 湖 京")
    assert [(t.reading, t.clear) for t in tokens] == [(r, True) for r in spelling("十 男 湖 京")]


def test_the_sound_chooses_among_readings():
    for said in ("chang2", "zhang3"):
        assert hear(["ta1", "hen3", said], "他很长")[2].reading == said


def test_erhua_needs_no_syllable_and_hides_the_nasal():
    tokens = hear(["wo3", "qu4", "wan2", "ba5"], "我去玩儿吧")
    assert [token.index for token in tokens] == [0, 1, 2, 4]
    assert not any(tokens[2].sides)
    assert any(hear(["wo3", "qu4", "wan2", "ba5"], "我去玩吧")[2].sides)


@pytest.mark.parametrize(
    ("text", "tone"),
    [("你好", 2), ("nǐ hǎo", 2), ("你，好", 3), ("不去", 2), ("不来", 4), ("一去", 2), ("一来", 4)],
)
def test_tone_sandhi(text, tone):
    assert hear(spelling(text), text)[0].tones[0] == tone
