import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import parselmouth
import pytest
import voices
from praatio.textgrid import openTextgrid

from kouyin.analysis.explanation import explain
from kouyin.errors import UsageError
from kouyin.report import write_explanation

LABELS = ["<!--<script>北", '<u>南 "x"']  # sorted, as a model's are
SPEECH = np.concatenate(
    [
        voices.utterance(voices.STANDARD, 200, 1, 14),
        np.zeros(2 * voices.RATE, np.float32),
        voices.utterance(voices.OTHER_BOTH, 201, 2, 14),
    ]
)
DRAWN = """() => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [grey, red] = [0, 0];
  for (let i = 0; i < data.length; i += 4) {
    grey += data[i + 3] == 255 && data[i] == data[i + 2] && data[i] < 150;
    red += data[i] > 200 && data[i + 2] < 60;
  }
  return grey > 1000 && red > 200; // a spectrogram, and cubics on it
}"""


def altered(model, **decision):
    return replace(model, decision=replace(model.decision, **decision))


@pytest.fixture(scope="module")
def explanation(model):
    odd = altered(model, labels=LABELS, min_familiarity=-np.inf)
    found = explain(SPEECH, model=odd, sample_rate=voices.RATE, start=2)
    return replace(found, result=replace(found.result, path="通话<u>\udcff.wav"))


def test_the_page_plays_seeks_and_draws(explanation, visit, tmp_path):
    write_explanation(explanation, path := tmp_path / "页.html")
    page = visit(path)
    page.wait_for_function("Math.abs(document.querySelector('audio').duration - 28) < 0.2")
    assert "通话<u>" in page.title()
    assert all(label in page.inner_text("#verdict") for label in LABELS)
    assert page.locator("u").count() == 0
    assert "only measured" in page.inner_text("main")

    def position():
        return page.eval_on_selector("audio", "audio => audio.currentTime")

    width = page.locator("#timeline").bounding_box()["width"]
    page.click("#timeline", position={"x": width * 0.75, "y": 20})
    assert position() == pytest.approx(21, abs=0.2)
    page.wait_for_function(DRAWN)
    page.click("canvas")
    assert position() == pytest.approx(23, abs=0.2)
    page.locator("#segments button").nth(1).click()
    assert position() == pytest.approx(explanation.passages[1].start - 2, abs=0.01)


@pytest.mark.parametrize(
    ("samples", "decision", "headline"),
    [
        (SPEECH[:48_000], {"min_familiarity": -np.inf, "threshold": 0.5}, "Sounds like: Northern"),
        (SPEECH[:48_000], {"min_familiarity": -np.inf, "threshold": 2}, "Uncertain"),
        (SPEECH[:48_000], {"min_familiarity": np.inf}, "Unfamiliar"),
        (np.zeros(48_000), {}, "No speech"),
        (SPEECH[:5000], {}, "Too short"),
        (SPEECH[:10], {}, "Too short"),
    ],
)
def test_every_status_has_a_page_and_a_grid(model, visit, tmp_path, samples, decision, headline):
    found = explain(samples, model=altered(model, **decision), sample_rate=voices.RATE)
    write_explanation(found, tmp_path / "a.TextGrid")
    parselmouth.read(str(tmp_path / "a.TextGrid"))
    write_explanation(found, tmp_path / "a.html")
    assert headline in visit(tmp_path / "a.html").inner_text("h1")


def test_praat_reads_the_tiers(explanation, tmp_path):
    write_explanation(explanation, path := tmp_path / "a.TextGrid")
    grid = openTextgrid(str(path), includeEmptyIntervals=False)
    assert grid.tierNames[-2:] == ("contours (measured only)", "pitch (measured only)")
    spans = [span for passage in explanation.passages for span in passage.spans]
    np.testing.assert_allclose([entry[:2] for entry in grid.getTier("speech").entries], spans)
    verdict = parselmouth.praat.call(parselmouth.read(str(path)), "Get label of interval", 1, 2)
    assert all(label in verdict for label in LABELS)


def test_another_suffix_is_refused(explanation, tmp_path):
    with pytest.raises(UsageError, match="TextGrid"):
        write_explanation(explanation, tmp_path / "a.wav")


def test_the_commands_fail_clearly_on_an_unreadable_file(model_file, tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "kouyin", *words, "--model", os.fspath(model_file)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    (tmp_path / "坏.wav").write_text("not audio")
    voices.write_wav(tmp_path / "a.wav", SPEECH[:32_000])
    for done in (
        run("explain", "坏.wav", "--out", "bad.html"),
        run("export", "坏.wav", "a.wav", "--out", "out", "--what", "mfcc"),
    ):
        assert done.returncode == 1
        assert "坏.wav" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "bad.html").exists()
    assert "1 of 2 clips" in done.stdout
