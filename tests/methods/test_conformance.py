"""What every method must do, from a corpus to a saved model's answer."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import voices
from media import RATE, ringing, silence, speech

import kouyin
from kouyin import methods
from kouyin.errors import UsageError
from kouyin.model.file import checksum
from kouyin.workers import cores

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module", params=methods.NAMES)
def trained(request, corpus, small_settings):
    return kouyin.train(corpus, method=request.param, **small_settings[request.param])


def test_it_tells_unseen_speakers_apart(trained, held_out):
    (score,) = kouyin.evaluate(held_out, model=trained, durations=False).scores
    assert score.accuracy.per_clip.value >= 0.8


def test_the_same_seed_gives_the_same_model_on_any_cores(
    trained, corpus, small_settings, fit_on_cores
):
    name = trained.method.name
    count = 1 if cores() > 1 else 3
    again = fit_on_cores(count, lambda: kouyin.train(corpus, method=name, **small_settings[name]))
    assert again.checksum == trained.checksum


def test_it_answers_alike_after_saving(trained, tmp_path):
    trained.save(tmp_path / "model")
    before, after = (
        m.identify(speech(), sample_rate=RATE) for m in (trained, kouyin.load(tmp_path / "model"))
    )
    assert before == after
    assert sum(after.probabilities.values()) == pytest.approx(1)


def test_odd_audio_gets_a_status(trained):
    cases = [(silence(0), "no_speech"), (speech()[:1], "too_short"), (speech()[:5000], "too_short")]
    for samples, status in [*cases, (silence(3), "no_speech"), (ringing(6), "no_speech")]:
        assert trained.identify(samples, sample_rate=RATE).status == status
    assert trained.identify(b"not audio").status == "error"


@pytest.mark.parametrize("count", [320, 8000])
def test_scores_are_finite_even_with_nothing_voiced(trained, count):
    hiss = np.random.default_rng(0).uniform(-1, 1, count).astype(np.float32)
    scores, fit = trained.method.score(trained.scorer.parameters, trained.scorer.extract(hiss))
    assert scores.shape == (2,)
    assert np.isfinite([*scores, fit]).all()


@pytest.mark.parametrize("name", methods.NAMES)
def test_it_learns_a_hierarchy_with_partial_labels(name, make_corpus, small_settings):
    accents = {
        "north": voices.STANDARD,
        "a": voices.OTHER_BOTH,
        "b": voices.OTHER_BOTH,
        "south": voices.OTHER_BOTH,
    }
    layout = kouyin.Layout(merge={"a": "south/a", "b": "south/b"})
    folder = make_corpus(accents, speakers=3, clips=2)
    model = kouyin.train(folder, method=name, layout=layout, **small_settings[name])
    assert model.labels == ["north", "south/a", "south/b"]
    southern = model.identify(speech(10, accent=voices.OTHER_BOTH), sample_rate=RATE)
    assert southern.probabilities["north"] < 0.5


@pytest.mark.parametrize("name", methods.NAMES)
def test_wrong_settings_are_refused(name):
    whole = next(key for key, value in methods.defaults(name).items() if type(value) is int)
    for settings in ({"colour": 1}, {whole: "many"}, {whole: -1}):
        with pytest.raises(UsageError):
            methods.create(name, settings)


@pytest.mark.parametrize("name", methods.NAMES)
def test_models_stored_by_the_first_release_open_and_score_alike(name):
    """These files are never remade: users have files like them."""
    expected = json.loads((STORED / "expected.json").read_text())[name]
    result = kouyin.load(STORED / f"{name}.kouyin").identify(STORED / "generated.flac")
    assert result.status == expected["status"]
    assert result.probabilities == pytest.approx(expected["probabilities"], abs=0.02)


@pytest.mark.parametrize("name", methods.NAMES)
def test_stored_models_keep_their_checksum_and_settings(name):
    """The journal of a run knows its model by the checksum."""
    with safetensors.safe_open(path := STORED / f"{name}.kouyin", "numpy") as file:
        entry = json.loads(file.metadata()["kouyin"])
    model = kouyin.load(path)
    assert model.checksum == entry["checksum"]
    assert model.method.settings.items() >= entry["settings"].items()


def test_a_stored_model_that_holds_a_habit_opens_without_it(tmp_path):
    with safetensors.safe_open(STORED / "mfcc-gmm.kouyin", "numpy") as file:
        entry = json.loads(file.metadata()["kouyin"])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    del entry["checksum"], entry["format"]
    arrays |= {"learnt/habit|zh": np.ones(3), "learnt/usual|zh|north": np.ones(3)}
    entry |= {"checksum": checksum(entry, arrays), "format": 1}
    safetensors.numpy.save_file(arrays, tmp_path / "old", {"kouyin": json.dumps(entry)})
    plain, old = kouyin.load(STORED / "mfcc-gmm.kouyin"), kouyin.load(tmp_path / "old")
    assert old.scorer.parameters.keys() == plain.scorer.parameters.keys()
    assert old.identify(STORED / "generated.flac") == plain.identify(STORED / "generated.flac")
