"""The shipped model: on the synthetic samples, and on real speech where there is some."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from media import RATE, encode, melody

import kouyin
from kouyin.audio.recording import Recording
from kouyin.batch import identify_all
from kouyin.corpus import read_corpus
from kouyin.model.model import BUILT_IN

SAMPLES = Path(__file__).parents[2] / "samples"
SOUTHERN, STANDARD = (SAMPLES / f"synthetic-{name}.m4a" for name in ("southern", "standard"))
STATUSES = {"no-speech": "no_speech", "too-short": "too_short", "error": "error"}


@pytest.fixture(scope="module")
def built_in():
    return kouyin.load()


def test_it_is_small_and_has_the_four_regions(built_in):
    assert BUILT_IN["built-in"].stat().st_size < 5e6
    assert built_in.labels == ["north", "south/lower-yangtze", "south/southeast", "south/southwest"]


def test_southern_sound_changes_move_it_south(built_in):
    southern, standard = built_in.identify(SOUTHERN), built_in.identify(STANDARD)
    assert southern.accent.startswith("south")
    assert standard.status != "unfamiliar"
    assert southern.probabilities["north"] < standard.probabilities["north"] - 0.2


def test_a_call_after_hold_music_keeps_its_answer(built_in):
    samples = np.concatenate([melody(20), *Recording(SOUTHERN).samples()])
    assert built_in.identify(encode(samples, "wav", "pcm_alaw", 8000)).accent.startswith("south")
    assert built_in.identify(melody(20), sample_rate=RATE).status in (
        "no_speech",
        "too_short",
        "unfamiliar",
    )


@pytest.mark.parametrize("workers", [1, 3])
def test_a_clip_gets_the_same_answer_alone_and_among_others(built_in, workers):
    paths = [STANDARD, SOUTHERN, STANDARD]
    together = identify_all(paths, model=built_in, workers=workers)
    assert [r.probabilities for r in together] == [
        built_in.identify(p).probabilities for p in paths
    ]


def test_another_language_is_unfamiliar(built_in, shared):
    clips = list(read_corpus(shared / "speech/vietnamese"))[::90]
    assert (
        sum(built_in.identify(clip.path).status == "unfamiliar" for clip in clips) >= len(clips) - 1
    )


@pytest.mark.parametrize("source", ["mandarin-unlabelled", "mandarin-aishell3"])
def test_every_way_of_saving_a_clip_gives_its_expected_outcome(
    built_in, model, shared, source, tmp_path
):
    if not (shutil.which("ffmpeg") and shutil.which("sox")):
        pytest.skip("needs ffmpeg and sox")
    clip = max(
        list(read_corpus(shared / "speech" / source))[:5], key=lambda c: Path(c.path).stat().st_size
    )
    subprocess.run(
        [sys.executable, shared / "tools/audio-variants", clip.path, tmp_path], check=True
    )
    reference = built_in.identify(tmp_path / "reference.wav").probabilities
    first, second = list(reference)[:2]
    with (tmp_path / "expected.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 77
    for row in rows:
        path, expected = tmp_path / row["file"], row["expect"]
        options = {"sample_rate": RATE, "encoding": "s16le"} if expected.endswith("options") else {}
        result, classic = (
            built_in.identify(path, **options),
            model.identify(path.read_bytes(), **options),
        )
        assert classic.speech_seconds == result.speech_seconds, row
        if expected in STATUSES:
            assert result.status == classic.status == STATUSES[expected], row
        elif expected == "similar":
            top = next(iter(result.probabilities))
            assert result.status != "ok" or top == first or first.startswith(result.accent), row
        else:
            assert result.probabilities == pytest.approx(reference, abs=0.1), row
            assert (
                next(iter(result.probabilities)) == first
                or reference[first] - reference[second] < 0.1
            ), row
