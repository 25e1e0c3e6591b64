import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import parselmouth
import pytest
import voices
from praatio.textgrid import openTextgrid

import kouyin
from kouyin.analysis.explanation import explain
from kouyin.errors import UsageError
from kouyin.report import write_explanation
from kouyin.report.media import mp3
from kouyin.result import Result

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
    assert page.inner_text("#clock").endswith(" / 0:30.0")
    assert page.inner_text("#clock").startswith(f"0:{position() + 2:.1f}")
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
    assert grid.tierNames[4:7] == ("contours (measured only)", "pitch (measured only)", "voice 1")
    spans = [span for passage in explanation.passages for span in passage.spans]
    np.testing.assert_allclose([entry[:2] for entry in grid.getTier("speech").entries], spans)
    verdict = parselmouth.praat.call(parselmouth.read(str(path)), "Get label of interval", 1, 2)
    assert all(label in verdict for label in LABELS)


def test_a_parent_that_is_the_answer_has_a_bar(explanation, visit, tmp_path):
    odds = {
        "north": 0.3,
        "south/southwest": 0.28,
        "south/southeast": 0.22,
        "south/lower-yangtze": 0.2,
    }
    result = Result(status="ok", accent="south", confidence=0.7, probabilities=odds)
    shown = replace(explanation, result=result, voices=[result], passages=[], model=kouyin.load())
    write_explanation(shown, path := tmp_path / "a.html")
    rows = visit(path).inner_text("#verdict .bars").split("\n")
    assert rows[:4] + rows[-2:] == ["Southern", "70%", "Southwestern", "28%", "Northern", "30%"]


@pytest.mark.parametrize("max_speech", [None, 3])
def test_each_side_of_a_call_has_its_verdict_lane_and_sound(model, visit, tmp_path, max_speech):
    north, south, pause = SPEECH[:80_000], SPEECH[-128_000:], np.zeros(64_000, np.float32)
    call = np.c_[np.r_[north, 0 * south[16_000:]], np.r_[pause, south]]  # a second overlaps
    model, options = altered(model, min_familiarity=-np.inf), {"max_speech": max_speech}
    found = explain(call, model=model, sample_rate=voices.RATE, **options)
    assert found.voices == model.identify_voices(call, sample_rate=voices.RATE, **options)
    played = np.concatenate(list(found.samples()))
    np.testing.assert_allclose(played, call.sum(axis=1)[: len(played)], atol=1e-6)

    write_explanation(found, path := tmp_path / "a.html")
    page = visit(path)
    assert page.inner_text("h1") == "2 voices were heard"
    left, right = page.locator(".voice").all_inner_texts()
    assert "left channel" in left and "like: Northern" in left
    assert "right channel" in right and "like: Southern" in right
    assert page.locator("#timeline svg:has(use)").count() == 2

    write_explanation(found, path := tmp_path / "a.TextGrid")
    parselmouth.read(str(path))
    grid = openTextgrid(str(path), includeEmptyIntervals=False)
    (first, *_), (second, *_) = (grid.getTier(f"voice {n}").entries for n in (1, 2))
    assert first.label.startswith("north") and second.label.startswith("south")
    assert second.start == pytest.approx(4, abs=0.3)


def test_a_reading_in_chinese_plays_each_syllable(model, profile, visit, tmp_path):
    found = explain(SPEECH[:96_000], model=model, sample_rate=voices.RATE, start=2)
    write_explanation(
        read := replace(found, sounds=profile), path := tmp_path / "a.html", lang="zh"
    )
    page = visit(path)
    assert page.locator(".reading rt").all_inner_texts() == ["shí", "shì", "sì", "shí"]
    marked = (page.locator(f".reading .{kind}") for kind in ("leans", "other-tone", "unread"))
    assert [own.inner_text()[0] for own in marked] == ["十", "是", "十"]
    assert "大多不分" in page.locator(".contrast").first.inner_text()
    assert page.locator(".contrast").count() == 7 and page.locator(".gauge").count() == 1
    assert page.locator("#tones figure").count() == 2
    assert set(re.findall(r"[A-Za-z]{4,}", page.inner_text("main"))) == {
        "mfcc",
        "kouyin",
        "sounds",
        "passage",
    }
    page.click("text=shí → sí")
    page.wait_for_function("(a => a.played.length && a.paused)(document.querySelector('audio'))")
    heard = page.eval_on_selector("audio", "({played}) => [played.start(0), played.end(0)]")
    assert heard[0] == pytest.approx(1, abs=0.05) and 1.4 <= heard[1] < 4

    write_explanation(read, path := tmp_path / "a.TextGrid")
    grid = openTextgrid(str(path), includeEmptyIntervals=False)
    assert tuple(grid.getTier("syllables").entries[0]) == (3, 3.4, "十 shi2")
    assert [phone.label for phone in grid.getTier("phones").entries[:2]] == ["sh", "i"]
    assert [mark.label for mark in grid.getTier("marks").entries] == ["zh-z", "tone 1"]


def test_the_browser_hears_a_click_at_its_time(browser):
    samples = np.zeros(2 * voices.RATE, np.float32)
    samples[voices.RATE :][:100] = 0.8 * np.sin(np.arange(100))
    first_loud = """async (sound) => {
      const bytes = Uint8Array.from(atob(sound), (sign) => sign.charCodeAt(0));
      const heard = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(bytes.buffer);
      return heard.getChannelData(0).findIndex((sample) => Math.abs(sample) > 0.2);
    }"""
    with browser.new_page() as page:
        found = page.evaluate(first_loud, mp3(np.array_split(samples, 50), 48_000))
    assert found == pytest.approx(voices.RATE, abs=16)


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
