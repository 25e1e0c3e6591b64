"""Every feature through every interface, with peak memory: a short clip, a long file, a big corpus.

    python benchmarks/surface.py CORPUS [--only PART...] [--minutes 60] [--clips 18000]

The inputs are made from CORPUS. Each row is a whole process with a cold feature cache, except for
HTTP, which is a request to a running server.
"""

import argparse
import sys

from common import KOUYIN, choose, cold_cache, run, timed
from scratch_corpora import decoded, write_corpus, write_long
from service import post, serving

from kouyin import methods

STREAM = """
stream, audio = kouyin.load().stream(), open(path, "rb")
audio.seek(44)
while packet := audio.read(640):
    stream.feed(packet)
stream.finish()
"""


def row(name, interface, seconds, mib):
    print(f"{name:34} {interface:8} {seconds:8.2f} s {mib:6.0f} MiB", flush=True)


def command(name, *words, **environment):
    took = run(*KOUYIN, *words, **environment)
    row(name, "command", took.seconds, took.mib)


def python(name, code, path, **environment):
    took = run(sys.executable, "-c", f"import kouyin; path = {str(path)!r}\n{code}", **environment)
    row(name, "Python", took.seconds, took.mib)


def recording(args, seconds):
    with cold_cache() as scratch:
        path = write_long(
            scratch / "recording.wav", decoded(args.corpus, 3 if seconds > 60 else 200), seconds
        )
        command("identify", "identify", path)
        python("identify", "kouyin.load().identify(path)", path)
        python("stream, 20 ms packets", STREAM, path)
        with serving(None, "--max-seconds", "9000", "--max-megabytes", "300") as (address, server):
            body = path.read_bytes()

            def request():
                assert post(address, body) == 200

            row("identify", "HTTP", timed(request), server.memory_info().rss / 2**20)
        command("explain", "explain", path, "--out", scratch / "page.html")
        command("export", "export", path, "--out", scratch / "features")


def short(args):
    recording(args, 6)


def long(args):
    recording(args, 60 * args.minutes)


def corpus(args):
    with cold_cache() as scratch:
        folder = write_corpus(scratch / "corpus", decoded(args.corpus, args.step), args.clips)
        command("inspect", "inspect", folder)
        for method in args.methods:
            model = scratch / f"{method}.kouyin"
            with cold_cache() as cache:
                command(
                    f"train {method}",
                    "train",
                    folder,
                    "--method",
                    method,
                    "--out",
                    model,
                    KOUYIN_CACHE=cache,
                )
                python(
                    "  again, warm cache",
                    f"kouyin.train(path, method={method!r})",
                    folder,
                    KOUYIN_CACHE=cache,
                )
                if method == args.methods[0]:
                    report = ("--method", method, "--report", scratch / "report.html")
                    command(
                        "  evaluate and report, warm cache",
                        "evaluate",
                        folder,
                        *report,
                        KOUYIN_CACHE=cache,
                    )
            command(
                "  identify to a file",
                "identify",
                folder,
                "--model",
                model,
                "--out",
                model.with_suffix(".jsonl"),
            )
        command(
            "export pitch and contours",
            "export",
            folder,
            "--what",
            "pitch,contours",
            "--out",
            scratch / "features",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--clips", type=int, default=18_000)
    parser.add_argument("--step", type=int, default=1, help="use every n-th clip as the source")
    parser.add_argument("--methods", nargs="+", default=methods.NAMES)
    run(*KOUYIN, "download")
    choose(parser, {part.__name__: part for part in (short, long, corpus)})
