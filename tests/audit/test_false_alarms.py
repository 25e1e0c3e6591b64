import numpy as np
import pytest

from kouyin.audit.findings import judge
from kouyin.audit.sample import Speaker
from kouyin.workers import single_blas


def drawn(labels, speakers, seed, shift=0):
    """Speakers who differ widely in every cue, in ways that have nothing to do with the label."""
    rng = np.random.default_rng(seed)
    people = [Speaker(label, f"{label}{s}", []) for label in labels for s in range(speakers)]
    traits = []
    for person in people:
        own = {kind: rng.normal(0, 10) for kind in ("level", "noise", "length", "bit rate")}
        own |= {kind: "ab"[rng.integers(2)] for kind in ("gender", "corpus", "format")}
        own |= {"bandwidth": rng.uniform(4000, 8000), "noise spectrum": rng.normal(0, 10, 6)}
        own["pitch"] = rng.normal(0.75 * (own["gender"] == "a"), 0.15)
        own["noise"] += shift * (person.label == labels[0])
        traits.append([own, *({"text": str(prompt)} for prompt in rng.integers(30, size=3))])
    with single_blas:
        return {finding.kind: finding.severity for finding in judge(people, traits, rng)}


@pytest.mark.parametrize(
    ("labels", "speakers"), [("ab", 4), ("ab", 8), ("ab", 30), (["a", "b/a", "b/b", "b/c"], 6)]
)
def test_false_alarms_are_rare(labels, speakers):
    audits = [drawn(labels, speakers, seed).values() for seed in range(60)]
    assert sum("confound" in found for found in audits) <= 4
    if speakers >= 8:
        assert sum("suspect" in found for found in audits) <= 2


def test_an_overlapping_cue_of_one_label_in_four_is_found():
    assert sum(drawn("abcd", 25, seed, 15).get("noise") == "confound" for seed in range(10)) >= 9
