"""Accuracy, calibration and abstention on real speech. No speaker is on both sides of a split.

    python benchmarks/accuracy.py SPEECH [--only PART...] [--splits N]

SPEECH holds the corpora mandarin-cv, mandarin-aishell3, mandarin-unlabelled and vietnamese.
Figures are balanced accuracy in percent, per clip / per speaker.
"""

import argparse
import logging
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from common import choose
from sklearn.metrics import roc_auc_score

import kouyin
from kouyin import methods
from kouyin.corpus import read_corpus
from kouyin.decision.calibration import uninformed
from kouyin.decision.scores import by_speaker
from kouyin.learners import ridge
from kouyin.learners.folds import speaker_folds
from kouyin.metrics.accuracy import predict
from kouyin.training.cross_fit import CrossFit, assign_folds, score_trials
from kouyin.training.extraction import feature_specs
from kouyin.training.options import DataOptions
from kouyin.workers import quiet

CV, AISHELL, UNLABELLED = "mandarin-cv", "mandarin-aishell3", "mandarin-unlabelled"


def clips(args, corpus, label=None):
    return list(read_corpus(args.speech / corpus, kouyin.Layout(label=label)))


def figures(accuracy):
    return accuracy.per_clip.value * 100, accuracy.per_speaker.value * 100


def report(name, scores):
    clip, speaker = np.mean([figures(score.accuracy) for score in scores], axis=0)
    error = np.mean([score.calibration_error for score in scores])
    answers = [score.answers for score in scores]
    ok = np.mean([a.ok for a in answers])
    right = np.mean([a.ok * (a.right_when_ok or 0) for a in answers]) / ok if ok else np.nan
    line = f"{name:36} {clip:5.1f} / {speaker:5.1f}   calibration error {error:.3f}"
    line += f"   ok {ok:.0%}, of them right {right:.1%}"
    line += f"   unfamiliar {np.mean([a.unfamiliar for a in answers]):.1%}"
    if scores[0].telephone:
        line += f"   at 8 kHz {np.mean([s.telephone.value for s in scores]) * 100:+.1f}"
    for levels in list(zip(*(a.levels for a in answers), strict=True))[1:]:
        given = np.mean([level.answered for level in levels])
        hits = np.mean([lv.answered * lv.precision.value if lv.precision else 0 for lv in levels])
        line += (
            f"   finer answers {given:.1%}"
            + f", of them right {hits / (given or 1):.1%}" * bool(given)
        )
    print(line, flush=True)


def measure(name, args, data, **options):
    runs = (
        kouyin.evaluate(data, seed=seed, durations=False, **options) for seed in range(args.splits)
    )
    report(name, scores := [run.scores[0] for run in runs])
    return scores


def show_group(name, accuracies):
    clip, speaker = np.mean([figures(accuracy) for accuracy in accuracies], axis=0)
    print(f"  {name:34} {clip:5.1f} / {speaker:5.1f}", flush=True)


def vietnamese(args):
    """The defaults were chosen on half of these speakers, so the other half is given apart."""
    data = clips(args, "vietnamese")
    halves = speaker_folds(*np.array([(clip.speaker, clip.label) for clip in data]).T, 2, 123)
    data = [replace(clip, corpus=f"half {half}") for clip, half in zip(data, halves, strict=True)]
    scores = measure("vietnamese", args, data)
    show_group("the half that chose nothing", [score.by_corpus["half 1"] for score in scores])


def aishell(args):
    studio, model = clips(args, AISHELL), kouyin.train(clips(args, CV) + clips(args, UNLABELLED))
    report(f"{CV} to {AISHELL}", kouyin.evaluate(studio, model=model, durations=False).scores)


def shuffled(args):
    real = clips(args, CV)
    truth = {clip.speaker: clip.label for clip in real}
    scores = []
    for seed in range(args.splits):
        labels = np.random.default_rng(seed).permutation(list(truth.values())).tolist()
        fake = dict(zip(truth, labels, strict=True))
        data = [replace(clip, label=fake[clip.speaker]) for clip in real]
        scores += kouyin.evaluate(data, seed=seed, durations=False).scores
    report(f"{CV}, labels shuffled", scores)


def encoders(args):
    """The full encoder graph against the cheaper one, trained on clean clips with the same folds.

    Figures are the mean AUC of each label against the rest, on clean and on degraded clips.
    """
    for corpus, count in ((CV, 6), ("vietnamese", 2)):
        some = DataOptions(clips_per_speaker=count).clips(args.speech / corpus)
        for graph in (2, 3):
            copying = methods.create("neural", {"graph": graph}).prepared()
            plain, found = replace(copying, telephone=False, degrade=False), []
            with DataOptions().dataset(some, feature_specs([copying], 0)) as dataset:
                for seed in range(args.splits):
                    folds = assign_folds(dataset, 4, seed, dataset.named)
                    cross, trials = CrossFit(dataset, plain, folds, dataset.named, seed, quiet), []
                    for fold in range(4):
                        scorer, copies = cross.fit([fold]), copying.augmentation(0)
                        trials += score_trials(scorer, dataset, folds == fold, copies)
                    found.append([auc(dataset, trials[first::2]) for first in (0, 1)])
            print(f"{corpus}, graph {graph}: {100 * np.mean(found, axis=0).round(4)}", flush=True)


