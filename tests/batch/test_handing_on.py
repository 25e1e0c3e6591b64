"""Results in the tools that users take them to."""

import json
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest

import kouyin
from kouyin.batch import parquet_file
from kouyin.errors import UsageError

CARRY = kouyin.Layout(carry=["status", "call id"])


@pytest.fixture
def calls(folder):
    paths = ["audio/0.wav", "audio/1.wav", "audio/2.wav", "gone.wav"]
    others = {"status": ["=open", "shut", None, "x"], "call id": ["007", "007", "8", "9"]}
    return pd.DataFrame({"file": paths, "speaker": list("aabc"), **others})


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_results_carry_the_inputs_columns(model, calls, suffix):
    out = Path(f"results.{suffix}")
    assert kouyin.identify_to_file(calls, out, model, layout=CARRY).written == 4
    calls.loc[1, "call id"] = "008"
    assert kouyin.identify_to_file(calls, out, model, layout=CARRY).resumed == 2
    if suffix == "jsonl":
        table = pd.json_normalize(list(map(json.loads, out.read_text().splitlines())))
    else:
        table = pd.read_csv(out, dtype=str) if suffix == "csv" else pd.read_parquet(out)
    assert table["input.call id"].tolist() == ["007", "8", "008", "9"]
    assert table["input.status"].isna().tolist() == [False, True, False, False]
    assert table["status"].tolist()[-1] == "error"


def test_a_speaker_carries_what_their_clips_share(model, calls):
    first, *_ = kouyin.identify_all(calls, model, by_speaker=True, layout=CARRY)
    assert first.input == {"status": None, "call id": "007"}
    assert "input" not in next(kouyin.identify_all(calls, model)).to_dict()


def test_parquet_has_one_schema(model, calls, monkeypatch, tmp_path):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(parquet_file, "_GROUP_ROWS", 2)
    kouyin.identify_to_file(calls, "late-error.parquet", model)
    kouyin.identify_to_file("gone.wav", "only-error.parquet", model)
    files = ["late-error.parquet", "only-error.parquet"]
    one, other = map(pyarrow.parquet.read_schema, files)
    assert one == other
    loaded = datasets.Dataset.from_parquet(files, cache_dir=str(tmp_path / "datasets"))
    assert list(loaded["reason"])[-2:] == ["no_such_file"] * 2
    assert loaded[0]["probabilities.north"] == model.identify("audio/0.wav").probabilities["north"]


def test_parquet_is_refused_before_the_work(model, calls, monkeypatch):
    calls.to_parquet("mine.parquet")
    with pytest.raises(UsageError, match="force"):
        kouyin.identify_to_file(calls, "mine.parquet", model)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UsageError, match="pip install pyarrow"):
        kouyin.identify_to_file(calls, "new.parquet", model)
    assert not list(Path().glob(".*.journal"))


def test_a_hugging_face_value_is_audio(model, clips, tmp_path):
    datasets = pytest.importorskip("datasets")
    stored = datasets.Dataset.from_dict({"audio": clips[:1]})
    by_path = stored.cast_column("audio", datasets.Audio(decode=False))[0]["audio"]
    by_bytes = {"bytes": Path(clips[0]).read_bytes(), "path": "gone/a.wav"}
    samples = memoryview(by_bytes["bytes"][44:]).cast("h")
    decoded = {
        "array": [sample / 32768 for sample in samples],
        "sampling_rate": 16000,
        "path": None,
    }
    wanted = model.identify(clips[0]).probabilities
    for value in (by_path, by_bytes, decoded):
        assert model.identify(value).probabilities == pytest.approx(wanted, abs=1e-3)
