from dataclasses import replace

import pytest
import voices

import kouyin
from kouyin.audit import Finding
from kouyin.corpus import read_corpora
from kouyin.metrics.intervals import Estimate
from kouyin.report import write_report

NAMES = {"north": "<u>北", "south": '=1+1 "南"'}


@pytest.fixture(scope="module")
def evaluation(corpus):
    clips = [
        replace(clip, label=NAMES[clip.label], gender=voices.gender(int(clip.speaker[-3:])))
        for clip in read_corpora([corpus])
    ]
    found = kouyin.evaluate(clips, method=["pitch-gmm", "mfcc-gmm"], gaussians=4, folds=2)
    return replace(found, findings=[])


def written(evaluation, folder):
    write_report(evaluation, path := folder / "报告.html")
    return path


def test_the_page_holds_every_part_and_labels_stay_text(evaluation, visit, tmp_path):
    page = visit(written(evaluation, tmp_path))
    parts = page.eval_on_selector_all("section", "all => all.map(s => s.id).join(' ')")
    assert parts == "verdict methods confusion curves groups map shapes audit mistakes"
    assert "tells these accents apart" in page.inner_text("h1")
    assert all(name in page.inner_text("#confusion") for name in NAMES.values())
    assert page.locator("u").count() == 0
    assert page.locator("#map circle").count() == 12
    assert page.locator("#curves figure").count() == 3
    assert "female" in page.inner_text("#groups")


@pytest.mark.parametrize(
    ("kind", "severity", "tone", "headline"),
    [
        ("level", "confound", "wary", "may not be about accent"),
        ("level", "suspect", "wary", "may not be about accent"),
        ("sample size", "unchecked", "wary", "could not check"),
        ("text", "unchecked", "good", "tells these accents apart"),
    ],
)
def test_a_finding_comes_before_any_accuracy(evaluation, tmp_path, kind, severity, tone, headline):
    doubted = replace(evaluation, findings=[Finding(kind, "<u>北 is louder.", severity)])
    page = written(doubted, tmp_path).read_text("utf-8")
    lead = page.partition(f'<section id="verdict" class="{tone}">')[2].partition("%")[0]
    assert headline in lead
    assert "&lt;u&gt;北 is louder." in lead
    assert ("found no confound" in page) == (tone == "good")


@pytest.mark.parametrize(("count", "tone"), [(1, "good"), (30, "wary")])
def test_skipped_clips_come_before_any_accuracy(evaluation, tmp_path, count, tone):
    page = written(replace(evaluation, skipped=["gone.wav"] * count), tmp_path).read_text("utf-8")
    lead = page.partition(f'<section id="verdict" class="{tone}">')[2].partition("%")[0]
    assert f"leave out {count} of {count + evaluation.clips} clips" in lead


def test_chance_is_called_chance(evaluation, tmp_path):
    score = evaluation.scores[0]
    weak = replace(score, accuracy=replace(score.accuracy, per_clip=Estimate(0.6, 0.45, 0.75)))
    alone = replace(evaluation, scores=[weak], methods=evaluation.methods[:1], comparisons=[])
    assert "not clearly better than chance" in written(alone, tmp_path).read_text("utf-8")


def test_a_sweep_of_sixteen(evaluation, visit, tmp_path):
    scores = [replace(evaluation.scores[0], name=f"pitch-gmm gaussians={n}") for n in range(16)]
    swept = replace(evaluation, scores=scores, methods=evaluation.methods[:1] * 16)
    assert visit(written(swept, tmp_path)).locator("#methods .fill").count() == 16


def test_twenty_labels_with_parts_missing_and_the_audio_gone(make_corpus, visit, tmp_path):
    accents = {f"第{n}个很长很长的地区名字": voices.STANDARD for n in range(20)}
    folder = make_corpus(accents, speakers=3, clips=1, seconds=2)
    found = kouyin.evaluate(folder, method="mfcc-gmm", gaussians=1, folds=3, durations=False)
    for path in folder.rglob("*.wav"):
        path.unlink()
    page = visit(written(found, tmp_path))
    assert page.locator(".matrix td").count() == 400
    assert page.locator("#shapes").count() == 0
