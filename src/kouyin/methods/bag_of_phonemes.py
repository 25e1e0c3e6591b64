"""Zhao et al. 2015, section 3: how often each codeword is heard, into an SVM."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.errors import CorpusError, check_range
from kouyin.learners.kmeans import fit_kmeans, nearest
from kouyin.methods.classic.base import poor_fit, sample_rows, too_little
from kouyin.methods.classic.features import ZhaoMfccSettings
from kouyin.methods.classic.svm_method import SvmMethod, frequencies
from kouyin.methods.contract import Examples, Extractor, Features
from kouyin.workers import Workers, local_workers

_FEWEST_SPEAKERS = 5  # for a gender to have codewords of its own
_FRAMES_A_CODEWORD = 4


@dataclass(frozen=True)
class BagOfPhonemes(SvmMethod, ZhaoMfccSettings):
    """An SVM on the histogram of each frame's nearest codeword."""

    name: ClassVar[str] = "bag-of-phonemes"
    codewords: int = 696
    """Shared equally among labels and genders. One with too little speech gets fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("codewords", self.codewords, 2, whole=True)

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"mfcc": self.mfcc_extractor()}

    def fit(self, examples: Examples, seed: int) -> Arrays:
        with local_workers() as workers:
            codebook = self._fit_codebook(examples, seed, workers)

            def vector(row: int) -> Array:
                return frequencies(nearest(examples.features[row]["mfcc"], codebook), len(codebook))

            return {"codebook": codebook} | self._fit_svm(examples, vector, seed, workers)

    def score(self, learnt: Arrays, features: Features) -> tuple[Array, float]:
        rows, codebook = features["mfcc"], learnt["codebook"]
        words = nearest(rows, codebook)
        distances = np.linalg.norm(rows - codebook[words], axis=1)
        fit = -float(distances.mean()) if len(rows) else poor_fit(rows)
        return self._svm_scores(learnt, frequencies(words, len(codebook))), fit

    def _fit_codebook(self, examples: Examples, seed: int, workers: Workers) -> Array:
        groups = []
        for label, rows in zip(examples.labels, examples.targets.T, strict=True):
            masks = _by_gender(examples, rows)
            groups += [(label, mask, self.frames // len(masks)) for mask in masks]
        if self.codewords < len(groups):
            raise CorpusError(
                f"{self.codewords} codewords cannot be shared among {len(groups)} groups of label "
                "and gender. Ask for more."
            )

        def cluster(index: int) -> Array:
            label, mask, limit = groups[index]
            rows = sample_rows(examples, mask, "mfcc", limit, seed)
            share = len(range(index, self.codewords, len(groups)))
            count = min(share, len(rows) // _FRAMES_A_CODEWORD)
            if not count:
                raise too_little("mfcc", f"The label {label!r}")
            return fit_kmeans(rows, count, seed, self.iterations, map)

        return np.concatenate(list(workers.map(cluster, range(len(groups)))))


def _by_gender(examples: Examples, rows: Array) -> list[Array]:
    """Split a mask by gender. Genders with few speakers join the one with the most."""
    masks = [rows & (examples.genders == gender) for gender in np.unique(examples.genders[rows])]
    speakers = [len(np.unique(examples.speakers[mask])) for mask in masks]
    others = [
        mask
        for index, mask in enumerate(masks)
        if speakers[index] >= _FEWEST_SPEAKERS and index != np.argmax(speakers)
    ]
    return [rows & ~np.any(others, axis=0), *others]
