import numpy as np
import pytest

from kouyin.audit.findings import judge
from kouyin.audit.sample import Voice
from kouyin.workers import single_blas


def drawn(labels, speakers, seed, shift=0):
    """Speakers who differ widely in every cue, in ways that have nothing to do with the label."""
    rng = np.random.default_rng(seed)
    voices = [Voice(label, *[f"{label}{s}"] * 2, []) for label in labels for s in range(speakers)]
    traits = []
    for voice in voices:
        own = {kind: rng.normal(0, 10) for kind in ("level", "noise", "length", "bit rate")}
        own |= {kind: "ab"[rng.integers(2)] for kind in ("gender", "corpus", "format")}
        own |= {"bandwidth": rng.uniform(4000, 8000), "noise spectrum": rng.normal(0, 10, 6)}
        own["noise"] += shift * (voice.label == labels[0])
        traits.append([own, *({"text": str(prompt)} for prompt in rng.integers(30, size=3))])
    with single_blas:
        return [finding.kind for finding in judge(voices, traits, rng)]


@pytest.mark.parametrize(
    ("labels", "speakers"), [("ab", 4), ("ab", 8), ("ab", 30), (["a", "b/a", "b/b", "b/c"], 6)]
)
def test_false_alarms_are_rare(labels, speakers):
    assert sum(bool(drawn(labels, speakers, seed)) for seed in range(60)) <= 4


def test_an_overlapping_cue_of_one_label_in_four_is_found():
    assert sum("noise" in drawn("abcd", 25, seed, shift=15) for seed in range(10)) >= 9
