import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from kouyin.learners.gmm import Mixture, fit_gmm, refine
from kouyin.workers import local_workers

MEANS = np.array([[-4.0, 0], [0, 4], [4, 0]]) + 1000
DEVIATIONS = np.array([[1, 0.5], [0.7, 1], [1, 1]])
WEIGHTS = [0.2, 0.3, 0.5]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    sources = rng.choice(3, 20_000, p=WEIGHTS)
    return rng.normal(MEANS[sources], DEVIATIONS[sources]).astype(np.float32)


def test_recovers_a_known_mixture(rows):
    mixture = fit_gmm(rows, 3, 0)
    order = mixture.means[:, 0].argsort()
    np.testing.assert_allclose(mixture.weights[order], WEIGHTS, atol=0.02)
    np.testing.assert_allclose(mixture.means[order], MEANS, atol=0.05)
    np.testing.assert_allclose(mixture.variances[order], DEVIATIONS**2, rtol=0.1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_takes_the_same_steps_as_scikit_learn(rows):
    start = fit_gmm(rows, 5, 0, iterations=0)
    stock = GaussianMixture(
        5,
        covariance_type="diag",
        tol=0,
        max_iter=4,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    ).fit(rows.astype(float))
    mixture = refine(start, rows, 4, settled=-np.inf)
    np.testing.assert_allclose(mixture.means, stock.means_, rtol=0, atol=1e-3)
    assert mixture.log_likelihood(rows) == pytest.approx(stock.score(rows.astype(float)), abs=1e-4)
    assert np.mean(mixture.tokens(rows) == stock.predict(rows.astype(float))) > 0.999


def test_batches_reach_the_likelihood_of_whole_steps(rows):
    start = fit_gmm(rows, 12, 0, iterations=0)
    whole = refine(start, rows, 20).log_likelihood(rows)
    assert start.log_likelihood(rows) < whole - 0.01 < fit_gmm(rows, 12, 0).log_likelihood(rows)


def test_same_mixture_with_any_number_of_threads(rows):
    fitted = []
    for count in (1, 3):
        with local_workers(count) as workers:
            fitted.append(fit_gmm(rows, 16, 0, spread=workers.map).to_arrays("gmm"))
    np.testing.assert_equal(*fitted)
    np.testing.assert_equal(Mixture.from_arrays(fitted[0], "gmm").to_arrays("gmm"), fitted[0])


def test_few_rows_get_few_gaussians(rows):
    assert len(fit_gmm(rows[:40], 64, 0).weights) == 5


@pytest.mark.parametrize("count", [1, 200])
def test_stays_finite_on_identical_rows_and_far_from_them(count):
    mixture = fit_gmm(np.ones((count, 3), np.float32), 4, 0)
    assert np.isfinite(mixture.log_likelihood(np.array([[1, 1, 1], [1e4, 0, -1e4]])))
    assert mixture.tokens(np.empty((0, 3))).shape == (0,)
