import numpy as np
import pytest

from kouyin.decision.calibration import calibrate
from kouyin.decision.decision import NEVER, Decision
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker, without_only_children
from kouyin.decision.scores import SegmentScore, Trial
from kouyin.errors import UsageError
from kouyin.metrics.accuracy import Answers, predict
from kouyin.metrics.probabilities import calibration_error
from kouyin.words import Wording

LEAVES = ["north", "south/east", "south/west"]
TREE = Hierarchy([*LEAVES, "south"])
RULE = Decision(LEAVES, {"": 1, "south": 1}, {"": [0, 0], "south": [0, 0]}, 1.0, 0.8, 0.0)


def segment(scores, seconds=100.0, familiarity=1.0):
    return SegmentScore(seconds, np.array(scores, float), familiarity)


def decide(scores, seconds=100.0, **options):
    return RULE.decide([segment(scores, seconds)], **options)


def simulated(seed, separation, speakers=300, regions=1.0):
    """Errors belong to speakers, as they do in real speech. `regions` scales that difference."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), 6)
    truth, seconds = speaker % 3, rng.uniform(2, 8, len(speaker))
    means = np.array([[2, 0, 0], [0, 1 + regions, 1 - regions], [0, 1 - regions, 1 + regions]]) / 2
    scores = separation * means[truth] + rng.normal(size=(speakers, 3))[speaker] + [5, 0, -3]
    scores += rng.normal(size=scores.shape) / np.sqrt(seconds)[:, None]
    rows = zip(40 * scores, seconds, rng.normal(0.3, 0.04, len(truth)), truth, speaker, strict=True)
    return [Trial([segment(s, n, f)], LEAVES[t], who) for s, n, f, t, who in rows]


def calibrated(separation, **options):
    trials = simulated(0, separation, **options)
    return calibrate(TREE, trials, trials)


def answers(decision, trials):
    return Answers.of(TREE, trials, [decision.decide(trial.segments) for trial in trials])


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
    assert RULE.decide([]).status == "no_speech"
    short = decide([9, 0, 0], seconds=0.4)
    assert (short.status, short.probabilities) == ("too_short", {})


def test_unfamiliar_segments_give_no_answer_and_do_not_vote():
    music, caller = [segment([0, 50, 50], 10, -1)], [segment([5, 0, 0], 6)]
    alone = RULE.decide(music)
    assert (alone.status, alone.accent, len(alone.probabilities)) == ("unfamiliar", None, 3)
    assert RULE.decide(music + caller).probabilities == RULE.decide(caller).probabilities
    assert RULE.decide(music + caller).unfamiliar_seconds == 10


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


def test_probabilities_and_answers_hold_on_new_speakers():
    decision, fresh = calibrated(1.5), simulated(1, 1.5, speakers=900)
    assert calibration_error(predict(decision, fresh, LEAVES)) < 0.05
    broad, regional = answers(decision, fresh).levels
    assert broad.answered > 0.45
    assert min(broad.precision.value, regional.precision.value) > 0.84
    assert 0.1 < decision.min_familiarity < 0.2


def test_regions_that_are_seldom_right_are_never_answered():
    decision = calibrated(6, regions=0.03)
    assert decision.thresholds[1] == NEVER
    broad, regional = answers(decision, simulated(1, 6, regions=0.03)).levels
    assert (broad.answered > 0.9, regional.answered, regional.precision) == (True, 0, None)


def test_a_clip_without_a_region_cannot_make_a_regional_answer_right():
    east = [segment([0, 9, 2])]
    trials = [Trial(east, "south", n) for n in range(20)]
    trials += [Trial(east, "south/west", 20), Trial([segment([9, 0, 0])], "north", 21)]
    broad, regional = answers(RULE, trials).levels
    assert (broad.precision.value, regional.precision.value) == (1, 0)


def test_scores_that_say_nothing_give_no_answers():
    assert answers(calibrated(0), simulated(1, 0)).ok == 0


def test_a_root_that_all_labels_share_is_no_answer():
    rule = Decision(["zh/a", "zh/b"], {"": 1, "zh": 1}, {"": [0], "zh": [0, 0]}, 1.0, 0.8, 0.0)
    assert rule.decide([segment([0, 0])]).status == "uncertain"
    assert rule.decide([segment([9, 0])]).accent == "zh/a"


def test_an_only_child_is_no_answer():
    offsets = {"": [0, 0], "south": [0]}
    rule = Decision(["north", "south/a"], {"": 1, "south": 1}, offsets, 1.0, 0.8, 0.0)
    assert rule.decide([segment([0, 9])]).accent == "south"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("n s s/a", "n s s"),
        ("n/a s/b", "n s"),
        ("n s/a/x s/b", "n s/a s/b"),
        ("n s s/a/x s/a/y", "n s s s"),
        ("zh/a zh/b", "zh/a zh/b"),
    ],
)
def test_labels_are_cut_back_to_what_has_a_sibling(labels, expected):
    assert list(without_only_children(labels.split()).values()) == expected.split()


def screened(scores, seconds=100.0, **screening):
    return SegmentScore(seconds, np.array(scores, float), 1.0, **screening)


def test_confidence_falls_with_quality_and_poor_audio_is_no_answer():
    clean, fair, poor = (
        RULE.decide([screened([1.8, 0, 0], quality=q, fault="room")]) for q in (1, 0.8, 0.65)
    )
    assert (clean.accent, fair.accent) == ("north", "north")
    assert clean.confidence > fair.confidence
    assert (poor.status, poor.reason) == ("uncertain", "poor_audio")
    assert "move closer" in poor.message
    ruined = RULE.decide([screened([50, 0, 0], quality=0.4, fault="noise")])
    assert (ruined.status, ruined.accent, ruined.reason) == ("uncertain", None, "poor_audio")
    assert "quieter" in ruined.message


def test_a_clean_segment_outweighs_a_damaged_one():
    result = RULE.decide([screened([3, 0, 0]), screened([0, 3, 3], quality=0.3, fault="room")])
    assert result.probabilities["north"] > 0.75


def test_low_confidence_gives_the_lean_and_says_whether_more_speech_may_help():
    assert decide([0, 0.72, 0.72], 6).message == "leans south (65%); ten more seconds may settle it"
    assert "unlikely to settle" in decide([0, 0.6, 0.6], 60).message
    assert "偏向南方口音" in decide([0, 0.6, 0.6], 6).worded(Wording(str, "zh")).message


@pytest.mark.parametrize("language", ["cantonese", "other_language", "unfamiliar"])
def test_foreign_speech_has_no_vote_and_is_counted(language):
    foreign = screened([9, 0, 0], 20, foreign=language)
    alone = RULE.decide([foreign])
    assert (alone.status, alone.reason, alone.unfamiliar_seconds) == ("unfamiliar", language, 20)
    mixed = RULE.decide([foreign, screened([0, 5, 5], 10)])
    assert (mixed.accent, mixed.reason, mixed.unfamiliar_seconds) == ("south", None, 20)
    assert "20.0 s of speech had no vote" in mixed.message


def test_a_word_or_two_is_no_answer_where_the_language_is_checked():
    trials = simulated(0, 3)
    decision = calibrate(TREE, trials, trials, screened=True)
    short, enough = (decision.decide([segment([900, 0, 0], seconds)]) for seconds in (1, 2))
    assert (short.reason, enough.accent) == ("low_confidence", "north")
