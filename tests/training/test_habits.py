import pytest
import voices

import kouyin
from kouyin.analysis.explanation import explain
from kouyin.errors import CorpusError, UsageError
from kouyin.report import write_explanation
from kouyin.training.habits import with_habit


@pytest.fixture(scope="module")
def neural(corpus, small_settings):
    return kouyin.train(corpus, **small_settings["neural"])


def test_a_habit_is_stored_heard_and_shown_but_never_votes(neural, corpus, make_corpus, tmp_path):
    accents = {"plain": voices.STANDARD, "changed": voices.OTHER_VOWELS}
    pairs = make_corpus(accents, speakers=6, clips=2, first=50)
    with_habit(neural, "<u>vowels", pairs, corpus).save(tmp_path / "model")
    options = {"model": kouyin.load(tmp_path / "model"), "sample_rate": voices.RATE}
    audio = [voices.utterance(accent, 200, 1, 5) for accent in accents.values()]
    plain, changed = (explain(samples, **options) for samples in audio)
    assert plain.habits["<u>vowels"]["south"] < 0.2
    assert changed.habits["<u>vowels"]["north"] > 0.8
    assert plain.result == neural.identify(audio[0], sample_rate=voices.RATE)
    assert explain(0 * audio[0], **options).habits == {}
    write_explanation(changed, tmp_path / "page.html")
    assert "Habit: &lt;u&gt;vowels" in (tmp_path / "page.html").read_text("utf-8")


def test_it_needs_a_neural_model_and_pairs(neural, model, corpus):
    with pytest.raises(UsageError, match="no embedding"):
        with_habit(model, "vowels", corpus, corpus)
    with pytest.raises(CorpusError, match="plain and changed"):
        with_habit(neural, "vowels", corpus, corpus)
