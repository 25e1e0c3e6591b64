import json
import shutil
import sys

import numpy as np
import pytest
import safetensors.numpy
import voices

from kouyin.cli import main
from kouyin.training.census import census

GOOD = ["0.wav,north,a,f,", "1.wav,north,b,m,", "2.wav,south,c,f,", "3.wav,south,d,f,"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    speech = [voices.utterance(voices.STANDARD, speaker, 0, 3) for speaker in range(6)]
    for index, samples in enumerate(speech):
        voices.write_wav(folder / f"{index}.wav", samples)
    silence = np.zeros(len(speech[0]))
    voices.write_wav(folder / "silent.wav", silence)
    voices.write_wav(folder / "call.wav", np.block([[speech[0], silence], [silence, speech[1]]]).T)
    shutil.copy(folder / "0.wav", folder / "copy.wav")
    (folder / "junk.wav").write_text("not audio")
    return folder


@pytest.fixture
def listing(recordings):
    def write(*rows):
        path = recordings / "metadata.csv"
        path.write_text("\n".join(["path,accent,speaker,gender,start", *rows]), "utf-8")
        return path

    return write


@pytest.fixture
def inspect(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kouyin", "inspect", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_counts_by_label_and_gender_without_touching_the_cache(listing, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    steps = []
    found = census(listing(*GOOD), progress=lambda *step: steps.append(step))
    north, south = found.groups
    assert (north.label, north.count.speakers) == ("north", 2)
    assert {gender: n.clips for gender, n in north.by_gender.items()} == {"female": 1, "male": 1}
    assert south.by_gender == {"female": south.count}
    assert found.total.speech_minutes == pytest.approx(0.19, abs=0.02)
    assert (found.problems, steps[-1]) == ([], ("Listening", 4, 4))
    assert not list(tmp_path.iterdir())


def test_every_bad_clip_is_listed_with_its_row_however_many(listing, inspect):
    bad = {
        "gone": "no such",
        "junk": "not audio",
        "silent": "no speech",
        "call": "different voices",
    }
    path = listing(GOOD[0], *(f"{name}.wav,north,a,f," for name in bad), "1.wav,north,a,f,soon")
    status, out, _ = inspect(path, "--json")
    unusable = [p for p in json.loads(out)["problems"] if p["kind"] == "unusable"]
    for row, (problem, words) in enumerate(zip(unusable, [*bad.values(), "soon"], strict=True), 3):
        assert words in problem["reason"]
        assert problem["origin"] == f"metadata.csv row {row}"
    assert status == 1


def test_a_corpus_with_nothing_usable(listing, inspect):
    status, out, _ = inspect(listing("gone.wav,north,a,f,"))
    assert status == 1
    assert "0 of 1 clips" in out


def test_duplicates_and_gaps_are_listed_but_do_not_fail(listing, inspect):
    path = listing(*GOOD[:3], "copy.wav,north,a,f,", "4.wav,north,,,", "5.wav,,e,,")
    problems = census(path).problems
    assert [p.kind for p in problems] == ["duplicate", "labels", "no_speaker", "no_label"]
    status, out, _ = inspect(path)
    assert status == 0
    assert "south has 1" in out
    assert all(f"metadata.csv row {row}" in out for row in (5, 6, 7))


def test_copies_that_disagree_on_the_label_are_unusable(listing):
    found = census(listing(*GOOD, "copy.wav,south,a,f,"))
    assert [p.kind for p in found.problems[:2]] == ["unusable", "unusable"]
    assert not found.usable


def test_a_model_is_described(model_file, inspect):
    status, out, _ = inspect(model_file)
    assert (status, "mfcc-gmm" in out) == (0, True)


@pytest.mark.parametrize("name", ["cut.kouyin", "cut", "other.safetensors", "other", "audio.wav"])
def test_what_is_neither_gets_a_clear_error(name, model_file, recordings, tmp_path, inspect):
    contents = {
        "cut": model_file.read_bytes()[:500],
        "other": safetensors.numpy.save({"weights": np.linspace(0, 1, 99)}),
        "audio": (recordings / "0.wav").read_bytes(),
    }
    (path := tmp_path / name).write_bytes(contents[path.stem])
    status, out, err = inspect(path)
    assert (status, out) == (1, "")
    assert "not a kouyin model" in err
