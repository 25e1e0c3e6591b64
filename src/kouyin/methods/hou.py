"""Hou et al. 2010: GMMs of MFCC frames and of pitch contours, alone or fused by an SVM."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.methods.classic.features import ClassicMethod, MfccFrames, PitchShapes
from kouyin.methods.classic.gmm import GmmTrainer, Mixtures, from_arrays, likelihoods, to_arrays
from kouyin.methods.classic.svm import SvmTrainer, svm_scores
from kouyin.methods.contract import Examples, Features
from kouyin.workers import local_workers


@dataclass(frozen=True)
class _MaximumLikelihood(ClassicMethod):
    """The accent whose GMM of the one stream gives the highest likelihood."""

    gmm: GmmTrainer = GmmTrainer()

    def fit(self, examples: Examples, seed: int) -> Arrays:
        with local_workers() as workers:
            return to_arrays(self.gmm.fit(examples, self.streams, [], seed, workers)[0])

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        (stream,) = self.streams
        scores = likelihoods(from_arrays(parameters, stream), features[stream])
        return scores, float(scores.max())


@dataclass(frozen=True)
class MfccGmm(_MaximumLikelihood):
    """Section 5.4.1."""

    name = "mfcc-gmm"
    mfcc: MfccFrames = MfccFrames()


@dataclass(frozen=True)
class PitchGmm(_MaximumLikelihood):
    """Section 5.4.2."""

    name = "pitch-gmm"
    pitch: PitchShapes = PitchShapes()


@dataclass(frozen=True)
class GmmSvm(ClassicMethod):
    """Section 4.3: an SVM fuses the scores of all the MFCC and pitch GMMs."""

    name = "gmm-svm"
    gmm: GmmTrainer = GmmTrainer()
    svm: SvmTrainer = SvmTrainer(kernel="search", c=0.0, gamma=0.0)
    mfcc: MfccFrames = MfccFrames()
    pitch: PitchShapes = PitchShapes()

    def fit(self, examples: Examples, seed: int) -> Arrays:
        # GMMs flatter their own speakers, so the SVM learns from GMMs that never heard them.
        _, folds = np.unique(self.svm.folds(examples, seed), return_inverse=True)
        subsets = [folds != fold for fold in range(folds.max() + 1)]
        with local_workers() as workers:
            final, *inner = self.gmm.fit(examples, self.streams, subsets, seed, workers)

            def vector(row: int) -> Array:
                return _score_vector(inner[folds[row]], examples.features[row])[0]

            return to_arrays(final) | self.svm.fit(examples, vector, seed, workers)

    def score(self, parameters: Arrays, features: Features) -> tuple[Array, float]:
        mixtures = {stream: from_arrays(parameters, stream) for stream in self.streams}
        vector, fit = _score_vector(mixtures, features)
        return svm_scores(parameters, vector), fit


def _score_vector(mixtures: Mixtures, features: Features) -> tuple[Array, float]:
    """The SVM's input, and the best MFCC likelihood.

    What a stream's scores have in common tells of the speaker and the microphone, and dwarfs
    their differences. So each is taken relative to the stream's mean.
    """
    scores = {stream: likelihoods(mixtures[stream], features[stream]) for stream in mixtures}
    vector = np.concatenate([values - values.mean() for values in scores.values()])
    return vector, float(scores["mfcc"].max())
