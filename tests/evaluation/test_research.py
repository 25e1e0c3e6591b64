"""A corpus's own split, and an evaluation as tables."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import kouyin
from kouyin.cli import main
from kouyin.corpus import read_corpus
from kouyin.errors import UsageError
from kouyin.methods.hou import MfccGmm

QUICK = {"method": "mfcc-gmm", "durations": False}
PARTS = ["training", "training", "training", "training", "valid", "test"]


@pytest.fixture
def parted(corpus):
    return [replace(c, split=PARTS[int(c.speaker[1:]) % 6]) for c in read_corpus(corpus)]


@pytest.fixture
def fitted_on(monkeypatch):
    """The speakers whom any fit has heard."""
    heard = set()

    def fit(self, examples, seed, fit=MfccGmm.fit):
        heard.update(features.source.clip.speaker for features in examples.features)
        return fit(self, examples, seed)

    monkeypatch.setattr(MfccGmm, "fit", fit)
    return heard


@pytest.mark.parametrize("has_dev", [True, False])
def test_a_sweep_picks_apart_from_the_test(parted, fitted_on, has_dev):
    clips = [clip for clip in parted if has_dev or clip.split != "valid"]
    found = kouyin.evaluate(clips, split="test", sweep={"gaussians": [1, 4]}, **QUICK)
    best = max(found.sweep, key=lambda tried: tried.per_clip.value)
    assert (
        [t.name for t in found.sweep if t.picked] == [s.name for s in found.scores] == [best.name]
    )
    assert ("dev part" in found.protocol) == has_dev
    assert {row["split"] for row in found.table("predictions")} == {"test"}
    assert fitted_on == {clip.speaker for clip in clips if clip.split == "training"}


def test_a_speaker_in_two_parts_is_only_tested(parted, fitted_on):
    parted[0] = replace(parted[0], split="test")
    found = kouyin.evaluate(parted, split="test", gaussians=4, **QUICK)
    assert (found.speakers, found.clips) == (3, 7)
    assert parted[0].speaker not in fitted_on
    assert "several parts" in found.protocol


def test_other_uses_of_a_split(parted, corpus, model, held_out):
    assert kouyin.evaluate(parted, split="train", folds=2, gaussians=2, **QUICK).speakers == 8
    unseen = [replace(clip, split="dev") for clip in read_corpus(held_out)]
    assert (
        kouyin.evaluate(parted[:3] + unseen, model=model, split="dev", durations=False).clips == 16
    )
    with pytest.raises(UsageError, match="`split` column"):
        kouyin.evaluate(corpus, split="test", **QUICK)
    with pytest.raises(UsageError, match="place of folds"):
        kouyin.evaluate(parted, split="test", folds=3, **QUICK)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_predictions_give_back_the_figures(corpus, tmp_path, monkeypatch, suffix):
    file = tmp_path / f"clips.{suffix}"
    command = "evaluate --method mfcc-gmm,pitch-gmm --set gaussians=2 --folds 2 --no-durations"
    outputs = ["--predictions", file, "--tables", tmp_path / "tables"]
    monkeypatch.setattr(sys, "argv", ["kouyin", *command.split(), *map(str, [corpus, *outputs])])
    with pytest.raises(SystemExit, match="0"):
        main()
    clips, accuracy = (
        getattr(pd, f"read_{suffix}")(file),
        pd.read_csv(tmp_path / "tables/accuracy.csv"),
    )
    assert len(clips) == 2 * 36
    assert clips.groupby("speaker").fold.nunique().max() == 1
    assert np.allclose(clips.filter(like="probabilities.").sum(axis=1), 1)
    stated = accuracy.query("by == 'all' and unit == 'per_clip'").set_index("method").value
    for method, own in clips.groupby("method"):
        assert balanced_accuracy_score(own.label, own.predicted) == pytest.approx(stated[method])
    assert pd.read_csv(tmp_path / "tables/confusion.csv").share.sum() == pytest.approx(4)
