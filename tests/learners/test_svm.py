import numpy as np
import pytest
from sklearn.svm import SVC

from kouyin.learners.svm import KERNELS, Choice, Svm, best_choice, fit_svm

LABELS = np.arange(240) % 4
TARGETS = np.eye(4, dtype=bool)[LABELS]
ROWS = np.random.default_rng(0).normal(2 * np.eye(4, 5)[LABELS])
ONES = np.ones(len(ROWS))


@pytest.mark.parametrize("kernel", KERNELS)
def test_predicts_as_libsvm_does(kernel):
    weights = np.random.default_rng(0).uniform(0.2, 2, len(ROWS))
    stored = fit_svm(ROWS, TARGETS, weights, Choice(kernel, c=2)).to_arrays("svm")
    scores = Svm.from_arrays(stored, "svm").scores(ROWS)

    scale = 1 / ROWS.shape[1]
    inputs = (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0)
    stock = SVC(
        kernel=kernel.removesuffix("nomial"),
        C=2 * scale if kernel == "linear" else 2,
        gamma=scale,
        coef0=1,
        decision_function_shape="ovo",
    ).fit(inputs, LABELS, sample_weight=weights)
    first_against_others = stock.decision_function(inputs)[:, :3]
    np.testing.assert_allclose(scores[:, 0], first_against_others.min(axis=1), atol=0.02)
    clear = scores.max(axis=1) > 0.02
    assert clear.mean() > 0.9
    np.testing.assert_array_equal(scores.argmax(axis=1)[clear], stock.predict(inputs)[clear])


def test_partial_labels_train_only_the_pairs_that_they_settle():
    rows = np.array([[-2.0], [2], [4], [-1], [9]])
    targets = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 0]], bool)
    svm = fit_svm(rows, targets, np.ones(5), Choice(c=1000))
    probes = np.array([[-1.6], [-1.4], [2.9], [3.1]])
    assert svm.scores(probes).argmax(axis=1).tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("present", [1, 2])
def test_a_label_without_rows_never_wins(kernel, present):
    kept = present > LABELS
    scores = fit_svm(ROWS[kept], TARGETS[kept], ONES[kept], Choice(kernel)).scores(ROWS)
    assert np.isfinite(scores).all()
    assert scores.argmax(axis=1).max() < present


def test_constant_inputs():
    assert np.isfinite(fit_svm(0 * ROWS, TARGETS, ONES, Choice("rbf")).scores(ROWS)).all()


def test_search_finds_that_a_ring_needs_a_curved_boundary():
    rows = np.random.default_rng(0).normal(size=(240, 2))
    inside = np.linalg.norm(rows, axis=1) < 1.2
    choices = [Choice("linear"), Choice("rbf")]
    found = best_choice(rows, np.column_stack([inside, ~inside]), ONES, LABELS, choices)
    assert found.kernel == "rbf"
