import numpy as np
import pytest
from voices import Accent, utterance

from kouyin.errors import UsageError
from kouyin.features import PitchTrack, contours, pitch


def track_of(*parts):
    hz = np.concatenate(parts)
    return PitchTrack(np.arange(len(hz)) / 100, hz)


def cubic(coefficients, frames):
    return 100 * 2 ** (np.polyval(coefficients[::-1], np.linspace(-1, 1, frames)) / 12)


def test_recovers_cubics_whatever_their_length_and_register():
    low, high = [2, 3, -1, 0.5], [14, 3, -1, 0.5]
    runs = contours(track_of(cubic(low, 11), [np.nan], cubic(high, 31)))
    np.testing.assert_allclose(runs.coefficients, [low, high], atol=1e-9)
    np.testing.assert_allclose([runs.start, runs.end], [[0, 0.12], [0.1, 0.42]])
    times, hz = runs.curves(11)
    np.testing.assert_allclose(times[0], np.arange(11) / 100)
    np.testing.assert_allclose(hz, [cubic(low, 11), cubic(high, 11)])


def test_short_runs_are_dropped():
    track = track_of([100] * 4, [np.nan], [100] * 5)
    assert len(contours(track)) == 1
    assert len(contours(track, min_frames=4)) == 2


@pytest.mark.parametrize("length", [0, 16000])
def test_no_voiced_run(length):
    runs = contours(pitch(np.zeros(length), 16000))
    assert runs.coefficients.shape == (0, 4)
    assert runs.curves(7)[1].shape == (0, 7)


def test_hears_the_shape_of_a_tone():
    runs = contours(pitch(utterance(Accent(tones=((4, 1, -4),)), 1, 0, 5), 16000))
    np.testing.assert_allclose(np.median(runs.coefficients, axis=0)[1:], [-4, -1, 0], atol=0.5)


def test_names_what_is_wrong():
    with pytest.raises(UsageError, match="PitchTrack"):
        contours(np.zeros(900))
    with pytest.raises(UsageError, match="one time for each"):
        contours(PitchTrack(np.zeros(3), np.zeros(4)))
    with pytest.raises(UsageError, match="min_frames"):
        contours(track_of([100]), min_frames=3)
