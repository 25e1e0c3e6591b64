"""The cost of training: against stock tools, against encoding, and as the corpus grows.

    python benchmarks/training_speed.py CORPUS [--only PART...]

CORPUS is labelled real speech with clips of about 6 s. `hou_scale` needs 12 GB of scratch space.
"""

import argparse
import os
import resource
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from common import KOUYIN, choose, cold_cache, run, show, timed
from scratch_corpora import decoded, write_corpus

import kouyin
from kouyin import methods
from kouyin.files import cache_folder
from kouyin.methods.contract import Examples
from kouyin.report import write_report


def against_stock(args):
    clips = decoded(args.corpus, args.step)
    tested = sorted({clip.speaker for clip, _ in clips})[::5]
    for method, target in (("gmm-svm", 5), ("bag-of-phonemes", 2)):
        with cold_cache() as scratch:
            train = write_corpus(
                scratch / "train", [c for c in clips if c[0].speaker not in tested]
            )
            test = write_corpus(scratch / "test", [c for c in clips if c[0].speaker in tested])
            model = scratch / "model.kouyin"
            ours = run(
                *KOUYIN, "train", train, "--method", method, "--out", model, KOUYIN_CACHE=scratch
            ).seconds
            ours += run(*KOUYIN, "identify", test, "--model", model).seconds
            stock = [
                sys.executable,
                Path(__file__).with_name("stock_recipes.py"),
                method,
                train,
                test,
            ]
            show(f"{method}: train and identify", ours, unit=" s")
            show(
                "  stock tools, with calibration fits too",
                run(*stock, "--calibrate").seconds / ours,
                least=target,
                unit="x",
            )
            show("  stock tools, one uncalibrated fit", run(*stock).seconds / ours, unit="x")


def hou_scale(args):
    clips = decoded(args.corpus, args.step)
    for count in (4_080, 40_800):
        with cold_cache() as scratch:
            corpus = write_corpus(scratch / "corpus", clips, count)
            hours = sum(path.stat().st_size for path in corpus.rglob("*.wav")) / 32_000 / 3600
            command = ("train", corpus, "--method", "gmm-svm", "--out", scratch / "model.kouyin")
            took = run(*KOUYIN, *command, KOUYIN_CACHE=scratch)
            show(f"gmm-svm on {count} clips, {hours:.1f} hours", took.seconds, unit=" s")
            show("  peak memory", took.mib, most=4096, unit=" MiB")


def against_encoding(args):
    marks = {}
    with cold_cache() as scratch:
        os.environ["KOUYIN_CACHE"], before = str(scratch), cache_folder()
        whole = timed(
            lambda: kouyin.train(
                args.corpus,
                progress=lambda step, *_: marks.setdefault(step, []).append(time.perf_counter()),
            )
        )
        encoding = marks["Listening"][-1] - marks["Listening"][0]
        once = encoding / 2  # every clip has a copy
        show("encoding the corpus and its copies", encoding, unit=" s")
        show("train over that", whole / encoding, most=1.3, unit="x")
        found = []
        first, warm = (timed(lambda: found.append(kouyin.evaluate(args.corpus))) for _ in range(2))
        show("five-fold evaluate on a warm cache", warm, unit=" s")
        show("  over encoding the corpus once, without copies", warm / once, most=1, unit="x")
        show("  the first time, with its excerpts to encode", first / once, unit="x")
        show(
            "its report over the evaluation",
            timed(lambda: write_report(found[0], scratch / "r.html")) / warm,
            most=0.2,
            unit="x",
        )
        os.environ["KOUYIN_CACHE"] = str(before)


class Generated(Mapping):
    """Stands in for 5 s of encoder frames in the cache."""

    pool = np.random.default_rng(0).standard_normal((20_000, 768), np.float32).astype(np.float16)

    def __init__(self, index):
        self.start = index * 7919 % (len(self.pool) - 250)

    def __getitem__(self, _):
        return self.pool[self.start : self.start + 250].copy()

    def __iter__(self):
        return iter(["frames"])

    def __len__(self):
        return 1


def neural_scale(args):
    """One fit on generated frames. `train` makes six, one after another."""
    for count in (10_000, 100_000):
        speakers, ones = np.arange(count) // 50, np.ones(count)
        targets = np.eye(4, dtype=bool)[speakers % 4]
        features = [Generated(index) for index in range(count)]
        examples = Examples(
            features, tuple("abcd"), targets, ones, speakers, np.full(count, ""), 5 * ones
        )
        show(
            f"one fit on {count} clips",
            timed(lambda e=examples: methods.create("neural").fit(e, 0)),
            unit=" s",
        )
        show(
            "  peak memory",
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            most=4096,
            unit=" MiB",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use every n-th clip as the source")
    run(*KOUYIN, "download")
    choose(
        parser,
        {
            part.__name__: part
            for part in (neural_scale, against_stock, hou_scale, against_encoding)
        },
    )
