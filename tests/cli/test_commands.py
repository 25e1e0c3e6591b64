import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import voices
from media import speech

from kouyin import Result
from kouyin.cli import main
from kouyin.cli.display import show_result

QUICK = ["--method", "mfcc-gmm", "--set", "gaussians=4"]


@pytest.fixture
def kouyin(capfd, monkeypatch, tmp_path):
    """Runs the command; gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kouyin", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    return run


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "kouyin", *map(str, words)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "av", "onnxruntime", "sklearn", "fastapi"}


def test_identify_imports_only_what_it_needs(held_out):
    subprocess.run([sys.executable, "-m", "kouyin", "download"], check=True, capture_output=True)
    imported = imported_by("identify", next(held_out.rglob("*.wav")))
    assert "onnxruntime" in imported
    unwanted = {
        "torch",
        "sklearn",
        "scipy",
        "onnx",
        "huggingface_hub",
        "jinja2",
        "matplotlib",
    }
    assert not imported & unwanted


def test_train_inspect_evaluate_identify(kouyin, corpus, held_out):
    status, out, _ = kouyin("train", corpus, "--out", "new/model.kouyin", *QUICK)
    assert status == 0
    assert "unseen speakers" in out.splitlines()[-3]
    assert out.index("Audit") < out.index("accuracy")
    assert "gaussians=4" in kouyin("inspect", "new/model.kouyin")[1]
    assert json.loads(kouyin("inspect", "new/model.kouyin", "--json")[1])["labels"] == [
        "north",
        "south",
    ]
    scores = json.loads(kouyin("evaluate", held_out, "--model", "new/model.kouyin", "--json")[1])[
        "scores"
    ]
    assert scores[0]["accuracy"]["per_clip"]["value"] > 0.8
    clip = next((held_out / "south").rglob("*.wav"))
    assert "sounds like south" in kouyin("identify", clip, "--model", "new/model.kouyin")[1]


def test_evaluate_prints_the_papers_tables(kouyin, corpus):
    out = kouyin("evaluate", corpus, *QUICK, "--method", "pitch-gmm", "--folds", 2)[1]
    for title in (
        "Recall",
        "Relative error reduction",
        "pitch-gmm over mfcc-gmm",
        "Cavg",
        "by seconds",
    ):
        assert title in out
    out = kouyin(
        "evaluate", corpus, *QUICK[:2], "--sweep", "gaussians=2,4", "--folds", 2, "--no-durations"
    )[1]
    assert ["gaussians", "2", "4"] in [line.split() for line in out.splitlines()]


def test_a_bad_file_fails_alone(kouyin, model_file, tmp_path):
    voices.write_wav(tmp_path / "good.wav", speech())
    status, out, _ = kouyin("identify", "absent.wav", "./good.wav", "--model", model_file, "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert [(row["path"], row["status"]) for row in rows] == [
        ("absent.wav", "error"),
        ("./good.wav", "ok"),
    ]


def test_names_and_labels_stay_text(kouyin, corpus, tmp_path):
    status, out, _ = kouyin("train", corpus, "--out", "m", *QUICK, "--merge", "north=[red]北")
    assert (status, "[red]北" in out) == (0, True)
    voices.write_wav(tmp_path / (name := "[bold]\x1b[2J\x9b重庆.wav"), speech())
    for form in ([], ["--json"]):
        out = kouyin("identify", name, "--model", "m", *form)[1]
        assert "[bold]" in out
        assert out.isascii() if form else "重庆" in out
        assert not {"\x1b", "\x9b"} & set(out)
    assert json.loads(out)["path"] == name


def test_wrong_calls_exit_with_2_and_lose_nothing(kouyin, corpus, model_file, tmp_path):
    (tmp_path / "notes.csv").write_text("mine")
    for words in (
        ["train", corpus, "--out", "notes.csv", *QUICK],
        ["train", corpus, "--out", "m", "--method", "magic"],
        ["train", corpus, "--out", "m", "--set", "units"],
        ["evaluate", corpus, "--report", "notes.csv"],
        ["identify", "x.wav", "--model", model_file, "--prior", "west=0.5"],
        ["identify", "x.wav", "--model", model_file, "--channel", "middle"],
    ):
        status, out, error = kouyin(*words)
        assert (status, out) == (2, "")
        assert error.startswith("kouyin: ")
    assert (tmp_path / "notes.csv").read_text() == "mine"


def test_it_tells_its_version(kouyin):
    status, out, _ = kouyin("--version")
    assert (status, out.split()) == (0, ["kouyin", version("kouyin")])


def test_bars_show_each_labels_total_above_its_parts(capsys):
    shares = {"north": 0.35, "south/east": 0.3, "south/west": 0.2, "south/far": 0.15}
    show_result(Result(path="a", status="uncertain", probabilities=shares))
    bars = [line.rstrip("█ ") for line in capsys.readouterr().out.splitlines()[1:]]
    assert bars == [
        "  south   65%",
        "    east  30%",
        "    west  20%",
        "    far   15%",
        "  north   35%",
    ]
