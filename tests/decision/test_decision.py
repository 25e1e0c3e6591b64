import numpy as np
import pytest

from kouyin.decision.accuracy import Guesses, guess
from kouyin.decision.calibration import Trials, calibrate
from kouyin.decision.evidence import Evidence
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker
from kouyin.decision.rule import Decision
from kouyin.errors import UsageError
from kouyin.evaluation import metrics

LEAVES = ["north", "south/east", "south/west"]
TREE = Hierarchy([*LEAVES, "south"])
RULE = Decision(LEAVES, {"": 1, "south": 1}, {"": [0, 0], "south": [0, 0]}, 1.0, 0.8, 0.0)


def decide(scores, seconds=100.0, fit=1.0, **options):
    return RULE.decide(RULE.evidence(np.array(scores), fit, seconds), **options)


def simulated(seed, separation, speakers=300):
    """Errors belong to speakers, as they do in real speech."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), 6)
    truth, seconds = speaker % 3, rng.uniform(2, 8, len(speaker))
    scores = separation * np.eye(3)[truth] + rng.normal(size=(speakers, 3))[speaker] + [5, 0, -3]
    scores += rng.normal(size=scores.shape) / np.sqrt(seconds)[:, None]
    return Trials(40 * scores, seconds, np.array(LEAVES)[truth], speaker, np.full(len(truth), "c"))


def calibrated(separation):
    trials = simulated(0, separation)
    return calibrate(TREE, trials, trials, np.random.default_rng(0).normal(0.3, 0.04, 2000))


def test_siblings_start_out_equally_likely():
    result = decide([0, 0, 0])
    assert result.status == "uncertain"
    assert result.probabilities == pytest.approx(
        {"north": 0.5, "south/east": 0.25, "south/west": 0.25}
    )


def test_the_answer_is_the_finest_label_that_is_likely_enough():
    assert decide([0, 5, 5]).accent == "south"
    assert decide([0, 9, 2]).accent == "south/east"
    result = decide([0, 5, 5])
    assert result.confidence == pytest.approx(1 - result.probabilities["north"])


def test_too_little_speech_gets_no_probabilities():
    assert RULE.decide(Evidence()).status == "no_speech"
    short = decide([9, 0, 0], seconds=0.4)
    assert (short.status, short.probabilities) == ("too_short", {})


def test_unfamiliar_stretches_give_no_answer_and_do_not_vote():
    music, caller = (
        RULE.evidence(np.array([0, 50, 50]), -1, 10),
        RULE.evidence(np.array([5, 0, 0]), 1, 6),
    )
    alone = RULE.decide(music)
    assert (alone.status, alone.accent, len(alone.probabilities)) == ("unfamiliar", None, 3)
    assert RULE.decide(music + caller).probabilities == RULE.decide(caller).probabilities


def test_confidence_levels_off_with_more_speech():
    sure = [decide([2, 0, 0], seconds).probabilities["north"] for seconds in (1, 10, 100, 1e5)]
    assert sure == sorted(sure)
    assert sure[-1] < 0.89


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ({"north": 0.8}, [0.8, 0.1, 0.1]),
        ({"north": 1, "south": 3}, [0.25, 0.375, 0.375]),
        ({"south": 0.6, "south/east": 0.5}, [0.4, 0.5, 0.1]),
        ({"north": 0}, [0, 0.5, 0.5]),
    ],
)
def test_priors_are_what_no_evidence_gives(priors, expected):
    probabilities = decide([0, 0, 0], priors=priors).probabilities
    assert [probabilities[leaf] for leaf in LEAVES] == pytest.approx(expected)


@pytest.mark.parametrize(
    "priors", [{"east": 0.1}, {"north": -1}, {"north": 2}, {"north": float("nan")}]
)
def test_wrong_priors_are_refused(priors):
    with pytest.raises(UsageError):
        decide([0, 0, 0], priors=priors)


def test_labels_are_balanced_within_each_corpus():
    labels = np.array(["north"] + ["south/east"] * 4 + ["south/west"] + ["north"] * 5 + ["south"])
    corpora = np.array(["a"] * 6 + ["b"] * 6)
    weights = TREE.balance(labels, corpora, np.ones(12))
    assert weights.tolist() == pytest.approx([3, *[0.375] * 4, 1.5, *[0.6] * 5, 3])


def test_a_speaker_counts_as_the_root_of_their_clips():
    weights = share_by_speaker(np.array([0, 0, 0, 0, 1]), np.zeros(5), np.ones(5), 0.5)
    assert weights.tolist() == [0.5, 0.5, 0.5, 0.5, 1]


def test_probabilities_hold_on_new_speakers():
    decision, fresh = calibrated(1.5), simulated(1, 1.5, speakers=900)
    assert metrics.calibration_error(guess(decision, fresh, LEAVES, raw=False)) < 0.05
    results = [
        decision.decide(decision.evidence(s, 0.3, n))
        for s, n in zip(fresh.scores, fresh.seconds, strict=True)
    ]
    right = [
        truth.startswith(r.accent)
        for r, truth in zip(results, fresh.labels, strict=True)
        if r.accent
    ]
    assert len(right) > len(results) / 2
    assert np.mean(right) > 0.84
    assert 0.1 < decision.least_fit < 0.2


def test_scores_that_say_nothing_give_no_answers():
    decision, fresh = calibrated(0), simulated(1, 0)
    statuses = {decision.decide(decision.evidence(s, 0.3, 5)).status for s in fresh.scores}
    assert statuses == {"uncertain"}


def test_accuracy_counts_labels_and_speakers_equally():
    truth, speakers = np.array([0, 0, 0, 0, 1]), np.array([0, 0, 0, 1, 2])
    accuracy = Guesses(truth, np.array([0, 0, 0, 1, 1]), np.zeros((5, 2)), speakers).accuracy
    assert accuracy.value == pytest.approx(0.75)


def test_a_few_speakers_who_are_all_right_do_not_beat_chance():
    truth = np.array([0, 0, 1, 1])
    accuracy = Guesses(truth, truth, np.zeros((4, 2)), np.arange(4)).accuracy
    assert accuracy.low < 0.5 < accuracy.value == 1


def test_a_root_that_all_labels_share_is_no_answer():
    offsets = {"": [0], "zh": [0, 0]}
    rule = Decision(["zh/a", "zh/b"], {"": 1, "zh": 1}, offsets, 1.0, 0.8, 0.0)
    assert rule.decide(rule.evidence(np.zeros(2), 1, 9)).status == "uncertain"
    assert rule.decide(rule.evidence(np.array([9, 0]), 1, 9)).accent == "zh/a"


def test_more_clips_of_the_same_speakers_do_not_narrow_the_interval():
    def interval(clips):
        speakers = np.repeat(np.arange(40), clips)
        guesses = (speakers + (speakers < 10)) % 2
        return Guesses(speakers % 2, guesses, np.zeros((len(speakers), 2)), speakers).accuracy

    assert vars(interval(50)) == pytest.approx(vars(interval(1)))
