"""Counting, on a simulated model whose errors are known, and on files that `identify` wrote."""

import json
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kouyin
from kouyin.batch import summarize as module
from kouyin.cli import main
from kouyin.decision.calibration import calibrate
from kouyin.decision.hierarchy import Hierarchy
from kouyin.decision.scores import SegmentScore, Trial
from kouyin.errors import KouyinError, UsageError
from kouyin.metrics import shares
from kouyin.training.held_out import held_out

STORED = Path(__file__).with_name("stored")
MEANS = {"north": [1, 0, 0], "south/a": [0, 1.2, 0.2], "south/b": [0, 0.2, 1.2]}


def trials(rng, counts, clips=3, seconds=4.0):
    """Most of an error belongs to the speaker. About 75% of clips are on the right side."""
    labels = [label for label, count in zip(MEANS, counts, strict=True) for _ in range(count)]
    voices = [MEANS[label] + rng.normal(0, 0.7, 3) for label in labels]
    noise = 1.2 / np.sqrt(seconds)
    return [
        Trial([SegmentScore(seconds, voice + rng.normal(0, noise, 3), 1.0)], label, speaker)
        for speaker, (label, voice) in enumerate(zip(labels, voices, strict=True))
        for _ in range(clips)
    ]


def simulated(model, rng, speakers):
    known = trials(rng, [2 * speakers, speakers, speakers])
    decision = calibrate(Hierarchy(MEANS), known, trials(rng, [speakers] * 3, 1, 1.5))
    return replace(model, decision=decision, held_out=held_out(decision, known))


def results(model, heard, priors=None):
    return [
        replace(model.decision.decide(t.segments, priors), path="a.wav", speaker=f"s{t.speaker}")
        for t in heard
    ]


@pytest.fixture(scope="module")
def good(model):
    return simulated(model, np.random.default_rng(0), 250)


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(shares, "_DRAWS", 200)


@pytest.mark.parametrize("knows_model", [True, False])
@pytest.mark.parametrize("seconds", [2, 30])
def test_shares_are_corrected(good, knows_model, seconds):
    rows = results(good, trials(np.random.default_rng(1), [150, 1100, 250], 1, seconds))
    mix = kouyin.summarize(rows, model=good if knows_model else None)
    assert np.mean([row.probabilities["north"] for row in rows]) > 0.28
    for label, truth in {"north": 0.1, "south": 0.9, "south/a": 0.733, "south/b": 0.167}.items():
        assert mix.shares[label].value == pytest.approx(truth, abs=0.09 if knows_model else 0.12)
    assert mix.shares["north"].low < 0.1 < mix.shares["north"].high
    assert sum(mix.priors.values()) == pytest.approx(1, abs=0.002)
    assert ("model_not_known" in [each.reason for each in mix.notices]) != knows_model


def test_intervals_include_the_models_own_uncertainty(model, good):
    rng, held = np.random.default_rng(2), []
    heard = trials(rng, [180, 210, 210], 1)
    for _ in range(20):
        small = simulated(model, rng, 8)
        north = kouyin.summarize(results(small, heard), model=small).shares["north"]
        held.append((north.low <= 0.3 <= north.high, north.high - north.low))
    coverage, width = np.mean(held, axis=0)
    north = kouyin.summarize(results(good, heard), model=good).shares["north"]
    assert coverage >= 0.9
    assert width > 1.5 * (north.high - north.low)


def test_one_clip_proves_little(good):
    row = good.decision.decide([SegmentScore(5, np.array([2.0, 0, 0]), 1.0)])
    assert kouyin.summarize([row], model=good).shares["north"].low < 0.5


def test_speakers_and_hours_are_counted_apart(good):
    rng = np.random.default_rng(3)
    talkers = results(good, trials(rng, [200, 0, 0], clips=9))
    quiet = [
        replace(r, speaker=f"q{r.speaker}") for r in results(good, trials(rng, [0, 100, 100], 1))
    ]
    rows = [(talkers + quiet)[index] for index in rng.permutation(2000)]
    mix = kouyin.summarize(rows, model=good)
    assert mix.shares["north"].value == pytest.approx(0.5, abs=0.1)
    assert mix.shares_by_hours["north"].value == pytest.approx(0.9, abs=0.1)
    assert sum(amount.hours for amount in mix.statuses.values()) == pytest.approx(8000 / 3600)


def test_memory_does_not_grow_with_speakers(good, monkeypatch):
    monkeypatch.setattr(module, "_BATCH", 500)
    monkeypatch.setattr(shares, "_SAMPLE", 1500)
    rows, peaks = results(good, trials(np.random.default_rng(4), [160, 20, 20], 1)), []
    kouyin.summarize(rows, model=good)
    for count in (3000, 12_000):
        tracemalloc.start()
        many = (replace(rows[n % 200], speaker=str(n)) for n in range(count))
        assert kouyin.summarize(many, model=good).shares["north"].value > 0.65
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.05 * peaks[0]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_file_records_its_model_and_priors(model, clips, tmp_path, suffix):
    inputs, out = [*clips[:10], "gone.wav"], tmp_path / f"results.{suffix}"
    kouyin.identify_to_file(inputs, out, model, priors={"north": 0.9})
    mix, wanted = (
        kouyin.summarize(out),
        kouyin.summarize(kouyin.identify_all(inputs, model), model=model),
    )
    assert mix.shares["north"].value == pytest.approx(wanted.shares["north"].value)
    assert mix.shares["north"].value == pytest.approx(0.8, abs=0.1)
    assert mix.reasons["no_such_file"].clips == mix.statuses["error"].clips == 1
    with pytest.raises(UsageError, match="not from that model"):
        kouyin.summarize(out, model="built-in")


@pytest.mark.parametrize("name", ["clips.jsonl", "clips.csv", "speakers.csv"])
def test_files_of_the_first_release(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["kouyin", "summarize", str(STORED / name), "--json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    found = json.loads(capsys.readouterr().out)
    assert found["shares"]["north"]["low"] < 0.6 < found["shares"]["north"]["estimate"]
    assert {name: own["clips"] for name, own in found["statuses"].items()} == {"ok": 3, "error": 1}
    assert "--model" in found["message"]


def test_files_as_they_come(tmp_path):
    text, wanted = (
        (STORED / "clips.jsonl").read_text("utf-8"),
        kouyin.summarize(STORED / "clips.csv"),
    )
    (tmp_path / "running.jsonl").write_text(text + text[:40], "utf-8")
    (tmp_path / "powershell.txt").write_text(text, "utf-16")
    table = pd.read_csv(STORED / "clips.csv")
    table.to_csv(tmp_path / "excel.csv", sep=";", decimal=",", encoding="gbk")
    for file in tmp_path.iterdir():
        assert kouyin.summarize(file).shares["north"].value == pytest.approx(
            wanted.shares["north"].value
        )
    for content, cause in [
        (text[:40] + "\n" + text, "row 1 is not a result"),
        ('{"path": "a.wav"}', "row 1 is not a result"),
        (text + text.replace("south", "west"), "same labels"),
    ]:
        (tmp_path / "bad.jsonl").write_text(content, "utf-8")
        with pytest.raises(KouyinError, match=cause):
            kouyin.summarize(tmp_path / "bad.jsonl")
    (tmp_path / "empty.jsonl").touch()
    assert kouyin.summarize(tmp_path / "empty.jsonl").to_dict()["shares"] == {}
