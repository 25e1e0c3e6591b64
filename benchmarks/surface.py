"""Every feature through every interface, with peak memory: a short clip, a long file, a big corpus.

    python benchmarks/surface.py CORPUS [--only PART...] [--minutes 60] [--clips 18000] [--cut 2]

The inputs are made from CORPUS. Each row is a whole process with a cold feature cache, except for
HTTP, which is a request to a running server.
"""

import argparse
import sys
from contextlib import contextmanager
from functools import cache

from common import KOUYIN, STREAM, choose, cold_cache, run, timed
from scratch_corpora import decoded, write_corpus, write_long
from service import post, serving

import kouyin
from kouyin import methods


def row(name, interface, seconds, mib):
    print(f"{name:34} {interface:8} {seconds:8.2f} s {mib:6.0f} MiB", flush=True)


def command(name, *words, **options):
    took = run(*KOUYIN, *words, **options)
    row(name, "command", took.seconds, took.mib)


def python(name, code, path, **env):
    took = run(sys.executable, "-c", f"import kouyin; path = {str(path)!r}\n{code}", path, **env)
    row(name, "Python", took.seconds, took.mib)


@cache
def small_model(corpus, method):
    return kouyin.train(corpus, method=method, clips_per_speaker=1)


def recording(args, seconds):
    with cold_cache() as scratch:
        sources = decoded(args.corpus, 3 if seconds > 60 else 200)
        path = write_long(scratch / "recording.wav", sources, seconds)
        command("identify", "identify", path)
        command("identify by voice", "identify", path, "--by-voice")
        python("identify", "kouyin.load().identify(path)", path)
        python("stream, 20 ms packets", STREAM, path)
        with serving(None, "--max-seconds", "9000", "--max-megabytes", "300") as (address, server):
            body = path.read_bytes()

            def request():
                assert post(address, body) == 200

            row("identify", "HTTP", timed(request), server.memory_info().rss / 2**20)
        command("explain", "explain", path, "--out", scratch / "page.html")
        command("export", "export", path, "--out", scratch / "features")
        for method in (name for name in args.methods if name != "neural"):
            small_model(args.corpus, method).save(model := scratch / "model.kouyin")
            command(f"identify, {method}", "identify", path, "--model", model)


def short(args):
    recording(args, 6)


def long(args):
    recording(args, 60 * args.minutes)


@contextmanager
def big_corpus(args):
    with cold_cache() as scratch:
        clips = decoded(args.corpus, 1, args.cut)
        yield scratch, write_corpus(scratch / "corpus", clips, args.clips)


def corpus(args):
    with big_corpus(args) as (scratch, folder):
        command("inspect", "inspect", folder, status=None)
        command("export contours", "export", folder, "--what", "contours", "--out", scratch / "csv")


def training(args):
    with big_corpus(args) as (scratch, folder):
        for method in args.methods:
            model, chosen = scratch / f"{method}.kouyin", (folder, "--method", method)
            with cold_cache() as features:
                cached = {"KOUYIN_CACHE": features}
                command(f"train {method}", "train", *chosen, "--out", model, **cached)
                if method in args.evaluate:
                    again = f"kouyin.train(path, method={method!r})"
                    python("  again, warm cache", again, folder, **cached)
                    report = ("evaluate", *chosen, "--report", scratch / "report.html")
                    command("  evaluate and report, warm cache", *report, **cached)
            results = ("--model", model, "--out", model.with_suffix(".jsonl"))
            command("  identify to a file", "identify", folder, *results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--clips", type=int, default=18_000)
    parser.add_argument("--cut", type=float, help="shorten the corpus's clips to these seconds")
    parser.add_argument("--methods", nargs="+", default=methods.NAMES)
    parser.add_argument("--evaluate", nargs="*", default=methods.NAMES, help="of those methods")
    run(*KOUYIN, "download")
    choose(parser, {part.__name__: part for part in (short, long, corpus, training)})
