import csv
import json
import resource
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from kouyin import Layout, Listening
from kouyin.batch import Summary, identify_all, identify_to_file
from kouyin.errors import KouyinError, UsageError

OUT = Path("out.jsonl")


def paths():
    return [json.loads(line)["path"] for line in OUT.read_text().splitlines()]


@pytest.mark.parametrize("out", [OUT, Path("out.csv")])
def test_resumes_from_any_byte(model, folder, out):
    given = ["a", "line\nbreak 南", "a"]
    assert identify_to_file(given, out, model) == Summary(written=3, failed=3)
    whole = out.read_bytes()
    for size in [*range(0, len(whole), 7), len(whole) - 1, len(whole)]:
        out.write_bytes(whole[:size])
        assert identify_to_file(given, out, model).failed == 3
        assert out.read_bytes() == whole


def test_resumes_after_sigkill_and_a_full_disk(model, start, folder):
    given = ["missing.wav", *["audio"] * 20]

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    full = start(*given, "--out", OUT, preexec_fn=limit_size)
    assert "the same command resumes" in full.communicate()[1]
    killed = start(*given, "--out", OUT)
    while OUT.stat().st_size < 4000 and killed.poll() is None:
        time.sleep(0.005)
    killed.kill()
    killed.wait()
    before = OUT.read_bytes().count(b"\n")
    last = start(*given, "--out", OUT)
    assert f"{121 - before} new, {before} from before.\nOf them, 1 failed" in last.communicate()[1]
    assert last.returncode == 1
    missing, *audio = (r.to_json() for r in identify_all(given[:2], model))
    assert OUT.read_text().splitlines() == [missing, *audio * 20]


def test_the_corpus_may_change_between_runs(model, folder, caplog):
    identify_to_file("audio", OUT, model)
    Path("audio/3.wav").rename("audio/00.wav")
    assert identify_to_file([folder, OUT], OUT, model) == Summary(written=1, resumed=5)
    assert paths() == [*(f"audio/{n}.wav" for n in range(6)), str(folder / "00.wav")]
    assert "no longer listed: 1" in caplog.text
    with pytest.raises(UsageError, match="other inputs"):
        identify_to_file("elsewhere.wav", OUT, model)


def test_speakers_resume_unless_their_clips_changed(model, folder):
    table = Path("t.csv")
    table.write_text("path,speaker\naudio/0.wav,x\ngone.wav,x\n")
    assert identify_to_file(table, OUT, model, by_speaker=True) == Summary(1, 0, 1)
    table.write_text("path,speaker\naudio/1.wav,y\ngone.wav,x\naudio/0.wav,x\n")
    assert identify_to_file(table, OUT, model, by_speaker=True) == Summary(1, 1, 1)
    table.write_text(table.read_text() + "audio/2.wav,y\n")
    with pytest.raises(UsageError, match="speaker y have changed"):
        identify_to_file(table, OUT, model, by_speaker=True)


def test_models_and_options_are_never_mixed(model, folder):
    identify_to_file("audio/0.wav", OUT, model)
    for change in (
        {"model": replace(model, decision=replace(model.decision, threshold=0.987))},
        {"priors": {"north": 0.9}},
        {"by_speaker": True},
        {"listening": Listening(max_speech=1)},
        {"layout": Layout(pattern="{speaker}.wav")},
    ):
        with pytest.raises(UsageError, match="differed in"):
            identify_to_file("audio", OUT, **{"model": model} | change)
    assert paths() == ["audio/0.wav"]
    OUT.unlink()
    assert identify_to_file("audio", OUT, model, priors={"north": 0.9}).written == 6


@pytest.mark.parametrize("once_ours", [False, True])
@pytest.mark.parametrize("text", ["notes", '{"path": "a.wav"}\n', "long " * 500])
def test_another_file_is_left_alone(model, folder, once_ours, text):
    if once_ours:
        identify_to_file("a.wav", OUT, model)
    OUT.write_text(text)
    with pytest.raises(UsageError, match="Name another file"):
        identify_to_file("a.wav", OUT, model)
    assert OUT.read_text() == text


@pytest.mark.parametrize("out", ["out.txt", "folder.csv", "audio/0.wav/out.csv"])
def test_unfit_names_are_refused(model, folder, out):
    Path("folder.csv").mkdir()
    with pytest.raises(KouyinError, match=out):
        identify_to_file("audio", out, model)


def test_a_second_run_is_turned_away(model, folder):
    def intrude(*_):
        with pytest.raises(KouyinError, match="another run"):
            identify_to_file("audio", OUT, model)

    assert identify_to_file("audio", OUT, model, progress=intrude).written == len(paths()) == 6


def test_csv_suits_a_spreadsheet(model, folder):
    for name in ("=1+1", "南方, 一.wav"):
        shutil.copy("audio/0.wav", name)
    identify_to_file(["=1+1", "南方, 一.wav"], "out.csv", model)
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["path"] for row in rows] == ["'=1+1", "南方, 一.wav"]
    assert float(rows[0]["probabilities.north"]) == model.identify("=1+1").probabilities["north"]
