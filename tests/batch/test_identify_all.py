import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from kouyin import Listening
from kouyin.batch import identify_all
from kouyin.errors import EncoderError, UsageError
from kouyin.model import Model
from kouyin.workers import processes


def test_results_are_those_of_identify_in_order(model, model_file, clips):
    given = [clips[3], "missing.wav", clips[0], clips[3]]
    assert list(identify_all(given, model)) == [model.identify(path) for path in given]
    (result,) = identify_all(Path(clips[0]), model=model_file, listening=Listening(channel=0))
    assert result == model.identify(clips[0], channel=0)


def test_processes_give_the_results_of_threads(model, clips, monkeypatch):
    given = [*clips[:4], "missing.wav"]
    expected = list(identify_all(given, model, workers=2))
    monkeypatch.setattr(processes, "FEWEST_ITEMS", 2)
    monkeypatch.setattr(Model, "score", None)  # so that no thread can do the work
    assert list(identify_all(given, model, workers=2)) == expected


def test_bad_priors_are_refused_at_the_call(model):
    with pytest.raises(UsageError, match="no label"):
        identify_all("anything", model, priors={"west": 0.5})


def test_bad_inputs_leave_the_others_alone(model, folder):
    Path("empty").mkdir()
    Path("other.csv").write_text("a,b\n1,2\n")
    Path("t.csv").write_text("path,start,end\naudio/0.wav,2,1\n,0,1\ngone.wav,,\naudio/0.wav,,\n")
    empty, other, *bad, good = identify_all(["empty", "other.csv", "t.csv"], model)
    assert (empty.path, empty.status, empty.message) == ("empty", "error", "it holds no recordings")
    assert (other.path, other.status) == ("other.csv", "error")
    assert [row.message.split(":")[0] for row in bad] == [f"t.csv row {n}" for n in (2, 3, 4)]
    assert good.probabilities


def test_only_a_broken_encoder_ends_the_run(model, clips, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(Model, "score", fail)
    error = ZeroDivisionError("oops")
    messages = [result.message for result in identify_all(clips[:2], model)]
    assert messages == ["unexpected ZeroDivisionError: oops"] * 2
    error = EncoderError("damaged")
    with pytest.raises(EncoderError):
        list(identify_all(clips[:2], model))


def test_speakers_are_pooled_within_a_corpus(model, folder):
    Path("a.csv").write_text("path,speaker\naudio/0.wav,x\naudio/1.wav,y\naudio/2.wav,x\nno.wav,y")
    Path("b.csv").write_text("path,speaker\naudio/3.wav,x\n")
    x, y, other = identify_all(["a.csv", "b.csv"], model, by_speaker=True)
    pooled = model.identify_speaker(["audio/0.wav", "audio/2.wav"])
    assert x == replace(pooled, path="a.csv", speaker="x")
    assert y.probabilities
    assert "a.csv row 5: no.wav: no such file" in y.message
    assert (other.path, other.speaker, other.clips) == ("b.csv", "x", 1)


@pytest.mark.parametrize(
    ("names", "expected", "warning"),
    [
        (["Li", "Wang"], [("Li", 2), ("Wang", 2)], "each folder"),
        (["north", "south"], [(None, 1)] * 4, "no speaker id"),
    ],
)
def test_a_folder_is_a_speaker_unless_it_is_an_accent(
    model, clips, tmp_path, caplog, names, expected, warning
):
    for name in names:
        shutil.copytree(Path(clips[0]).parent, tmp_path / name)
    results = identify_all(tmp_path, model, by_speaker=True)
    assert [(result.speaker, result.clips) for result in results] == expected
    assert caplog.text.count(warning) == 1


def test_plain_files_are_never_pooled(model, clips, caplog):
    assert [r.path for r in identify_all(clips[:2], model, by_speaker=True)] == clips[:2]
    assert "no speaker id" in caplog.text


def test_the_cap_is_for_each_speaker_and_spares_the_rest(model, folder):
    rows = [f"audio/{n}.wav,{'xy'[n % 2]}" for n in range(4)] + ["unopened.wav,x"]
    Path("t.csv").write_text("\n".join(["path,speaker", *rows]))
    results = list(
        identify_all("t.csv", model, by_speaker=True, listening=Listening(max_speech=3.5))
    )
    assert [(r.clips, r.message) for r in results] == [(2, None)] * 2
    assert [r.speech_seconds for r in results] == pytest.approx([3.5, 3.5], abs=0.1)


def test_one_file_shows_no_progress_and_fills_no_cache(start, clips, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    process = start(clips[0], "--json", "--channel", "left")
    out, err = process.communicate()
    assert (process.returncode, err, json.loads(out)["channel"]) == (0, "", 0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["pipe", "interrupt"])
def test_stopping_is_quiet(start, clips, how):
    process = start(*clips * 50, "--json")
    process.stdout.readline()
    process.stdout.close() if how == "pipe" else process.send_signal(signal.SIGINT)
    assert process.stderr.read() == "Identifying ...\n"
    assert process.wait() == (1 if how == "pipe" else 130)
