import numpy as np
import pytest
from scipy.stats import beta

from kouyin.metrics import probabilities as metrics
from kouyin.metrics.accuracy import Predictions
from kouyin.metrics.intervals import weighted_mean

COUNTS = [(40, 2), (40, 5), (2, 2), (8, 8), (30, 60), (3,) * 12]


def predictions(truth, guess, speakers=None, probabilities=None):
    rows = np.arange(len(truth))
    probabilities = np.zeros((len(rows), 2)) if probabilities is None else probabilities
    speakers = rows if speakers is None else np.array(speakers)
    return Predictions(np.array(truth), np.array(guess), probabilities, speakers, rows)


def simulate(rng, counts, recalls, clips):
    """Speakers differ widely in how often they are told, and in how many clips they have."""
    label = np.repeat(np.arange(len(counts)), counts)
    own = rng.beta(2 * recalls[label], 2 * (1 - recalls[label]))
    speakers = np.repeat(np.arange(len(label)), rng.integers(1, clips + 1, len(label)))
    right = rng.random(len(speakers)) < own[speakers]
    return predictions(label[speakers], np.where(right, label[speakers], -1), speakers)


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


@pytest.mark.parametrize("counts", COUNTS, ids=str)
@pytest.mark.parametrize(("recall", "clips"), [(0.4, 1), (0.75, 8), (0.95, 8)])
def test_intervals_of_accuracy_and_of_gains_cover_the_truth(counts, recall, clips):
    rng, recalls = np.random.default_rng(0), np.array([0.9] + [recall] * (len(counts) - 1))
    runs = [simulate(rng, counts, recalls, clips) for _ in range(60)]
    assert coverage([run.accuracy for run in runs], recalls.mean()) >= 0.9

    # The baseline, or a telephone line, spoils all the clips of one speaker in five.
    def spoilt(run):
        lost = rng.random(sum(counts))[run.speakers] < 0.2
        return predictions(run.truth, np.where(lost, -1, run.guess), run.speakers)

    assert coverage([run.gain_over(spoilt(run)) for run in runs], 0.2 * recalls.mean()) >= 0.9


@pytest.mark.parametrize("counts", COUNTS, ids=str)
def test_intervals_of_precision_cover_the_truth(counts):
    rng, estimates = np.random.default_rng(0), []
    for _ in range(60):
        run = simulate(rng, counts, np.full(len(counts), 0.85), 8)
        given = rng.random(len(run.truth)) < 0.7
        estimates.append(weighted_mean(run.right[given], run.weights[given], run.speakers[given]))
    assert coverage(estimates, 0.85) >= 0.9


def test_equal_speakers_get_the_exact_binomial_interval():
    found = weighted_mean(np.arange(20) < 15, np.ones(20), np.arange(20))
    exact = beta.ppf([0.025, 0.975], [15, 16], [6, 5])
    assert [found.low, found.high] == pytest.approx(exact, abs=0.01)


def test_accuracy_counts_labels_and_speakers_equally():
    found = predictions([0, 0, 0, 0, 1], [0, 0, 0, 1, 1], [0, 0, 0, 1, 2])
    assert found.accuracy.value == pytest.approx(0.75)


def test_a_few_speakers_who_are_all_right_do_not_beat_chance():
    accuracy = predictions([0, 0, 1, 1], [0, 0, 1, 1]).accuracy
    assert accuracy.low < 0.5 < accuracy.value == 1


def test_more_clips_of_the_same_speakers_do_not_narrow_the_interval():
    def interval(clips):
        speakers = np.repeat(np.arange(40), clips)
        return predictions(speakers % 2, (speakers + (speakers < 10)) % 2, speakers).accuracy

    assert vars(interval(50)) == pytest.approx(vars(interval(1)))


def test_metrics_match_values_worked_out_by_hand():
    south = np.array([0.05, 0.65, 0.75, 0.95])
    found = predictions([0, 0, 1, 1], (south > 0.5) * 1, probabilities=np.c_[1 - south, south])
    assert metrics.confusion(found).tolist() == [[0.5, 0.5], [0, 1]]
    assert metrics.macro_f1(found) == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert metrics.log_loss(found) == pytest.approx(-np.log([0.95, 0.35, 0.75, 0.95]).mean())
    assert metrics.calibration_error(found) == pytest.approx((0.05 + 0.65 + 0.25 + 0.05) / 4)
    assert metrics.cavg(found) == pytest.approx(0.25)
    assert [point.accuracy for point in metrics.abstention(found)] == [1, 1, 1, 0.75]
    assert metrics.error_reduction(0.771, 0.745) == pytest.approx(0.102, abs=1e-3)
