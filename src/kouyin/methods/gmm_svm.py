"""Hou et al. 2010, section 4.3: the scores of all the MFCC and pitch GMMs, into an SVM."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.methods.classic.features import MfccSettings, PitchSettings
from kouyin.methods.classic.gmm_method import GmmMethod, Mixtures, likelihoods
from kouyin.methods.classic.svm_method import SvmMethod
from kouyin.methods.contract import Examples, Extractor, Features
from kouyin.workers import local_workers


@dataclass(frozen=True)
class GmmSvm(SvmMethod, GmmMethod, MfccSettings, PitchSettings):
    """An SVM weighs what the GMMs of MFCC frames and of pitch contours say."""

    name: ClassVar[str] = "gmm-svm"
    kernel: str = "search"
    c: float = 0.0
    gamma: float = 0.0

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"mfcc": self.mfcc_extractor(), "pitch": self.pitch_extractor()}

    def fit(self, examples: Examples, seed: int) -> Arrays:
        # GMMs flatter their own speakers, so the SVM learns from GMMs that never heard them.
        _, folds = np.unique(self._folds(examples, seed), return_inverse=True)
        subsets = [folds != fold for fold in range(folds.max() + 1)]
        with local_workers() as workers:
            final, *inner = self._fit_mixtures(examples, subsets, seed, workers)

            def vector(row: int) -> Array:
                return _describe(inner[folds[row]], examples.features[row])[0]

            return self._store(final) | self._fit_svm(examples, vector, seed, workers)

    def score(self, learnt: Arrays, features: Features) -> tuple[Array, float]:
        vector, fit = _describe(self._restore(learnt), features)
        return self._svm_scores(learnt, vector), fit


def _describe(mixtures: Mixtures, features: Features) -> tuple[Array, float]:
    """The SVM's input, and the best MFCC likelihood.

    What a stream's scores have in common tells of the speaker and the microphone, and dwarfs
    their differences. So each is taken relative to the stream's mean.
    """
    scores = {stream: likelihoods(mixtures[stream], features[stream]) for stream in mixtures}
    vector = np.concatenate([values - values.mean() for values in scores.values()])
    return vector, float(scores["mfcc"].max())
