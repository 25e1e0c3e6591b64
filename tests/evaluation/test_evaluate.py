import json
from dataclasses import replace

import numpy as np
import pytest
import voices

import kouyin
from kouyin.corpus import read_corpus
from kouyin.errors import CorpusError, UsageError
from kouyin.methods.hou import MfccGmm

QUICK = {"method": "mfcc-gmm", "gaussians": 4, "durations": False}


@pytest.mark.parametrize(
    "split", [{"folds": 2}, {"folds": 5}, {"folds": 7}, {"hold_out": "other"}], ids=str
)
def test_no_fit_ever_scores_a_speaker_that_it_heard(corpus, held_out, split, monkeypatch):
    clips = list(read_corpus(corpus))
    # Known speakers turn up again: unlabelled, without an id, and in the other corpus.
    clips[0], clips[3] = replace(clips[0], label=None), replace(clips[3], speaker=None)
    clips[6] = replace(clips[6], corpus="other")
    clips += [replace(clip, corpus="other") for clip in read_corpus(held_out)]
    owners, scored = {}, []

    def fit(self, examples, seed, fit=MfccGmm.fit):
        voices_ = [features.source.clip.path.split("/")[-2] for features in examples.features]
        return fit(self, examples, seed) | {"heard": np.array(voices_)}

    def score(self, parameters, features, score=MfccGmm.score):
        if (voice := owners.get(features["mfcc"].tobytes())) is not None:
            scored.append(voice in parameters["heard"])
        return score(self, parameters, features)

    for source in kouyin.evaluate(clips, **QUICK).dataset.cached:
        owners[source.features(MfccGmm(), 0)["mfcc"].tobytes()] = source.clip.path.split("/")[-2]
    monkeypatch.setattr(MfccGmm, "fit", fit)
    monkeypatch.setattr(MfccGmm, "score", score)
    kouyin.evaluate(clips, **QUICK, **split)
    assert len(scored) > 40
    assert not any(scored)


def test_methods_are_compared_on_the_same_folds(make_corpus):
    folder = make_corpus({"north": voices.STANDARD, "south": voices.OTHER_VOWELS}, speakers=8)
    clips = [replace(c, gender=voices.gender(int(c.speaker[1:]))) for c in read_corpus(folder)]
    evaluation = kouyin.evaluate(clips, method=["mfcc-gmm", "pitch-gmm"], gaussians=4)
    mfcc, pitch = evaluation.scores
    (gain,) = evaluation.comparisons
    assert (gain.name, gain.baseline) == ("mfcc-gmm", "pitch-gmm")
    assert gain.per_clip.value == pytest.approx(
        mfcc.accuracy.per_clip.value - pitch.accuracy.per_clip.value
    )
    assert gain.per_clip.low > 0
    assert mfcc.accuracy.beats_chance
    assert list(mfcc.by_seconds) == [1, 2, 3, 5]
    assert {gender: a.speakers for gender, a in mfcc.by_gender.items()} == {"female": 8, "male": 8}
    assert pitch.speakers[0].wrong_clips >= pitch.speakers[-1].wrong_clips
    assert json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["clips"] == 48


def test_a_sweep_tries_every_combination(corpus):
    sweep = {"codewords": [8, 16], "kernel": ["linear", "polynomial"]}
    scores = kouyin.evaluate(
        corpus, method="bag-of-phonemes", sweep=sweep, folds=2, durations=False
    ).scores
    assert [(s.settings["codewords"], s.settings["kernel"]) for s in scores] == [
        (8, "linear"),
        (8, "polynomial"),
        (16, "linear"),
        (16, "polynomial"),
    ]


