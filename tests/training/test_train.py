import shutil
from dataclasses import replace

import numpy as np
import pytest
import voices
from media import RATE, encode, silence, speech

import kouyin
from kouyin.audio.recording import Recording
from kouyin.corpus import read_corpus
from kouyin.errors import CorpusError
from kouyin.methods.hou import MfccGmm
from kouyin.training import extraction
from kouyin.training.feature_cache import FeatureCache

QUICK = {"method": "mfcc-gmm", "gaussians": 4}


@pytest.fixture
def copy(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "copy")


@pytest.fixture
def extracted(monkeypatch, tmp_path):
    """The paths that features are extracted from, starting with an empty cache."""
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path / "cache"))
    paths = []

    def spy(path, listening):
        paths.append(path)
        return Recording(path, listening)

    monkeypatch.setattr(extraction, "Recording", spy)
    return paths


def test_it_reports_accuracy_on_unseen_speakers(model):
    (figure,) = model.training["validation"]
    assert figure["beats_chance"]
    assert [(r["label"], r["speakers"], r["clips"]) for r in model.training["data"]] == [
        ("north", 6, 18),
        ("south", 6, 18),
    ]


def test_labels_that_mean_nothing_are_called_chance_and_answered_with_doubt(make_corpus):
    folder = make_corpus({"a": voices.STANDARD, "b": voices.STANDARD}, speakers=10, clips=2)
    model = kouyin.train(folder, **QUICK)
    assert not model.training["validation"][0]["beats_chance"]
    statuses = [model.identify(speech(3, s), sample_rate=RATE).status for s in range(300, 310)]
    assert statuses.count("uncertain") >= 7


def test_without_speaker_ids_there_is_a_model_but_no_figure(corpus, held_out):
    clips = [replace(clip, speaker=None) for clip in read_corpus(corpus)]
    model = kouyin.train(clips, **QUICK)
    assert model.training["validation"] is None
    assert "confidence is unverified" in model.identify(speech(), sample_rate=RATE).message
    with pytest.raises(CorpusError, match="speaker id"):
        kouyin.evaluate(clips, **QUICK)
    with pytest.raises(CorpusError, match="may have heard"):
        kouyin.evaluate(held_out, model=model)


def test_unlabelled_clips_shape_the_codebook(corpus, held_out, small_settings):
    extra = [replace(clip, label=None) for clip in read_corpus(held_out)]
    alone, helped = (
        kouyin.train([corpus, *more], **small_settings["neural"]) for more in ([], extra)
    )
    assert helped.labels == alone.labels
    assert not np.array_equal(helped.scorer.parameters["units"], alone.scorer.parameters["units"])


def test_a_few_bad_clips_are_skipped_and_listed(copy, caplog):
    (copy / "north/s000/0.wav").write_bytes(b"")
    voices.write_wav(copy / "north/s001/0.wav", silence(2))
    assert kouyin.train(copy, **QUICK).training["skipped"] == 2
    assert "empty" in caplog.text
    assert "no speech" in caplog.text


def test_many_bad_clips_stop_it(copy):
    for path in copy.glob("*/*/0.wav"):
        path.write_bytes(b"")
    with pytest.raises(CorpusError, match="12 of 36"):
        kouyin.train(copy, **QUICK)


def test_identical_audio_is_used_once_or_if_its_labels_differ_never(copy, caplog):
    samples = np.concatenate(list(Recording(copy / "north/s000/0.wav").samples()))
    (copy / "north/s001/again.flac").write_bytes(encode(samples, "flac", "flac"))
    shutil.copy(copy / "north/s002/0.wav", copy / "south/s007/mislabelled.wav")
    assert [row["clips"] for row in kouyin.train(copy, **QUICK).training["data"]] == [17, 18]
    assert "the same audio as" in caplog.text


def test_labels_that_cannot_be_learnt_are_named(make_corpus, corpus):
    with pytest.raises(CorpusError, match="north has 1"):
        kouyin.train(make_corpus(speakers=1), **QUICK)
    with pytest.raises(CorpusError, match="has 1"):
        kouyin.train(corpus, layout=kouyin.Layout(keep=["north"]), **QUICK)


def test_two_speakers_a_label_are_enough_to_train(make_corpus):
    assert kouyin.train(make_corpus(speakers=2), **QUICK).labels == ["north", "south"]


def test_clips_can_be_capped_for_each_speaker(corpus):
    model = kouyin.train(corpus, clips_per_speaker=1, **QUICK)
    assert [row["clips"] for row in model.training["data"]] == [6, 6]


