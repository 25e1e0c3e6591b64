"""The codebook, the ridge regression and the shards of the neural method."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from kouyin.learners.codebook import Codebook
from kouyin.learners.ridge import fit_ridge
from kouyin.methods.contract import Examples
from kouyin.methods.neural import _shards
from kouyin.workers import local_workers


def ridge(rows, labels, weights):
    with local_workers() as workers:
        targets, speakers = np.eye(2)[labels], np.arange(len(rows))
        return fit_ridge(rows.astype(np.float32), targets, weights, speakers, 0.5, workers)


def speech(rng, labels):
    rows = rng.normal(size=(len(labels), 200)) / 14
    rows[:, :4] += (np.array(labels)[:, None] - 0.5) / 4
    return rows


def test_ridge_agrees_with_scikit_learn():
    rng, labels = np.random.default_rng(0), np.arange(30) % 2
    rows, weights = speech(rng, labels), rng.uniform(0.5, 1.5, 30)
    coefficients, intercepts = ridge(rows, labels, weights)
    peer = Ridge(0.5).fit(rows, np.eye(2)[labels], weights / weights.mean())
    np.testing.assert_allclose(coefficients, peer.coef_.T, atol=1e-4)
    np.testing.assert_allclose(intercepts, peer.intercept_, atol=1e-4)


@pytest.mark.parametrize(("pool", "used"), [([0, 1] * 50, True), ([1] * 100, False)])
def test_unlabelled_speakers_help_unless_they_may_all_have_one_accent(pool, used):
    rng, labels = np.random.default_rng(0), [0, 1] * 10
    rows, weights = speech(rng, labels + pool), np.r_[np.ones(20), np.zeros(100)]
    alone, helped = (
        ridge(rows[:20], labels, weights[:20])[0],
        ridge(rows, labels + pool, weights)[0],
    )
    assert np.allclose(alone, helped, atol=1e-5) != used

    def aim(coefficients):
        return coefficients[:4, 1].sum() / np.linalg.norm(coefficients[:, 1])

    assert aim(helped) > aim(alone) - 1e-4 + 0.02 * used


def test_a_codebook_finds_units_and_describes_how_one_is_said():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(4, 12)) * 6

    def frames(units):
        return (centres[units] + rng.normal(size=(len(units), 12))).astype(np.float32)

    with local_workers() as workers:
        codebook = Codebook.fit(frames(np.arange(2000) % 4), 8, 4, 0, workers)
    said = frames(np.arange(400) % 4)
    said[::4] += 0.2 * (centres[1] - centres[0]).astype(np.float32)
    vector, familiarity = codebook.vlad(said)
    moved = np.linalg.norm(centres[0] @ codebook.axes - codebook.origin - codebook.units, axis=1)
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert np.linalg.norm(vector.reshape(4, 8)[moved.argmin()]) > 0.95
    assert familiarity > 0.8 > codebook.vlad(rng.normal(size=(99, 12)).astype(np.float32) * 9)[1]


def test_shards_part_the_rows_with_a_share_of_every_label():
    label = np.repeat([0, 1, 2], [90, 9, 500])  # the last are unlabelled
    targets, none = np.eye(3, dtype=bool)[label, :2], np.zeros(len(label))
    examples = Examples([{}] * len(label), ("a", "b"), targets, (label < 2) * 1.0, none, none, none)
    shards = _shards(examples, np.random.default_rng(0), 100)
    assert [np.bincount(label[shard]).tolist() for shard in shards] == [[30, 3, 66]] * 3
    assert np.sum(shards, axis=0).max() == 1


def test_a_copy_stays_in_the_shard_of_its_original():
    label, none = np.repeat([0, 1], 100), np.zeros(200)
    conditions = np.tile(["", "room", "", "", "noise"], 40)
    targets = np.eye(2, dtype=bool)[label]
    examples = Examples([{}] * 200, ("a", "b"), targets, none + 1, none, none, none, conditions)
    shards, copies = _shards(examples, np.random.default_rng(0), 50), np.flatnonzero(conditions)
    assert len(shards) == 4
    assert all((shard[copies] == shard[copies - 1]).all() for shard in shards)
