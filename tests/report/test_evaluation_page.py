import re
import zlib
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
import voices

import kouyin
from kouyin.audit import Finding
from kouyin.corpus import read_corpora
from kouyin.errors import UsageError
from kouyin.evaluation.results import Tried
from kouyin.metrics.intervals import Estimate
from kouyin.report import write_figures, write_report
from kouyin.report.colours import label_colours
from kouyin.training.dataset import Skipped
from kouyin.words import notice

NAMES = {"north": "<u>北", "south": '=1+1 "南"'}


@pytest.fixture(scope="module")
def evaluation(corpus):
    clips = [
        replace(clip, label=NAMES[clip.label], gender=voices.gender(int(clip.speaker[-3:])))
        for clip in read_corpora([corpus])
    ]
    found = kouyin.evaluate(clips, method=["pitch-gmm", "mfcc-gmm"], gaussians=4, folds=2)
    return replace(found, findings=[])


def written(evaluation, folder, **options):
    write_report(evaluation, path := folder / "报告.html", **options)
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
    skipped = [Skipped("gone.wav", "", notice("no_such_file"))] * count
    page = written(replace(evaluation, skipped=skipped), tmp_path).read_text("utf-8")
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
    tried = [Tried(s.name, s.accuracy.per_clip, picked=not n) for n, s in enumerate(scores)]
    page = visit(written(replace(swept, sweep=tried), tmp_path))
    assert "gaussians=0 (picked)" in page.inner_text("#methods")
    assert page.locator("#methods .fill").count() == 16
    assert all("best 4 of 16" in page.inner_text(part) for part in ("#curves", "#groups"))
    page.emulate_media(media="print")
    assert page.locator(".matrix").last.is_visible()


def test_intervals_stand_apart_and_differences_are_points(evaluation, visit, tmp_path):
    scores = [replace(s, telephone=Estimate(-0.059, -0.15, 0.01)) for s in evaluation.scores]
    page = visit(written(replace(evaluation, scores=scores), tmp_path))
    assert "by −5.9 points (95% interval: −15 to +1)" in page.inner_text("#groups")
    accuracy, gain = (page.locator("#methods table").nth(n).inner_text() for n in (0, 1))
    assert re.search(r"\d\.\d%\n\(\d+% to \d+%\)", accuracy)
    assert re.search(r"\+\d+\.\d\n\([+−]\d+ to [+−]\d+\)", gain)


def test_paper_keeps_the_colours_and_only_a_screen_is_dark(evaluation, visit, tmp_path):
    page = visit(written(evaluation, tmp_path))
    ink = "getComputedStyle(document.body).color"
    on_light = page.evaluate(ink)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(ink) != on_light
    page.emulate_media(media="print")
    assert page.evaluate(ink) == on_light
    page.eval_on_selector("#methods .track", "bar => bar.style.color = '#f00'")
    page.eval_on_selector(".key .dot", "dot => dot.style.color = '#0f0'")
    streams = re.findall(rb"FlateDecode\s*/Length \d+>> stream\n(.*?)endstream", page.pdf(), re.S)
    drawing = b"".join(map(zlib.decompress, streams))
    assert b"1 0 0 rg" in drawing and b"0 1 0 rg" in drawing


def test_figures_are_files_that_stand_alone(evaluation, tmp_path):
    paths = write_figures(evaluation, tmp_path / "图")
    texts = {path.stem: list(ElementTree.parse(path).getroot().itertext()) for path in paths}
    assert {"accuracy", "reliability", "abstention", "length", "shape-falling"} < texts.keys()
    for name in ("confusion-mfcc-gmm", "confusion-pitch-gmm", "speakers"):
        assert set(NAMES.values()) < set(texts[name])
    assert {"mfcc-gmm", "pitch-gmm"} < set(texts["reliability"])
    assert f"{evaluation.scores[0].accuracy.per_clip.value:.1%}" in texts["accuracy"]
    paths[0].write_text("edited")
    with pytest.raises(UsageError, match="edited"):
        write_figures(evaluation, tmp_path / "图")


@pytest.mark.parametrize(("families", "each"), [(12, 1), (4, 3), (3, 4), (2, 6)])
def test_twelve_labels_differ_in_colour_and_resemble_their_parent(families, each):
    labels = [f"{top}/{leaf}" for top in range(families) for leaf in range(each)]
    rgb = {k: np.array([*bytes.fromhex(v[1:])]) for k, v in label_colours(labels).items()}
    assert min(np.linalg.norm(rgb[a] - rgb[b]) for a, b in combinations(labels, 2)) > 35
    for label in labels:
        tint = rgb[label] - rgb[label].mean()
        nearest = max(range(families), key=lambda top: np.corrcoef(tint, rgb[str(top)])[0, 1])
        assert label.startswith(f"{nearest}/")


def test_twenty_chinese_labels_with_the_audio_gone(make_corpus, visit, tmp_path):
    accents = {f"第{n}个很长很长的地区名字": voices.STANDARD for n in range(20)}
    folder = make_corpus(accents, speakers=3, clips=1, seconds=2, name="语料")
    found = kouyin.evaluate(folder, method="mfcc-gmm", gaussians=1, folds=3, durations=False)
    for path in folder.rglob("*.wav"):
        path.unlink()
    page = visit(written(found, tmp_path, lang="zh"))
    assert page.locator(".matrix td").count() == 400
    assert page.locator("#shapes").count() == 0
    assert "只列出前 15 项" in page.inner_text("#mistakes")
    latin = set(re.findall(r"[A-Za-z]{2,}", page.inner_text("main")))
    assert latin <= {"mfcc", "gmm", "Cavg", "json"}
    head = page.locator(".matrix thead span").first
    assert head.evaluate("head => getComputedStyle(head).textOrientation") == "mixed"

    page.set_viewport_size({"width": 360, "height": 740})
    label = page.locator(".matrix tbody th").first
    before = label.bounding_box()["x"]
    assert page.eval_on_selector(
        "#confusion .scroll", "box => (box.scrollLeft = 999, box.scrollLeft)"
    )
    assert label.bounding_box()["x"] == pytest.approx(before, abs=1)
