from collections import Counter

import numpy as np
import pytest
from media import speech

from kouyin.audio.augment import Augmentation, degraded


@pytest.mark.parametrize("condition", ["room", "noise", "distortion", "telephone"])
@pytest.mark.parametrize("seconds", [0.02, 1.5])
def test_a_copy_is_seeded_and_keeps_its_length_and_peak(condition, seconds):
    samples = speech(2)[4000:][: round(seconds * 16000)]
    for seed in range(8):
        copy, again = (degraded(samples, condition, np.random.default_rng(seed)) for _ in "12")
        np.testing.assert_array_equal(copy, again)
        assert (copy.shape, copy.dtype) == (samples.shape, np.float32)
        assert np.abs(copy).max() == pytest.approx(1)
        assert np.corrcoef(copy, samples)[0, 1] < 0.9999


def test_each_setting_has_its_own_share_of_the_clips():
    def conditions(**settings):
        return Counter(map(Augmentation(0, **settings).condition, range(900)))

    both = conditions(degrade=True)
    assert set(both) == {"telephone", "room", "noise", "distortion"}
    assert both["telephone"] == pytest.approx(300, abs=40)
    assert conditions() == {"telephone": both["telephone"], "": 900 - both["telephone"]}
    assert conditions(telephone=False, degrade=True)[""] == both["telephone"]
