"""MFCC, pitch and EM against librosa, Praat and scikit-learn, by CPU time on one thread.

    python benchmarks/signal_speed.py CORPUS...

A corpus is a folder with a metadata.csv that has `file_name` and `gender` columns. Decoding is
not timed, and each figure is the best of a few runs.
"""

import argparse
import csv
import time
import warnings
from collections import defaultdict
from pathlib import Path

import librosa
import numpy as np
import parselmouth
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from kouyin.arrays import RATE
from kouyin.features import mfcc, pitch
from kouyin.learners.gmm import fit_gmm, refine

FRAMES = 50_000  # what a label's GMM is trained on by default
GAUSSIANS = 64
ITERATIONS = 20


def read_clips(corpus, count):
    """Up to `count` clips of each gender, spread over the corpus."""
    paths = defaultdict(list)
    with (corpus / "metadata.csv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            paths[row.get("gender") or "unknown"].append(corpus / row["file_name"])
    return {
        gender: [librosa.load(path, sr=RATE)[0] for path in found[:: -(-len(found) // count)]]
        for gender, found in sorted(paths.items())
    }


def race(ours, theirs, runs=3):
    """The best CPU seconds of each. Taking turns exposes both to the same disturbances."""
    seconds = np.empty((runs, 2))
    for run in range(runs):
        for side, job in enumerate((ours, theirs)):
            start = time.process_time()
            job()
            seconds[run, side] = time.process_time() - start
    return seconds.min(axis=0)


def librosa_mfcc(samples):
    cepstra = librosa.feature.mfcc(
        y=librosa.effects.preemphasis(samples, coef=0.97),
        sr=RATE,
        n_mfcc=13,
        n_fft=512,
        win_length=320,
        hop_length=160,
        window="hamming",
        center=False,
        n_mels=20,
        htk=True,
        lifter=22,
    )
    return np.vstack([cepstra, librosa.feature.delta(cepstra, width=5, mode="nearest")]).T


def praat_pitch(samples):
    return parselmouth.Sound(samples, RATE).to_pitch_ac(time_step=0.01).selected_array["frequency"]


def compare_speed(name, ours, rival, theirs, clips):
    mine, other = race(lambda: [ours(c, RATE) for c in clips], lambda: [theirs(c) for c in clips])
    audio = sum(map(len, clips)) / RATE
    print(
        f"{name}: {other / mine:.1f} times {rival} "
        f"({audio / mine:,.0f} against {audio / other:,.0f} times real time)"
    )


def compare_pitch(name, clips):
    pairs = [(pitch(clip, RATE).hz, praat_pitch(clip)) for clip in clips]
    # Rounding can give Praat one frame fewer, which moves all of its frames by half a step.
    aligned = [pair for pair in pairs if len(pair[0]) == len(pair[1])]
    ours, theirs = np.hstack(aligned)
    both = np.isfinite(ours) & (theirs > 0)
    print(
        f"Pitch, {name}: same voicing {np.mean(np.isfinite(ours) == (theirs > 0)):.2%}, "
        f"within 1% {np.mean(abs(ours[both] / theirs[both] - 1) < 0.01):.2%} "
        f"({len(ours):,} frames of {len(aligned)} of {len(clips)} clips)"
    )


def compare_em(rows):
    """Both run the same number of iterations from the same mixture."""
    start = fit_gmm(rows, GAUSSIANS, seed=0, iterations=0)
    fitted = {}
    for kind in (np.float32, np.float64):
        stock = GaussianMixture(
            GAUSSIANS,
            covariance_type="diag",
            tol=0,
            max_iter=ITERATIONS,
            init_params="random_from_data",
            weights_init=start.weights,
            means_init=start.means.astype(kind),
            precisions_init=(1 / start.variances).astype(kind),
        )
        data = rows.astype(kind)
        mine, other = race(
            lambda: fitted.update(ours=refine(start, rows, ITERATIONS, settled=-np.inf)),
            lambda stock=stock, data=data: stock.fit(data),
        )
        print(
            f"EM: {other / mine:.1f} times scikit-learn on {kind.__name__} "
            f"({1000 * mine / ITERATIONS:.1f} against {1000 * other / ITERATIONS:.1f} ms an "
            f"iteration over {len(rows):,} frames; log-likelihood "
            f"{fitted['ours'].log_likelihood(rows):.3f} against {stock.score(data):.3f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--clips", type=int, default=25, help="for each corpus and gender")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    clips = []
    for corpus in arguments.corpora:
        for gender, found in read_clips(corpus, arguments.clips).items():
            compare_pitch(f"{corpus.name}, {gender}", found)
            clips += found
    with threadpool_limits(1):
        compare_speed("MFCC", mfcc, "librosa", librosa_mfcc, clips)
        compare_speed("Pitch", pitch, "Praat", praat_pitch, clips[::2])
        # scikit-learn has no variance floor, so it would gain likelihood by collapsing Gaussians
        # onto digital silence and clamped energies. A little noise keeps the two comparable.
        rows = np.concatenate([mfcc(clip, RATE) for clip in clips])[:FRAMES]
        rows += 0.1 * rows.std(axis=0) * np.random.default_rng(0).standard_normal(rows.shape)
        compare_em(rows)


if __name__ == "__main__":
    main()
