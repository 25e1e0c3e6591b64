"""The language check and the quality estimate, on simulated mean frames."""

import numpy as np
import pytest

from kouyin.learners.screen import MeanFrames, Screen

WIDTH = 48
WAYS = dict(zip(["room", "noise", "cantonese", "other_language"], np.eye(WIDTH) * 12, strict=False))


def frames(seed, kind="", seconds=5.0, count=400):
    rng = np.random.default_rng(seed)
    lengths = np.full(count, seconds) if seconds else rng.uniform(0.8, 8, count)
    damage = rng.uniform(0.2, 0.7, count) * (kind in ("room", "noise"))
    shift = np.where(damage, 2 * damage, 1)[:, None] * WAYS.get(kind, 0)
    means = rng.normal(size=(count, WIDTH)) / np.sqrt(np.minimum(lengths, 4) / 4)[:, None] + shift
    return MeanFrames(means, lengths, np.full(count, kind), np.arange(count) // 4, 1 - damage)


def joined(*kinds):
    parts = (vars(frames(seed, kind, 0)).values() for seed, kind in enumerate(kinds, 10))
    return MeanFrames(*map(np.concatenate, zip(*parts, strict=True)))


def screened(screen, some):
    return [screen(mean, seconds) for mean, seconds in zip(some.means, some.seconds, strict=True)]


def share(screen, some, foreign):
    return np.mean([each.foreign == foreign for each in screened(screen, some)])


INSIDE = joined("", "", "room", "noise")
ALONE, TAUGHT = Screen.fit(INSIDE, None), Screen.fit(INSIDE, joined("cantonese", "other_language"))


@pytest.mark.parametrize("screen", [ALONE, TAUGHT])
@pytest.mark.parametrize(("kind", "seconds"), [("", 5), ("", 1), ("room", 5), ("noise", 1)])
def test_short_or_damaged_speech_is_still_the_language(screen, kind, seconds):
    assert share(screen, frames(1, kind, seconds), "") > 0.98


@pytest.mark.parametrize("language", ["cantonese", "other_language"])
def test_other_languages_are_refused_and_with_outside_speech_named(language):
    assert share(ALONE, frames(1, language), "unfamiliar") > 0.9
    assert share(TAUGHT, frames(1, language), language) > 0.99


def test_outside_speech_of_the_same_language_refuses_little():
    same = frames(2, "", 0)
    outside = MeanFrames(same.means, same.seconds, np.full(400, "cantonese"), *[same.speakers] * 2)
    assert share(Screen.fit(INSIDE, outside), frames(1), "") > 0.95


@pytest.mark.parametrize("fault", ["room", "noise"])
def test_quality_follows_the_damage_and_names_it(fault):
    found = screened(ALONE, damaged := frames(1, fault))
    assert np.abs([each.quality for each in found] - damaged.quality).mean() < 0.08
    assert np.mean([each.fault == fault for each in found]) > 0.95
    assert np.mean([each.quality for each in screened(ALONE, frames(1))]) > 0.93
