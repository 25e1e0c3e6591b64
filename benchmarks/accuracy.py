"""Accuracy, calibration and abstention on real speech. No speaker is on both sides of a split.

    python benchmarks/accuracy.py SPEECH [--only PART...] [--splits 5]

SPEECH holds the corpora mandarin-cv, mandarin-aishell3, mandarin-unlabelled and vietnamese.
Figures are balanced accuracy in percent, per clip / per speaker.
"""

import argparse
import logging
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import choose

import kouyin
from kouyin import methods
from kouyin.audio.recording import Recording
from kouyin.batch import identify_all
from kouyin.corpus import read_corpus
from kouyin.learners.folds import speaker_folds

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


def accent(args):
    measure(f"{CV} accent", args, clips(args, CV) + clips(args, UNLABELLED))


def region(args):
    measure(f"{CV} region", args, clips(args, CV, "region") + clips(args, UNLABELLED))


def pooled(args):
    """The built-in model's recipe: each fold trains on all three Mandarin corpora."""
    data = clips(args, CV, "region") + clips(args, AISHELL) + clips(args, UNLABELLED)
    scores = measure("pooled, four regions", args, data)
    show_group(f"{CV} region", [score.by_corpus[CV] for score in scores])
    for part in ("broad_by_corpus", "broad_by_gender"):
        for group in getattr(scores[0], part):
            show_group(f"{group} accent", [getattr(score, part)[group] for score in scores])


def vietnamese(args):
    """The defaults were chosen on half of these speakers, so the other half is given apart."""
    data = clips(args, "vietnamese")
    halves = speaker_folds(*np.array([(clip.speaker, clip.label) for clip in data]).T, 2, 123)
    data = [replace(clip, corpus=f"half {half}") for clip, half in zip(data, halves, strict=True)]
    scores = measure("vietnamese", args, data)
    show_group("the half that chose nothing", [score.by_corpus["half 1"] for score in scores])


def aishell(args):
    studio, home, extra = clips(args, AISHELL), clips(args, CV), clips(args, UNLABELLED)
    measure(f"{AISHELL} alone", args, studio + extra)
    model = kouyin.train(home + extra)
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


def unfamiliar(args):
    studio = clips(args, AISHELL)
    without = kouyin.train(clips(args, CV, "region") + clips(args, UNLABELLED))
    for name, model, corpus in (
        (
            "built-in model on every third vietnamese clip",
            kouyin.load(),
            clips(args, "vietnamese")[::3],
        ),
        (f"its recipe without {AISHELL}, on that", without, studio),
    ):
        statuses = Counter(result.status for result in identify_all(corpus, model=model))
        print(f"{name}: {statuses['unfamiliar'] / statuses.total():.1%} unfamiliar", flush=True)


def telephone(args):
    """Real codecs, by sox, on speakers whom the model has not heard."""
    home = clips(args, CV)
    tested = set(sorted({clip.speaker for clip in home})[::2])
    model = kouyin.train([c for c in home if c.speaker not in tested] + clips(args, UNLABELLED))
    some = [clip for clip in home if clip.speaker in tested][::2] + clips(args, AISHELL)
    lines = {
        "G.711": ("wav", "-e", "a-law"),
        "GSM": ("wav", "-e", "gsm"),
        "AMR": ("amr-nb", "-C", "7"),
    }
    report("wide band", kouyin.evaluate(some, model=model, durations=False).scores)
    for name, (kind, *options) in lines.items():
        with tempfile.TemporaryDirectory() as folder:
            calls = [replace(clip, path=f"{folder}/{n}.{kind}") for n, clip in enumerate(some)]
            for clip, call in zip(some, calls, strict=True):
                samples = np.concatenate(list(Recording(clip.path).samples()))
                raw = ["sox", "-RV0", "-t", "f32", "-r", "16000", "-c", "1", "-", "-r", "8000"]
                samples *= 0.7 / np.abs(samples).max()
                subprocess.run([*raw, *options, call.path], input=samples.tobytes(), check=True)
            report(name, kouyin.evaluate(calls, model=model, durations=False).scores)


def papers(args):
    for corpus, label in ((CV, "accent"), (CV, "region"), ("vietnamese", "accent")):
        found = kouyin.evaluate(
            clips(args, corpus, label), method=methods.NAMES[1:], durations=False
        )
        for score in found.scores:
            report(f"{corpus} {label} {score.name}", [score])
        for pair in found.comparisons:
            if pair.baseline == "gmm-svm" and pair.name.endswith("-gmm"):
                print(f"  {pair.name} minus gmm-svm, a clip: {pair.per_clip}")


def learning_curve(args):
    """Train on some speakers of each label, and test on all the others."""
    for corpus, sizes in ((CV, (3, 6, 12, 24)), ("vietnamese", (3, 6, 12, 24, 48, 80))):
        data = clips(args, corpus)
        speakers = {
            label: sorted({c.speaker for c in data if c.label == label})
            for label in {c.label for c in data}
        }
        for size in sizes:
            results = []
            for seed in range(args.splits):
                rng = np.random.default_rng(seed)
                chosen = {
                    s for label in sorted(speakers) for s in rng.permutation(speakers[label])[:size]
                }
                parts = [
                    replace(c, corpus="train" if c.speaker in chosen else "test") for c in data
                ]
                found = kouyin.evaluate(
                    parts, hold_out="test", seed=seed, durations=False, telephone=False
                )
                results.append(figures(found.scores[0].accuracy))
            clip, speaker = np.mean(results, axis=0)
            print(f"{corpus}, {size:2} speakers a label: {clip:.1f} / {speaker:.1f}", flush=True)


if __name__ == "__main__":
    logging.getLogger("kouyin").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    parts = (
        accent,
        region,
        pooled,
        vietnamese,
        aishell,
        shuffled,
        unfamiliar,
        telephone,
        papers,
        learning_curve,
    )
    choose(parser, {part.__name__: part for part in parts})
