"""Embeddings in scikit-learn, and a method of the user's own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import kouyin
from kouyin.audio.recording import Recording
from kouyin.errors import AudioError, ModelError, UsageError
from kouyin.methods.hou import MfccGmm


@pytest.fixture(scope="module")
def neural(corpus, small_settings):
    return kouyin.train(corpus, **small_settings["neural"])


def test_the_embedding_is_what_is_scored(neural, held_out):
    path = next(held_out.rglob("*.wav"))
    parameters, (segment,) = neural.scorer.parameters, neural.score(Recording(path)).segments
    scores = neural.embed(path) @ parameters["coefficients"] + parameters["intercepts"]
    assert scores == pytest.approx(segment.scores, abs=1e-5)
    with pytest.raises(AudioError, match="no speech"):
        neural.embed(np.zeros(16000), sample_rate=16000)


def test_a_pipeline_with_group_folds(neural, held_out):
    clips = kouyin.read_corpora([held_out])
    table = pd.DataFrame(
        {name: [getattr(c, name) for c in clips] for name in ("path", "label", "speaker")}
    )
    pipeline = make_pipeline(
        kouyin.Embedder(neural), LogisticRegression(C=100, class_weight="balanced")
    )
    scores = cross_val_score(
        pipeline, table.path, table.label, groups=table.speaker, cv=GroupKFold(4)
    )
    assert scores.mean() > 0.7
    wanted, embedder = neural.embed(clips[1].path), kouyin.Embedder(neural)
    with open(clips[1].path, "rb") as file:  # noqa: PTH123
        for given in (table, clips, [clips[0], file.read()]):
            assert embedder.transform(given)[1] == pytest.approx(wanted, abs=1e-5)
    with pytest.raises(AudioError, match=r"gone\.wav"):
        embedder.transform(["gone.wav"])


@dataclass(frozen=True)
class Cepstra:
    def __call__(self, samples):
        return kouyin.mfcc(samples, 16000)


@dataclass(frozen=True)
class NearestMean(kouyin.Method):
    name = "nearest-mean"
    values: int = 12

    @property
    def streams(self):
        return {"mfcc": Cepstra()}

    def embed(self, parameters, features):
        return features["mfcc"][:, : self.values].std(axis=0)

    def fit(self, examples, seed):
        rows = np.array([self.embed({}, features) for features in examples.features])
        return {"means": np.array([rows[own].mean(axis=0) for own in examples.targets.T])}

    def score(self, parameters, features):
        distances = np.linalg.norm(parameters["means"] - self.embed({}, features), axis=1)
        return -distances, -distances.min()


def test_a_method_of_ones_own(corpus, held_out, tmp_path, model_file):
    model, path = (
        kouyin.train(corpus, method=NearestMean(), values=8),
        next(held_out.rglob("*.wav")),
    )
    model.save(tmp_path / "own.kouyin")
    opened = kouyin.load(tmp_path / "own.kouyin", method=NearestMean())
    assert opened.method == NearestMean(values=8)
    assert opened.identify(path) == model.identify(path)
    with pytest.raises(ModelError, match="nearest-mean"):
        kouyin.load(tmp_path / "own.kouyin")
    with pytest.raises(ModelError, match="mfcc-gmm"):
        kouyin.load(model_file, method=NearestMean())
    compared = [NearestMean(), NearestMean(values=1), "mfcc-gmm"]
    found = kouyin.evaluate(corpus, method=compared, gaussians=2, folds=2, durations=False)
    assert [s.name for s in found.scores] == [
        "nearest-mean values=12",
        "nearest-mean values=1",
        "mfcc-gmm",
    ]


def test_a_subclass_needs_its_own_name(corpus):
    class Changed(MfccGmm):
        pass

    with pytest.raises(UsageError, match="`name` of its own"):
        kouyin.train(corpus, method=Changed())
