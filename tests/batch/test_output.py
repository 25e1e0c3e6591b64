import csv
import json
import math
import os
import re
import resource
import shutil
import time
from contextlib import suppress
from dataclasses import make_dataclass, replace
from pathlib import Path
from random import Random

import pytest

import kouyin
from kouyin import Layout, Listening
from kouyin.batch import Summary, identify_all, identify_to_file
from kouyin.batch.scoring import Identifier, Outcome
from kouyin.errors import KouyinError, UsageError
from kouyin.result import FIELDS, Result

OUT = Path("out.jsonl")
both_formats = pytest.mark.parametrize("out", [OUT, Path("out.csv")])


def paths():
    return [json.loads(line)["path"] for line in OUT.read_text().splitlines()]


def journal_of(out):
    return out.with_name(f".{out.name}.journal")


def rows_of(out):
    if out.suffix == ".csv":
        with out.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    return list(map(json.loads, out.read_text().splitlines()))


@pytest.fixture
def instant(monkeypatch):
    """Every clip succeeds at once, with two rows if its name says so."""

    def outcomes(self, groups, *_):
        for group in groups:
            path = group.clips[0].path
            results = [Result(path=path, status="no_speech")] * (1 + ("two" in path))
            yield Outcome(group, results, False)

    monkeypatch.setattr(Identifier, "outcomes", outcomes)
    monkeypatch.setattr(os, "fsync", lambda _: None)


@both_formats
def test_a_power_cut_loses_only_what_was_not_on_disk(model, folder, instant, out):
    given = ["a", "line\nbreak 南", "two", "=b", "a"]
    assert identify_to_file(given, out, model) == Summary(written=6)
    rows, journal = out.read_bytes(), journal_of(out).read_bytes()
    row_ends = [found.end() for found in re.finditer(rb"\r\n|}\n", rows)][-6:]
    random = Random(0)
    cuts = [(n, len(journal)) for n in range(0, len(rows), 11)]
    cuts += [(len(rows), len(journal) - n) for n in range(70)]
    cuts += [(random.randrange(len(rows)), random.randrange(len(journal))) for _ in range(150)]
    for in_rows, in_journal in cuts:
        for file, data, size in ((out, rows, in_rows), (journal_of(out), journal, in_journal)):
            file.write_bytes(data[:size].ljust(random.choice([0, len(data)]), b"\0"))
        entries = 6 - math.ceil((len(journal) - in_journal) / 33)
        on_disk = max(0, min(sum(end <= in_rows for end in row_ends), entries))
        summary = identify_to_file(given, out, model)
        assert summary.resumed == on_disk - (on_disk == 3)  # half of "two" is none of it
        assert (out.read_bytes(), journal_of(out).read_bytes()) == (rows, journal)


@both_formats
def test_rows_after_a_hole_are_kept(model, folder, instant, out):
    identify_to_file(list("abcd"), out, model)
    out.write_bytes(re.sub(rb'(?<=[\n"])b.{9}', bytes(10), out.read_bytes()))
    assert identify_to_file(list("abcd"), out, model) == Summary(written=1, resumed=3)
    assert [row["path"] for row in rows_of(out)] == list("acdb")


def test_rows_that_the_journal_lost_are_set_aside(model, folder, instant):
    identify_to_file(["a", "b"], OUT, model)
    journal_of(OUT).write_bytes(journal_of(OUT).read_bytes()[:-33])
    assert identify_to_file(["a", "b"], OUT, model) == Summary(written=1, resumed=1)
    assert json.loads(Path("out.jsonl.unverified").read_text())["path"] == "b"


@pytest.mark.parametrize("step", range(4))
def test_a_kill_during_the_rewrite_loses_nothing(model, folder, monkeypatch, step):
    given = ["gone.wav", "audio/0.wav", "audio/1.wav"]
    identify_to_file(given, OUT, model)
    moments = []

    def photographed(call):
        def run(*arguments):
            moments.append({file: file.read_bytes() for file in Path().glob("*out.jsonl*")})
            return call(*arguments)

        return run

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", photographed(os.fsync))
        patch.setattr(Path, "replace", photographed(Path.replace))
        identify_to_file(given, OUT, model)
    assert Path(".out.jsonl.journal.new") in moments[step]
    for file, data in moments[step].items():
        file.write_bytes(data)
    assert identify_to_file(given, OUT, model) == Summary(written=1, resumed=2, failed=1)
    assert sorted(paths()) == sorted(given)
    assert not list(Path().glob(".*.new"))


