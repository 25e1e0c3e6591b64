"""This source against an earlier release, as whole processes that take turns.

    python benchmarks/against_release.py SPEECH CHECKOUT [--only ROW...]

SPEECH is the folder of corpora, and CHECKOUT is the source of 0.1.0, which needs numba installed.
All the rows take about ten minutes on two cores, which must be otherwise idle.
"""

import argparse
import sys
from functools import cache
from itertools import cycle, groupby
from operator import attrgetter
from pathlib import Path

from common import KOUYIN, STREAM, choose, cold_cache, run, show
from scratch_corpora import decoded, write_corpus, write_long

from kouyin import methods

HERE = Path(__file__).resolve().parents[1]
SAMPLE = HERE / "samples/synthetic-southern.m4a"
ONE_CORE = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"


def once(source, command):
    """With no features cached, and a folder of its own for `{out}`."""
    with cold_cache() as scratch:
        words = (str(word).replace("{out}", str(scratch)) for word in command)
        return run(*words, PYTHONPATH=source / "src", KOUYIN_CACHE=scratch)


def compare(name, old, new, least):
    show(name, old.seconds / new.seconds, least=least, unit="x")
    for side, took in (("before", old), ("now", new)):
        print(f"  {side:6} {took.seconds:7.2f} s {took.cpu:7.2f} s of CPU {took.mib:5.0f} MiB")


def race(args, name, *command, least, rounds=1):
    pairs = [(once(args.checkout, command), once(HERE, command)) for _ in range(rounds)]
    best = (min(side, key=attrgetter("seconds")) for side in zip(*pairs, strict=True))
    compare(name, *best, least)


@cache
def speakers(corpus):
    """The clips of the first three speakers, with their samples."""
    clips = decoded(corpus, count=100)
    return [list(own) for _, own in groupby(clips, lambda pair: pair[0].speaker)][:3]


def short_clips(args):
    clips = sorted((args.speech / "mandarin-cv").rglob("*.opus"))[::9]
    race(args, f"identify, {len(clips)} clips", *KOUYIN, "identify", *clips, "--json", least=1.4)


def training(args):
    """It does more than before, and may take twice as long."""
    corpus = (args.speech / "mandarin-cv", "--clips-per-speaker", 4)
    race(args, "train neural", *KOUYIN, "train", *corpus, "--out", "{out}/model.kouyin", least=0.5)


def two_people(args):
    first, second, _ = speakers(args.speech / "mandarin-cv")
    turns = [clip for pair in zip(first, cycle(second)) for clip in pair]
    with cold_cache() as scratch:
        command = (*KOUYIN, "identify", write_long(scratch / "talk.wav", turns, 1800), "--json")
        old = once(args.checkout, command)
        compare("half an hour of two people", old, once(HERE, command), 2.5)
        compare("the same with --by-voice", old, once(HERE, (*command, "--by-voice")), 2.5)


def live_calls(args):
    """Only the calls themselves are timed, on one core, as in a busy server."""
    with cold_cache() as scratch:
        calls = [
            write_long(scratch / f"{number}.wav", own, 60)
            for number, own in enumerate(speakers(args.speech / "mandarin-cv"))
        ]
        command = (sys.executable, "-c", ONE_CORE + STREAM, *calls)
        old, new = (once(source, command) for source in (args.checkout, HERE))
    show("live calls held at once", float(old.output) / float(new.output), least=1.5, unit="x")
    for side, took in (("before", old), ("now", new)):
        print(f"  {side:6} {float(took.output):7.4f} s of CPU a second of call {took.mib:5.0f} MiB")


def papers(args):
    """Both identify with the model that the earlier release trained."""
    with cold_cache() as scratch:
        clips = decoded(args.speech / "mandarin-cv", 3, 2)
        corpus = write_corpus(scratch / "corpus", clips, args.clips)
        for method in args.methods:
            train = (*KOUYIN, "train", corpus, "--method", method, "--out")
            old = once(args.checkout, (*train, model := scratch / f"{method}.kouyin"))
            new = once(HERE, (*train, "{out}/model.kouyin"))
            compare(f"{method}: train on {args.clips:,} clips of 2 s", old, new, 1.6)
            identify = (*KOUYIN, "identify", corpus, "--model", model, "--out", "{out}/rows.jsonl")
            race(args, f"{method}: identify them", *identify, least=1.6)


def pitch(args):
    model = HERE / "tests/methods/stored/gmm-svm.kouyin"
    commands = {
        "identify with gmm-svm": ("identify", SAMPLE, "--model", model),
        "export contours": ("export", SAMPLE, "--what", "contours", "--out", "{out}/features"),
        "explain": ("explain", SAMPLE, "--out", "{out}/page.html"),
    }
    for name, words in commands.items():
        race(args, f"{name}, one short file", *KOUYIN, *words, least=2, rounds=2)


def prepare(args):
    """Fetch each side's encoder, and let numba compile."""
    program = "import numpy, kouyin.features as f; f.pitch(numpy.sin(numpy.arange(999)), 16000)"
    for source in (args.checkout, HERE):
        run(*KOUYIN, "download", PYTHONPATH=source / "src")
        run(sys.executable, "-c", program, PYTHONPATH=source / "src")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--clips", type=int, default=1500, help="for the papers' methods")
    parser.add_argument(
        "--methods", nargs="+", choices=methods.NAMES, default=["mfcc-gmm", "gmm-svm"]
    )
    rows = pitch, short_clips, training, two_people, live_calls, papers
    parts = {part.__name__: part for part in rows}
    choose(parser, parts, prepare)
