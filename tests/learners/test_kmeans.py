import numpy as np
import pytest

from kouyin.errors import CorpusError
from kouyin.learners.kmeans import fit_kmeans, nearest
from kouyin.workers import local_workers


def test_finds_every_cluster():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 10, (12, 6))
    centres = fit_kmeans(truth[rng.integers(12, size=6000)] + rng.normal(size=(6000, 6)), 12, 0)
    np.testing.assert_allclose(centres[nearest(truth, centres)], truth, atol=0.25)


def test_nearest_is_exact_far_from_zero():
    rng = np.random.default_rng(0)
    rows, centres = (rng.normal(1e4, 1, (count, 5)).astype(np.float32) for count in (3000, 50))
    expected = np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(nearest(rows, centres), expected)
    assert nearest(rows[:0], centres).shape == (0,)


def test_same_centres_with_any_number_of_threads():
    rows = np.random.default_rng(0).normal(size=(20_000, 4))
    expected = fit_kmeans(rows, 10, 0)
    for count in (1, 3):
        with local_workers(count) as workers:
            np.testing.assert_array_equal(fit_kmeans(rows, 10, 0, spread=workers.map), expected)


def test_identical_rows():
    np.testing.assert_array_equal(fit_kmeans(np.ones((9, 2)), 4, 0), np.ones((4, 2)))


def test_too_few_rows():
    with pytest.raises(CorpusError, match="there are 3"):
        fit_kmeans(np.ones((3, 2)), 4, 0)
