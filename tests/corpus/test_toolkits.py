"""Other tools' tables, written by those tools where they can be installed."""

import gzip
import json
import sys

import numpy as np
import pandas as pd
import pytest

from kouyin.corpus import read_corpora
from kouyin.errors import CorpusError, UsageError
from kouyin.training.options import DataOptions

TABLE = {
    "file_name": ["a.wav", "b.wav", "c.wav"],
    "speaker": [7, 8, None],
    "accent": pd.Categorical(["North", "south", None]),
    "start": [0.5, np.nan, 0],
}
READ = [("7", "north", 0.5), ("8", "south", None), (None, None, 0)]


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_data_frame_is_a_table(listed):
    frame = pd.DataFrame(TABLE)
    for same in (frame, frame.convert_dtypes(), frame.set_index("file_name")):
        assert listed(same, "speaker label start") == READ
    assert listed(frame, "path", keep=["north"]) == ["a.wav"]
    assert {clip.corpus for clip in read_corpora([frame, frame[:1]])} == {
        "DataFrame",
        "DataFrame-2",
    }
    with pytest.raises(CorpusError, match="DataFrame has no path column"):
        listed(frame.drop(columns="file_name"), "path")


def test_parquet(make, listed, monkeypatch):
    make("c/a.wav")
    pd.DataFrame(TABLE).to_parquet("c/metadata.parquet")
    assert listed("c", "speaker label start") == READ
    assert listed("c", "path")[0] == "c/a.wav"
    pd.DataFrame({"audio": [{"bytes": b"RIFF", "path": "a.wav"}]}).to_parquet("hub.parquet")
    with pytest.raises(CorpusError, match="inside the table"):
        listed("hub.parquet", "path")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(CorpusError, match="pip install pyarrow"):
        listed("c", "path")
    assert listed("c", "path", label="") == ["c/a.wav"]


@pytest.mark.parametrize("name", ["cuts.jsonl", "cuts.jsonl.gz"])
def test_lhotse_cuts(make, listed, name):
    lhotse = pytest.importorskip("lhotse")
    soundfile = pytest.importorskip("soundfile")
    make("audio/x", "data/x")
    soundfile.write("audio/call.wav", np.zeros((80_000, 2)), 8000)
    recording = lhotse.Recording.from_file("audio/call.wav")
    turns = [
        lhotse.SupervisionSegment("u1", "call", 1, 2, 0, speaker="007", custom={"accent": "north"}),
        lhotse.SupervisionSegment("u2", "call", 4, 3, 1, speaker="008", custom={"accent": "south"}),
    ]
    whole = lhotse.CutSet.from_manifests(
        lhotse.RecordingSet.from_recordings([recording]), lhotse.SupervisionSet.from_segments(turns)
    )
    for cuts in (whole, whole.trim_to_supervisions(keep_overlapping=False), whole.resample(16000)):
        cuts.to_file(f"data/{name}")
        assert listed("data", "path id speaker label start end channel") == [
            ("audio/call.wav", "u1", "007", "north", 1, 3, 0),
            ("audio/call.wav", "u2", "008", "south", 4, 7, 1),
        ]
    (whole + whole.perturb_speed(1.1) + whole.pad(duration=20)).to_file(f"data/{name}")
    problems = listed("data", "problem")
    assert problems[:2] == [None, None]
    assert len(problems) == 5
    assert all("save_audios" in problem for problem in problems[2:])


def test_cuts_by_hand(make, listed):
    source = {"type": "file", "channels": [0], "source": "/a.wav"}
    said = {"id": "u", "start": -1, "duration": 9, "speaker": "s", "language": "Ji-Lu"}
    cut = {"id": "c", "start": 2, "duration": 3, "channel": 0, "supervisions": [said]}
    packed = gzip.compress(json_lines(cut | {"recording": {"sources": [source]}}).encode())
    make({"c/cuts_dev.jsonl.gz": packed, "short.jsonl.gz": packed[:-9]})
    assert listed("c", "path label start end channel split") == [
        ("/a.wav", "ji-lu", 2, 5, None, "dev")
    ]
    with pytest.raises(CorpusError, match="cut short"):
        listed("short.jsonl.gz", "path")