@both_formats
def test_changed_and_failed_clips_are_redone(model, folder, out):
    table = Path("t.csv")
    table.write_text(
        "path,speaker,end\nlate.wav,x,\n" + "".join(f"audio/{n}.wav,x,2\n" for n in range(4))
    )
    Path("later").mkdir()
    assert identify_to_file([table, "later"], out, model) == Summary(written=6, failed=2)
    for name in ("late.wav", "later/a.wav", "audio/0.wav"):
        shutil.copy("audio/5.wav", name)
    text = table.read_text()
    table.write_text(text.replace("1.wav,x", "1.wav,y").replace("2.wav,x,2", "2.wav,x,1"))
    assert identify_to_file([table, "later"], out, model) == Summary(written=5, resumed=1)
    identify_to_file([table, "later"], fresh := Path(f"fresh{out.suffix}"), model)
    assert sorted(out.read_bytes().splitlines()) == sorted(fresh.read_bytes().splitlines())


@pytest.mark.parametrize("by_speaker", [False, True])
@pytest.mark.parametrize("lost", ["audio", "t.csv"])
def test_a_missing_disk_costs_no_rows(model, folder, by_speaker, lost):
    Path("t.csv").write_text("path,speaker\naudio/0.wav,x\naudio/1.wav,y\n")
    identify_to_file("t.csv", OUT, model, by_speaker=by_speaker)
    Path(lost).rename("away")
    with suppress(UsageError):
        identify_to_file("t.csv", OUT, model, by_speaker=by_speaker)
    Path("away").rename(lost)
    assert identify_to_file("t.csv", OUT, model, by_speaker=by_speaker) == Summary(resumed=2)


@pytest.fixture
def stored_model(tmp_path, monkeypatch):
    """Puts in place the runs that 0.1.0 wrote, with keys of relative paths so that they travel."""
    models = Path(__file__).parents[1] / "methods/stored"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kouyin.batch.plan._absolute", os.path.normpath)
    for number in range(3):
        shutil.copy(models / "generated.flac", f"{number}.flac")
    for file in (Path(__file__).parent / "stored").iterdir():
        shutil.copy(file, file.name)
    return models / "mfcc-gmm.kouyin"


@pytest.mark.parametrize("name", ["clips.jsonl", "clips.csv", "speakers.csv"])
def test_runs_of_0_1_0_resume_after_fields_are_added(stored_model, monkeypatch, name):
    def extended(base):
        added = [("added", str, "new")]
        return make_dataclass("Later", added, bases=(base,), frozen=True, kw_only=True)

    monkeypatch.setattr("kouyin.batch.formats.FIELDS", [*FIELDS, "added"])
    monkeypatch.setattr(Result, "added", "new", raising=False)
    monkeypatch.setattr("kouyin.batch.run.Layout", extended(Layout))
    out, by_speaker = Path(name), name == "speakers.csv"
    *before, _ = rows_of(out)
    shutil.copy("0.flac", "gone.flac")
    summary = identify_to_file("table.csv", out, stored_model, by_speaker=by_speaker)
    assert summary == Summary(written=1, resumed=len(before))
    *kept, redone = rows_of(out)
    assert all(old.items() <= new.items() for old, new in zip(before, kept, strict=True))
    assert redone["status"] != "error"
    if out.suffix == ".csv":
        assert [row["added"] for row in rows_of(out)] == [""] * len(kept) + ["new"]
    assert identify_to_file("table.csv", out, stored_model, by_speaker=by_speaker).written == 0


