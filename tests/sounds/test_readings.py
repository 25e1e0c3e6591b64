"""From audio, through the encoder and the shipped detectors."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import kouyin
from kouyin.cli import main
from kouyin.sounds.text import parse, passage, text_or_file

SAMPLES = Path(__file__).parents[2] / "samples"
SOUTHERN, STANDARD = (SAMPLES / f"synthetic-{name}.m4a" for name in ("southern", "standard"))
TEXT = "今天早上，城市里的人正在认真准备春节的事情，商场门口十分热闹。"


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["kouyin", "sounds", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    return command


def test_it_hears_which_sample_merges_its_retroflexes(model):
    southern, standard = (model.sounds(path, text=TEXT) for path in (SOUTHERN, STANDARD))
    assert "".join(s.text for s in standard.syllables) == "".join(filter(str.isalpha, TEXT))
    assert not any(syllable.leans for syllable in standard.syllables)
    assert {"市", "十", "真"} <= {s.text for s in southern.syllables if "zh-z" in s.leans}
    assert standard.tones["2"].contour[1] > 1 > -1 > standard.tones["4"].contour[1]


def test_times_count_from_the_beginning_of_the_file(model):
    whole, part = (model.sounds(STANDARD, TEXT, start=start) for start in (None, 3))
    assert part.syllables[-3].start == pytest.approx(whole.syllables[-3].start, abs=0.05)
    assert [notice.code for notice in part.notices] == ["text_partly_heard"]


def test_what_cannot_be_measured_says_why(model):
    silence = np.zeros(32_000, np.float32)
    outcomes = [
        model.sounds(STANDARD),
        model.sounds(b"not audio at all", TEXT),
        model.sounds(silence, TEXT, sample_rate=16_000),
        model.sounds(STANDARD, TEXT, max_seconds=2),
    ]
    assert [(each.status, each.reason) for each in outcomes] == [
        ("error", "text_mismatch"), ("error", "not_audio"), ("no_speech", "not_speech"),
        ("error", "too_large"),
    ]  # fmt: skip
    assert not any(each.syllables or any(each.contrasts.values()) for each in outcomes)


def test_a_class_by_speaker(run, tmp_path):
    shutil.copy(SOUTHERN, "a.m4a")
    shutil.copy(STANDARD, "b.m4a")
    rows = [("a.m4a", "=甲", TEXT), ("gone.m4a", "=甲", TEXT), ("b.m4a", "乙", "Hello")]
    with (tmp_path / "class.csv").open("w", encoding="gbk", newline="") as table:
        csv.writer(table).writerows([("path", "speaker", "text"), *rows])
    assert run("class.csv", "--by-speaker", "--out", "sounds.csv")[0] == 1
    with (tmp_path / "sounds.csv").open(encoding="utf-8-sig") as table:
        first, second = csv.DictReader(table)
    assert (first["speaker"], first["clips"], first["status"]) == ("'=甲", "2", "ok")
    assert "1 of the clips failed" in first["message"]
    assert (first["zh-z.kept"], first["zh-z.verdict"]) == ("", "few_tokens")
    assert second["reason"] == "no_text"
    assert run("class.csv", "--out", "class.csv")[0] == 2


def test_the_terminal_and_json(run, tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, "utf-16")
    status, shown, _ = run(SOUTHERN, "--text", "text.txt", "--lang", "zh")
    assert status == 0
    assert "十 shí→sí" in shown
    assert "不是缺点" in shown
    (expected,) = kouyin.sounds_all(SOUTHERN, text=TEXT)
    assert json.loads(run(SOUTHERN, "--text", TEXT, "--json")[1]) == json.loads(expected.to_json())


def test_the_passage_and_wrong_calls(run):
    status, shown, _ = run("--passage")
    assert (status, shown.split()[0]) == (0, "xīng")
    assert [run(*words)[0] for words in ([], [STANDARD, "--text", ""])] == [2, 2]
    assert "没有普通话" in run(STANDARD, "--text", "Hello", "--lang", "zh")[2]
    assert "no --text was given" in run(STANDARD)[1]


def test_the_saved_passage_is_a_text(run):
    assert run("--passage", "--out", "短文.txt")[0] == 0
    assert parse(text_or_file("短文.txt")) == parse(passage())
    Path("短文.txt").write_text("我的短文", "utf-8")
    assert run("--passage", "--out", "短文.txt")[0] == 2


def test_a_table_in_chinese(run):
    assert run(STANDARD, "--text", TEXT, "--lang", "zh", "--out", "class.csv")[0] == 0
    assert "音节太少" in Path("class.csv").read_text("utf-8-sig")


def test_real_readers(shared):
    clips = kouyin.read_corpora([shared / "speech/mandarin-aishell3"])
    clips = [clip for clip in clips if clip.text][::40]
    assert {each.status for each in kouyin.sounds_all(clips)} == {"ok"}
    assert {each.reason for each in kouyin.sounds_all(clips, text=TEXT)} == {"text_mismatch"}