def test_wenet(make, listed):
    row = {"key": "u1", "wav": "audio/a.wav", "txt": "你好", "spk": "007", "accent": "north"}
    make("audio/a.wav", {f"data/{part}/data.list": json_lines(row) for part in ("dev", "train")})
    assert listed("data", "path id text speaker label split") == [
        ("audio/a.wav", "u1", "你好", "007", "north", part) for part in ("dev", "train")
    ]
    make({"data/dev/wav.scp": "u9 audio/a.wav\n"})  # as its recipes leave both
    assert listed("data/dev", "id") == ["u9"]


def test_nemo(make, listed):
    row = {"audio_filepath": "a.wav", "offset": 1.5, "duration": 2, "label": "north"}
    make({"one/manifest.json": json_lines(row), "two/test_manifest.json": json_lines(row)})
    make({"two/train_manifest.json": json_lines(row)})
    assert listed("one", "path start end label") == [("one/a.wav", 1.5, 3.5, "north")]
    assert listed("two", "split") == ["test", "train"]


@pytest.mark.parametrize("content", ['{"name": "an app"}', '{"audio_filepath": "north/1/a.wav"}'])
def test_a_manifest_without_labels_leaves_those_of_folders(make, listed, content):
    make("c/north/1/a.wav", {"c/manifest.json": content})
    assert listed("c", "label") == ["north"]


def test_sph2pipe_names_a_file_and_a_side(make, listed):
    commands = [
        "/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 1 /hkust/a.sph |",
        "sph2pipe -c 2 -f wav -p b.sph|",
        "sph2pipe -f wav -t 1:2 a.sph |",
        "sph2pipe -f wav a.sph | sox - -t wav - speed 2 |",
    ]
    make("b.sph", {"d/wav.scp": "".join(f"r{n} {c}\n" for n, c in enumerate(commands))})
    make({"d/segments": "".join(f"u{n} r{n} 1 2\n" for n in range(4))})
    assert listed("d", "path channel start")[:2] == [("/hkust/a.sph", 0, 1), ("b.sph", 1, 1)]
    assert ["never run" in (p or "") for p in listed("d", "problem")] == [False, False, True, True]


def test_kespeech_has_an_official_split(make, listed):
    for number, part in enumerate(["dev_phase1", "test_phase1", "train_phase1"]):
        files = {"wav.scp": f"u Audio/{number}/phase1/u.wav\n", "utt2subdialect": "u Ji-Lu\n"}
        make({f"ke/Tasks/SubdialectID/{part}/{name}": text for name, text in files.items()})
    make("ke/Metadata/spk2city", {"ke/Tasks/ASR/test/wav.scp": "other Audio/9/phase2/u.wav\n"})
    assert listed("ke/Tasks/SubdialectID", "speaker split")[2] == ("2", "train_phase1")
    clips = DataOptions().clips("ke", "train,dev")
    assert [clip.path for clip in clips] == [f"ke/Audio/{n}/phase1/u.wav" for n in (0, 2)]
    with pytest.raises(UsageError, match="can be: dev_phase1, test_phase1, train_phase1"):
        DataOptions().clips("ke", "tran")


def test_every_kind_of_corpus_can_carry_its_columns(make, listed):
    make({"t/metadata.csv": "path,Call ID\na.wav,007\nb.wav,\n"}, "f/north/s1/a.wav")
    make({"k/wav.scp": "u a.wav\n", "k/utt2spk": "u s\n", "k/spk2city": "s Xi'an\n"})
    make({"who.csv": "speaker,accent,age\ns1,north,40\n"})
    assert listed("t", "input", carry="call_id") == [(("call_id", "007"),), (("call_id", None),)]
    assert listed("k", "input", carry=["city"]) == [(("city", "Xi'an"),)]
    assert listed("f", "input", carry=["accent"]) == [(("accent", "north"),)]
    assert listed("f", "input", carry=["x"], pattern="*/{x}/*") == [(("x", "s1"),)]
    assert listed("f", "input", carry=["age"], speaker_table="who.csv") == [(("age", "40"),)]
    with pytest.raises(CorpusError, match="no column 'city'"):
        listed("t", "input", carry=["city"])