def test_a_hierarchy_is_scored_at_both_levels(make_corpus, held_out):
    accents = {"north": voices.STANDARD, "a": voices.OTHER_BOTH, "b": voices.OTHER_VOWELS}
    folder, layout = (
        make_corpus(accents, speakers=4),
        kouyin.Layout(merge={"a": "south/a", "b": "south/b"}),
    )
    (score,) = kouyin.evaluate(folder, layout=layout, **QUICK).scores
    assert (score.accuracy.labels, score.broad_accuracy.labels) == (
        ["north", "south/a", "south/b"],
        ["north", "south"],
    )
    model = kouyin.train(folder, layout=layout, method="mfcc-gmm", gaussians=4)
    coarse = kouyin.evaluate(held_out, model=model, durations=False)
    assert coarse.labels == ["north", "south"]
    assert coarse.scores[0].accuracy.per_clip.value > 0.8


def test_a_model_is_never_scored_on_what_it_heard(model, corpus, make_corpus):
    with pytest.raises(CorpusError, match="12 of these 12 speakers"):
        kouyin.evaluate(corpus, model=model)
    with pytest.raises(CorpusError, match="very recordings"):
        kouyin.evaluate(corpus, model=model, different_speakers=True)
    reused = [
        replace(c, speaker=f"s0{c.speaker[2:]}")
        for c in read_corpus(make_corpus(first=500, clips=1))
    ]
    with pytest.raises(CorpusError, match="different_speakers="):
        kouyin.evaluate(reused, model=model)
    assert (
        kouyin.evaluate(reused, model=model, different_speakers=True, durations=False).speakers
        == 12
    )


def test_wrong_calls_are_refused(model, held_out):
    with pytest.raises(CorpusError, match="does not know west"):
        kouyin.evaluate(held_out, model=model, layout=kouyin.Layout(merge={"north": "west"}))
    for call in (
        {"model": model, "method": "neural"},
        {"folds": 1},
        {"colour": 1},
        {**QUICK, "hold_out": "x"},
    ):
        with pytest.raises(UsageError):
            kouyin.evaluate(held_out, **call)


def test_one_person_under_two_ids_is_one_speaker(corpus):
    clips = list(read_corpus(corpus))
    clips[0] = replace(clips[0], speaker=clips[0].speaker.upper())
    clips[3:5] = [replace(clip, speaker="alias") for clip in clips[3:5]]
    clips.append(replace(clips[5], speaker="alias"))  # the same recording under both ids
    assert kouyin.evaluate(clips, **QUICK).speakers == 12


def test_clips_that_count_in_part_or_not_at_all_are_reported(corpus):
    clips = list(read_corpus(corpus))
    clips[0] = replace(clips[0], speaker=None)
    clips[24:] = [replace(c, label=f"south/{'ab'[n // 6]}") for n, c in enumerate(clips[24:])]
    evaluation = kouyin.evaluate(clips, **QUICK)
    assert evaluation.scores[0].broad_accuracy.speakers == 12
    assert "no speaker: 1" in evaluation.protocol
    assert "broad labels: 6" in evaluation.protocol


def test_a_held_out_corpus_may_have_finer_labels(corpus, held_out):
    finer = [replace(c, label=c.label.replace("south", "south/a")) for c in read_corpus(held_out)]
    assert kouyin.evaluate([corpus, *finer], hold_out="held-out", **QUICK).labels == [
        "north",
        "south",
    ]


def test_ids_that_two_corpora_share_are_one_person_unless_vouched_for(corpus, make_corpus, caplog):
    other = read_corpus(make_corpus(first=500, clips=1, name="other"))
    both = [corpus, *(replace(clip, speaker=f"s0{clip.speaker[2:]}") for clip in other)]
    merged = kouyin.evaluate(both, **QUICK)
    assert merged.speakers == 12
    assert "taken for one person each: 12" in merged.protocol
    assert "different_speakers=" in caplog.text
    assert kouyin.evaluate(both, different_speakers=True, **QUICK).speakers == 24


def test_it_prints_briefly_with_the_audit_first(corpus):
    found = kouyin.evaluate(corpus, **QUICK)
    assert repr(found).startswith("Audit: ")
    assert len(repr(found)) < 600
    assert "per speaker" in found._repr_html_()
