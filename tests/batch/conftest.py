import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def clips(held_out):
    return sorted(map(str, held_out.rglob("*.wav")))


@pytest.fixture
def folder(clips, tmp_path, monkeypatch):
    """`audio/0.wav` to `audio/5.wav`, in the working directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audio").mkdir()
    for number, clip in enumerate(clips[:6]):
        shutil.copy(clip, f"audio/{number}.wav")
    return tmp_path / "audio"


@pytest.fixture
def start(model_file):
    """Starts `kouyin identify` in a process of its own."""
    started = []

    def run(*arguments, **options):
        command = [sys.executable, "-m", "kouyin", "identify", "--model", model_file, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes, **options))
        return started[-1]

    yield run
    for process in started:
        with process:
            process.kill()
