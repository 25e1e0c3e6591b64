from dataclasses import replace

import numpy as np
import pytest
import voices

import kouyin
from kouyin.cli.display import show_training
from kouyin.errors import CorpusError, UsageError
from kouyin.training import adapt


@pytest.fixture(scope="module")
def base(corpus, small_settings):
    return kouyin.train(corpus, **small_settings["neural"])


@pytest.fixture(scope="module")
def few(make_corpus):
    return kouyin.read_corpora([make_corpus(speakers=3, clips=2, first=200, name="few")])


@pytest.fixture(scope="module")
def adapted(base, few, tmp_path_factory):
    kouyin.train(few, base=base).save(path := tmp_path_factory.mktemp("adapted") / "a.kouyin")
    return kouyin.load(path)


def test_it_answers_after_three_speakers_a_label(base, adapted, held_out, capsys):
    before, after = (
        kouyin.evaluate(held_out, model=m, durations=False).scores[0] for m in (base, adapted)
    )
    assert after.accuracy.per_clip.value >= before.accuracy.per_clip.value - 0.07 > 0.6
    assert after.answers.ok > 0.5
    for name, values in base.scorer.parameters.items():
        is_kept = np.array_equal(values, adapted.scorer.parameters[name])
        assert is_kept == (name not in ("coefficients", "intercepts")), name
    show_training(adapted)
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("the base alone", "from scratch", "adapted"))


def test_it_is_never_scored_on_what_it_or_its_base_heard(adapted, corpus, few):
    for heard in (corpus, few):
        with pytest.raises(CorpusError, match="was trained on"):
            kouyin.evaluate(heard, model=adapted)
        with pytest.raises(CorpusError, match="very recordings"):
            kouyin.evaluate(heard, model=adapted, different_speakers=True)


def test_new_labels(base, few, held_out):
    layout = {"north": "乙", "south": "甲"}
    model = kouyin.train([replace(clip, label=layout[clip.label]) for clip in few], base=base)
    assert list(model.training["adaptation"]["accuracy"]) == ["scratch", "adapted"]
    found = kouyin.evaluate(
        held_out, model=model, layout=kouyin.Layout(merge=layout), durations=False
    )
    assert found.scores[0].accuracy.per_clip.value > 0.75


def test_a_base_that_is_wrong_here_is_not_trusted(base, make_corpus, held_out):
    swapped = {"south": voices.STANDARD, "north": voices.OTHER_BOTH}
    model = kouyin.train(make_corpus(swapped, speakers=6, clips=2, first=300), base=base)
    layout = kouyin.Layout(merge={"north": "south", "south": "north"})
    found = kouyin.evaluate(held_out, model=model, layout=layout, durations=False)
    assert found.scores[0].accuracy.per_clip.value > 0.75


def test_speakers_whom_the_base_heard_test_nothing(base, corpus, caplog):
    model = kouyin.train(corpus, base=base, clips_per_speaker=1)
    assert "trained on 12 of these speakers" in caplog.text
    assert model.training["validation"] is None
    assert not model.training["adaptation"]["accuracy"]


def test_a_check_that_refuses_the_corpus_is_learnt_again(base, few, caplog):
    deaf = replace(base, decision=replace(base.decision, min_familiarity=2.0))
    assert kouyin.train(few, base=deaf).identify(few[0].path).status != "unfamiliar"
    assert "language check was learnt" in caplog.text


def test_a_small_corpus_of_the_same_language_is_told_of_adapting(
    base, few, small_settings, monkeypatch, caplog
):
    deaf = replace(base, decision=replace(base.decision, min_familiarity=2.0))
    for built_in in (deaf, base):
        monkeypatch.setattr(adapt, "load", lambda model=built_in: model)
        kouyin.train(few, **small_settings["neural"])
        assert ("Adapting the built-in" in caplog.text) == (built_in is base)


def test_wrong_calls_are_refused(base, model, few):
    with pytest.raises(UsageError, match="only a neural model"):
        kouyin.train(few, base=model)
    with pytest.raises(UsageError, match="keeps its base's method"):
        kouyin.train(few, base=base, units=8)