def auc(dataset, trials):
    decision, truth = uninformed(dataset.hierarchy), [[trial.label] for trial in trials]
    scores = [decision.pool(trial.segments).scores for trial in trials]
    return roc_auc_score(np.array(truth) == np.array(decision.labels), scores)


def papers(args):
    for corpus, label in ((CV, "accent"), (CV, "region"), ("vietnamese", "accent")):
        found = kouyin.evaluate(
            clips(args, corpus, label), method=methods.NAMES[1:], durations=False
        )
        for score in found.scores:
            report(f"{corpus} {label} {score.name}", [score])
        for pair in found.comparisons:
            if "gmm-svm" in (pair.name, pair.baseline):
                print(f"  {pair.name} minus {pair.baseline}, a clip: {pair.per_clip}")


def one_accent_pool(args):
    """Self-training on 10 labelled speakers a label and 40 unlabelled, guarded and not."""
    method, guard = (
        methods.create("neural", {"telephone": False, "degrade": False}).prepared(),
        ridge.LOPSIDED,
    )
    with DataOptions().dataset(clips(args, CV)[::2], feature_specs([method])) as dataset:
        pools = {"none": (0, 0), "mixed": (13, 27), "all southern": (0, 40)}
        for (name, pool), limit in product(pools.items(), (guard, np.inf)):
            ridge.LOPSIDED = limit
            runs = [with_speakers(dataset, method, 10, n, pool) for n in range(args.splits)]
            print(f"{name:13} guard {limit:3}: {np.mean(runs, axis=0).round(1)}", flush=True)
    ridge.LOPSIDED = guard


def learning_curve(args):
    """Train on some speakers of each label, and test on all the others."""
    method, options, curves = methods.create("neural").prepared(), DataOptions(), {}
    for corpus, sizes in ((CV, (2, 4, 8, 16, 28)), ("vietnamese", (2, 4, 8, 16, 32, 64, 90))):
        with options.dataset(clips(args, corpus), feature_specs([method], 0)) as dataset:
            curves[corpus] = {}
            for size in sizes:
                results = [with_speakers(dataset, method, size, n) for n in range(args.splits)]
                clip, speaker = curves[corpus][size] = np.mean(results, axis=0)
                print(f"{corpus}, {size:2} a label: {clip:.1f} / {speaker:.1f}", flush=True)
    if args.plot:
        draw_curves(curves, args.plot)


def with_speakers(dataset, method, size, seed, unlabelled=()):
    """The highest score decides, since two speakers a label are too few to calibrate on."""
    rng, leaves = np.random.default_rng(seed), dataset.hierarchy.leaves
    own = [rng.permutation(np.unique(dataset.speakers[dataset.labels == leaf])) for leaf in leaves]
    teaching = np.isin(dataset.speakers, [each[:size] for each in own])
    folds = teaching.astype(int)
    for each, count in zip(own, unlabelled, strict=False):  # the last ten of each are tested
        folds[np.isin(dataset.speakers, each[size:-10])] = 2
        folds[np.isin(dataset.speakers, each[size : size + count])] = 1
    cross = CrossFit(dataset, method, folds, teaching, 0, quiet)
    tried = [trial for trial in cross.score(cross.fit(without=[0, 2]), [0]) if not trial.condition]
    decision, parts = uninformed(dataset.hierarchy), (tried, by_speaker(tried))
    return [100 * predict(decision, part, leaves, raw=True).accuracy.value for part in parts]


def draw_curves(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for axes, (corpus, curve) in zip(
        figure.subplots(1, 2, sharey=True), curves.items(), strict=True
    ):
        axes.plot(list(curve), list(curve.values()), "o-", label=["a clip", "a speaker"])
        axes.set(title=corpus, xscale="log", xlabel="Training speakers a label", ylim=(45, 100))
        axes.set_xticks(list(curve), map(str, curve))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Balanced accuracy, %")
    figure.axes[0].legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    logging.getLogger("kouyin").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="where `learning_curve` draws")
    parts = (
        vietnamese,
        aishell,
        shuffled,
        encoders,
        papers,
        one_accent_pool,
        learning_curve,
    )
    choose(parser, {part.__name__: part for part in parts})
