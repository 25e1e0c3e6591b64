"""The papers' two main systems on librosa, Parselmouth and scikit-learn: the peer to race.

    python benchmarks/stock_recipes.py METHOD TRAIN_FOLDER TEST_FOLDER

Folders hold label/speaker/clip.wav. It takes the same samples of frames and the same number of
steps as kouyin, on all cores. With --calibrate it also does the five held-out fits from which
`kouyin train` gets its probabilities and its accuracy.
"""

import argparse
from pathlib import Path

import librosa
import numpy as np
import parselmouth
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

RATE, FRAMES, STEPS = 16_000, 50_000, 20


def cepstra(samples, emphasis, **options):
    emphasised = librosa.effects.preemphasis(samples, coef=emphasis)
    return librosa.feature.mfcc(y=emphasised, sr=RATE, window="hamming", htk=True, **options)


def hou_features(path):
    samples = librosa.load(path, sr=RATE)[0]
    static = cepstra(samples, 0.97, n_mfcc=13, n_fft=512, win_length=320, hop_length=160, n_mels=20)
    hz = (
        parselmouth.Sound(samples.astype(float), RATE).to_pitch_ac(0.01).selected_array["frequency"]
    )
    runs = [
        run for run in np.split(hz, np.flatnonzero(np.diff(hz > 0)) + 1) if len(run) > 4 and run[0]
    ]
    contours = [
        [
            len(run) / 100,
            *np.polynomial.polynomial.polyfit(np.linspace(-1, 1, len(run)), 12 * np.log2(run), 3)[
                1:3
            ],
        ]
        for run in runs
    ]
    return np.vstack([static, librosa.feature.delta(static, width=5)]).T, np.reshape(
        contours, (-1, 3)
    )


def zhao_features(path):
    return (
        cepstra(
            librosa.load(path, sr=RATE)[0], 0.95, n_mfcc=12, n_fft=1024, hop_length=256, n_mels=12
        ).T,
    )


def sample(clips, stream):
    rows = np.concatenate([clip[stream] for clip in clips])
    return np.random.default_rng(0).permutation(rows)[:FRAMES]


def fit_hou(clips, labels, speakers):
    def mixtures(rows):
        own = [[clips[r] for r in rows if labels[r] == label] for label in np.unique(labels)]
        mixture = {
            "n_components": 64,
            "covariance_type": "diag",
            "max_iter": STEPS,
            "reg_covar": 1e-2,  # less lets a Gaussian collapse in float32
        }
        return [
            (s, GaussianMixture(**mixture).fit(sample(part, s))) for s in (0, 1) for part in own
        ]

    def scores(fitted, some):
        return np.array(
            [[m.score(clip[s]) if len(clip[s]) else 0 for s, m in fitted] for clip in some]
        )

    folds = list(StratifiedGroupKFold(3).split(labels, labels, speakers))
    vectors = np.zeros((len(clips), 2 * len(set(labels))))
    for train, test in folds:
        vectors[test] = scores(mixtures(train), [clips[row] for row in test])
    grid = {"svc__kernel": ["linear", "poly", "rbf"], "svc__C": [0.125, 1, 8]}
    svm = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds, n_jobs=-1).fit(
        vectors, labels
    )
    final = mixtures(range(len(clips)))
    return lambda some: svm.predict(scores(final, some))


def fit_zhao(clips, labels, speakers):
    own = [
        [c for c, its in zip(clips, labels, strict=True) if its == label]
        for label in np.unique(labels)
    ]
    means = KMeans(696 // len(own), n_init=1, max_iter=STEPS)
    codebook = np.vstack([means.fit(sample(part, 0)).cluster_centers_ for part in own])

    def histograms(some):
        words = (pairwise_distances_argmin(clip[0], codebook) for clip in some)
        return np.sqrt([np.bincount(w, minlength=len(codebook)) / len(w) for w in words])

    svm = SVC(kernel="linear").fit(histograms(clips), labels)
    return lambda some: svm.predict(histograms(some))


def main():
    recipes = {"gmm-svm": (hou_features, fit_hou), "bag-of-phonemes": (zhao_features, fit_zhao)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("method", choices=recipes)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--calibrate", action="store_true")
    args = parser.parse_args()
    features, fit = recipes[args.method]
    paths = [sorted(folder.glob("*/*/*.wav")) for folder in args.folders]
    train, test = (Parallel(-1)(map(delayed(features), some)) for some in paths)
    labels, speakers = (np.array([path.parts[depth] for path in paths[0]]) for depth in (-3, -2))
    for kept, out in (
        StratifiedGroupKFold(5).split(labels, labels, speakers) if args.calibrate else ()
    ):
        fit([train[row] for row in kept], labels[kept], speakers[kept])([train[row] for row in out])
    print(*fit(train, labels, speakers)(test), sep="\n")


if __name__ == "__main__":
    main()