def test_a_run_keeps_the_built_in_model_that_it_began_with(tmp_path, caplog):
    first, second = sorted((Path(__file__).parents[2] / "samples").glob("*.m4a"))
    identify_to_file([first], out := tmp_path / "run.jsonl", "built-in-0.1.0")
    assert identify_to_file([first, second], out) == Summary(written=1, resumed=1)
    assert "earlier release's built-in model" in caplog.text
    earlier, today = (kouyin.load(name).identify(second) for name in ("built-in-0.1.0", None))
    assert rows_of(out)[1]["probabilities"] == pytest.approx(earlier.probabilities)
    assert identify_to_file([first, second], out, force=True) == Summary(written=2)
    assert rows_of(out)[1]["probabilities"] == pytest.approx(today.probabilities)


@pytest.mark.parametrize("name", ["clips.jsonl", "clips.csv"])
def test_rows_of_0_1_0_are_redone_when_out_of_date(stored_model, model, name):
    with pytest.raises(UsageError, match=r"another model.*`model=`.*`force=`"):
        identify_to_file("table.csv", name, model)
    os.utime("0.flac", (time.time() + 5,) * 2)
    Path("table.csv").write_text(Path("table.csv").read_text("utf-8").replace("南", "y"), "utf-8")
    assert identify_to_file("table.csv", name, stored_model) == Summary(3, 1, 1)
    assert rows_of(Path(name))[0]["path"] == "1.flac"


@both_formats
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("no_speech", "NO_SPEECH", 1),
        lambda text: "ok".join(text.rsplit("no_speech", 1)),
        lambda text: text + text.splitlines(keepends=True)[-1],
        lambda text: text + "checked by hand",
        lambda text: text + "checked by hand\r\n",
        lambda text: "".join(line for line in text.splitlines(True) if "first" not in line),
        lambda text: text.encode("utf-16-le").decode("latin-1"),
    ],
)
def test_an_edited_file_is_replaced_only_by_force(model, folder, instant, out, edit):
    given = ["first", "second", "last"]
    identify_to_file(given, out, model)
    original = out.read_bytes()
    out.write_bytes(edited := edit(original.decode()).encode())
    with pytest.raises(UsageError, match="has changed"):
        identify_to_file(given, out, model)
    assert out.read_bytes() == edited
    assert identify_to_file(given, out, model, force=True) == Summary(written=3)
    assert identify_to_file(given, out, model, force=True) == Summary(resumed=3)
    assert out.read_bytes() == original


def test_resumes_after_sigkill_and_a_full_disk(model, start, folder):
    given = [*["audio"] * 20, "missing.wav"]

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
    *audio, missing = (r.to_json() for r in identify_all(given[-2:], model))
    assert OUT.read_text().splitlines() == [*audio * 20, missing]


def test_the_corpus_may_change_between_runs(model, folder, caplog):
    identify_to_file("audio", OUT, model)
    Path("audio/3.wav").rename("audio/00.wav")
    assert identify_to_file([folder, OUT], OUT, model) == Summary(written=1, resumed=5)
    assert paths() == [*(f"audio/{n}.wav" for n in range(6)), str(folder / "00.wav")]
    assert "no longer listed: 1" in caplog.text
    with pytest.raises(UsageError, match="other inputs"):
        identify_to_file("elsewhere.wav", OUT, model)


def test_speakers_are_redone_when_their_clips_change(model, folder):
    def run(*clips):
        rows = (f"audio/{number}.wav,{speaker}" for number, speaker in clips)
        Path("t.csv").write_text("\n".join(["path,speaker", *rows]))
        written = identify_to_file("t.csv", OUT, model, by_speaker=True).written
        return written, {row["speaker"]: row["clips"] for row in rows_of(OUT)}

    assert run("0x", "1x") == (1, {"x": 2})
    assert run("2y", "1x", "0x") == (1, {"x": 2, "y": 1})
    assert run("2y", "1y", "0x") == (2, {"x": 1, "y": 2})
    assert run("2z", "1z", "0x") == (1, {"x": 1, "z": 2})
    assert len(paths()) == 2


def test_models_and_options_are_never_mixed(model, folder):
    identify_to_file("audio/0.wav", OUT, model)
    for change in (
        {"model": replace(model, decision=replace(model.decision, threshold=0.987))},
        {"priors": {"north": 0.9}},
        {"by_speaker": True},
        {"listening": Listening(max_speech=1)},
        {"layout": Layout(pattern="{speaker}.wav")},
    ):
        with pytest.raises(UsageError, match=r"differed in|another model"):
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
