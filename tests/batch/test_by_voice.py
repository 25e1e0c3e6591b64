import csv
import json
from pathlib import Path

import numpy as np
import pytest
import voices
from media import silence

from kouyin import Listening, identify_all, identify_to_file
from kouyin.corpus import Clip
from kouyin.errors import UsageError
from kouyin.methods.classic.features import MfccFrames
from kouyin.training.extraction import FeatureSpec, extract
from kouyin.workers import local_workers, quiet

INPUTS = ["a call.wav", "silent.wav", "agent.wav"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = [voices.utterance(voices.STANDARD, 200, seed, 6) for seed in range(2)]
    call = np.r_[agent[0], silence(1), voices.utterance(voices.OTHER_BOTH, 201, 0, 6)]
    for name, samples in zip(INPUTS, [call, silence(1), agent[1]], strict=True):
        voices.write_wav(name, samples)


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.rttm"])
def test_a_run_that_was_cut_resumes_to_the_same_file(model, out):
    assert identify_to_file(INPUTS, out, model, by_voice=True).written == 4
    whole = Path(out).read_bytes()
    Path(out).write_bytes(whole[:-5])
    summary = identify_to_file(INPUTS, out, model, by_voice=True)
    assert (summary.resumed, summary.written, Path(out).read_bytes()) == (3, 1, whole)
    for changed in ({"voices": 2}, {"ignore_voice": "agent.wav"}):
        with pytest.raises(UsageError, match=next(iter(changed))):
            identify_to_file(INPUTS, out, model, by_voice=True, **changed)


def test_a_table_holds_spans_as_json(model):
    identify_to_file(INPUTS[0], "out.csv", model, by_voice=True)
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["voice"], row["accent"]) for row in rows] == [("1", "north"), ("2", "south")]
    np.testing.assert_allclose(json.loads(rows[1]["spans"]), [[7, 13]], atol=0.2)


def test_its_own_turns_go_back_to_their_recordings(model):
    identify_to_file(INPUTS, "out.rttm", model, by_voice=True)
    assert Path("out.rttm").read_text().startswith("SPEAKER a_call 1 0.0")
    found = [(r.accent, r.spans) for r in identify_all(INPUTS, model, by_voice=True)]
    given = list(identify_all(INPUTS, model, by_voice=True, turns="out.rttm"))
    assert [(r.accent, r.spans) for r in given] == found
    assert [r.speaker or r.reason for r in given] == ["voice1", "voice2", "no_turns", "voice1"]


@pytest.mark.parametrize(
    "options", [{}, {"voices": 2}, {"by_voice": True, "by_speaker": True}, {"voices": 0}]
)
def test_options_that_do_not_fit_are_refused(model, options):
    with pytest.raises(UsageError, match="voice"):
        identify_to_file(INPUTS, "out.rttm", model, **options)


@pytest.mark.parametrize("option", [("--ignore-voice", "agent.wav"), ("--start", "6.5")])
def test_the_command_leaves_out_the_agent(start, option):
    out, _ = start(INPUTS[0], "--by-voice", *option).communicate()
    assert "voice 1: sounds like south" in out
    assert "voice 2" not in out


def test_training_leaves_out_a_clip_of_two_voices():
    wanted = [(Clip(path), Listening()) for path in ("a call.wav", "agent.wav")]
    with local_workers() as workers:
        call, agent = extract(wanted, [FeatureSpec(MfccFrames())], workers, quiet)
    assert (call.problem.code, agent.problem) == ("clip_of_several_voices", None)
