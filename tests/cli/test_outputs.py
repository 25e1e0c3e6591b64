import pytest
import voices
from media import speech
from typer.testing import CliRunner

from kouyin.cli import app
from kouyin.errors import UsageError

QUICK = ["--method", "mfcc-gmm", "--set", "gaussians=2"]


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.parametrize("name", ["a.TextGrid", "a.html", "report.html", "a.kouyin"])
def test_an_edited_output_needs_force(name, held_out, model_file, tmp_path):
    voices.write_wav(clip := tmp_path / "a.wav", speech())
    words = {
        "report.html": ["evaluate", held_out, "--model", model_file, "--no-durations", "--report"],
        "a.kouyin": ["train", held_out, *QUICK, "--out"],
    }.get(name, ["explain", clip, "--model", model_file, "--out"])
    for _ in range(2):
        run(*words, out := tmp_path / name)
    out.write_bytes(edited := out.read_bytes().replace(b"orth", b"ORT!"))
    with pytest.raises(UsageError, match="will not be overwritten"):
        run(*words, out)
    assert out.read_bytes() == edited
    run(*words, out, "--force")
    assert b"ORT!" not in out.read_bytes()
    assert set(tmp_path.iterdir()) == {clip, out}


def test_the_cache_is_shown_and_cleared(held_out, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    run("train", held_out, *QUICK, "--out", tmp_path / "model")
    assert str(tmp_path) in run("cache")
    assert "Features: 0.0 MB" not in run("cache")
    assert "Features: 0.0 MB" in run("cache", "--clear")
    assert not list((tmp_path / "features").iterdir())