def test_the_cache_follows_content_and_settings_not_names(corpus, copy, extracted):
    kouyin.train(corpus, **QUICK)
    assert len(extracted) == 36
    voices.write_wav(changed := copy / "north/s000/0.wav", speech(2.5, speaker=77))
    kouyin.evaluate(copy, durations=False, **QUICK)
    assert extracted[36:] == [str(changed)]
    kouyin.train(corpus, ceps=10, **QUICK)
    assert len(extracted) == 73


def test_the_cache_stays_within_its_limit(corpus, extracted, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE_GB", "0.0002")
    kouyin.train(corpus, **QUICK)
    assert 0 < sum(p.stat().st_size for p in (tmp_path / "cache/features").iterdir()) <= 200_000


def test_damaged_or_vanished_entries_are_made_again(corpus, extracted, tmp_path, monkeypatch):
    first = kouyin.train(corpus, **QUICK)
    for entry in list((tmp_path / "cache/features").iterdir())[:3]:
        entry.write_bytes(entry.read_bytes()[:500])
    assert kouyin.train(corpus, **QUICK).checksum == first.checksum

    def fit_after_another_run_trims(self, examples, seed, fit=MfccGmm.fit):
        FeatureCache().trim()
        return fit(self, examples, seed)

    monkeypatch.setenv("KOUYIN_CACHE_GB", "0.0006")
    monkeypatch.setattr(MfccGmm, "fit", fit_after_another_run_trims)
    assert kouyin.train(corpus, **QUICK).checksum == first.checksum


def test_a_label_with_one_named_speaker_gives_no_figure(corpus):
    clips = list(read_corpus(corpus))[:24]
    clips[21:] = [replace(clip, speaker=None) for clip in clips[21:]]
    assert kouyin.train(clips, **QUICK).training["validation"] is None


def test_of_two_labels_for_the_same_audio_the_finer_is_kept(corpus):
    clips = list(read_corpus(corpus))
    finer = [replace(c, label=f"south/{int(c.speaker[1:]) % 2}") for c in clips[18:]]
    assert kouyin.train(clips + finer, **QUICK).labels == ["north", "south/0", "south/1"]


def test_an_only_child_counts_as_its_parent(corpus, caplog):
    clips = list(read_corpus(corpus))
    clips[30:] = [replace(clip, label="south/sichuan") for clip in clips[30:]]
    assert kouyin.train(clips, **QUICK).labels == ["north", "south"]
    assert "counts as south" in caplog.text


def test_each_corpus_has_its_own_figure(corpus, held_out):
    figures = kouyin.train([corpus, held_out], **QUICK).training["validation"]
    assert [figure["corpus"] for figure in figures] == ["corpus", "held-out"]


def test_a_corpus_with_one_label_teaches_only_where_nothing_else_can(corpus, make_corpus, caplog):
    lone = make_corpus({"south": voices.OTHER_VOWELS}, first=300, name="lone")
    with_it, without = (kouyin.train([corpus, *more], **QUICK) for more in ([lone], []))
    assert "learnt from the other corpora" in caplog.text
    for name, values in without.scorer.parameters.items():
        np.testing.assert_array_equal(with_it.scorer.parameters[name], values)
    north = [clip for clip in read_corpus(corpus) if clip.label == "north"]
    assert kouyin.train([*north, lone], **QUICK).training["validation"][0]["corpus"] is None
    assert "no weighting can prevent that" in caplog.text


def test_pooled_splits_are_named(corpus, caplog):
    clips = [replace(c, split=("train", "test")[n % 2]) for n, c in enumerate(read_corpus(corpus))]
    kouyin.train(clips, **QUICK)
    assert "test, train of corpus were pooled" in caplog.text


def test_the_seed_and_the_audio_choose_the_copies_and_the_file_does_not(corpus, copy):
    for path in copy.rglob("*.wav"):
        samples = np.concatenate(list(Recording(path).samples()))
        path.write_bytes(encode(samples, "flac", "flac"))

    def copied(folder, seed):
        found = kouyin.evaluate(
            folder, telephone=True, seed=seed, folds=2, durations=False, **QUICK
        )
        augmentation = found.methods[0].augmentation(seed)
        return [list(cached.versions(augmentation)) for cached in found.dataset.cached]

    assert copied(corpus, 0) == copied(copy, 0) != copied(corpus, 1)
