"""Big runs: Dask against local threads, and peak memory as the input grows.

    python benchmarks/big_runs.py CORPUS [dask] [hours] [files] [listed] [--model FILE]

Run it on an idle machine. Each peak is that of a whole `kouyin identify --out` process.
"""

import argparse
import csv
import json
import sys
import tempfile
import time
import wave
from itertools import cycle, islice
from pathlib import Path

from common import KOUYIN, run, show

import kouyin
from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.batch import identify_all
from kouyin.corpus import read_corpus
from kouyin.workers import cores


def dask(paths, model, scale, scratch):
    from distributed import LocalCluster

    paths, model = list(islice(cycle(paths), round(200 * scale))), kouyin.load(model)
    seconds = sum(len(block) for path in paths for block in Recording(path).samples()) / RATE
    with LocalCluster(
        n_workers=1,
        threads_per_worker=cores(),
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        places = {"local": None, "Dask": cluster.scheduler_address}
        speeds, results = dict.fromkeys(places, 0), []
        for _ in range(3):  # the best counts, as the first also loads the encoder
            for name, scheduler in places.items():
                began = time.perf_counter()
                results.append(list(identify_all(paths, model, scheduler=scheduler)))
                speeds[name] = max(speeds[name], seconds / (time.perf_counter() - began))
    share = speeds["Dask"] / speeds["local"]
    show(f"Dask on {len(paths)} clips, times real time", speeds["Dask"])
    show("  over the local run", share, least=0.85, unit="x")
    show("  runs whose results differ", sum(found != results[0] for found in results), most=0)
    core_hours = 10_000 * cores() / speeds["Dask"]
    print(f"10,000 hours of audio, at Dask's rate on {cores()} cores: {core_hours:.0f} core-hours")


def hours(paths, model, scale, scratch):
    def recording(minutes):
        left = round(minutes * 60 * RATE)
        with wave.open(str(file := scratch / f"{minutes}.wav"), "wb") as out:
            out.setparams((1, 2, RATE, 0, "NONE", ""))
            for block in (block for path in cycle(paths) for block in Recording(path).samples()):
                out.writeframes((block[:left].clip(-1, 1) * 32767).astype("<i2").tobytes())
                if (left := left - len(block)) <= 0:
                    break
        return file, 1

    compare("minutes of audio", recording, 10 * scale, 180 * scale, model)


def files(paths, model, scale, scratch):
    def table(count):
        return write_table(scratch / f"files-{count}.csv", islice(cycle(paths), count)), count

    compare("files", table, round(500 * scale), round(5000 * scale), model)


def listed(paths, model, scale, scratch):
    def table(count):
        missing = (f"missing/{number}.wav" for number in range(count))
        return write_table(scratch / f"listed-{count}.csv", missing), count

    small, large = round(100_000 * scale), round(1_000_000 * scale)
    compare("listed clips", table, small, large, model, readable=False)


def write_table(file, paths):
    with file.open("w", encoding="utf-8", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["path"])
        writer.writerows([path] for path in paths)
    return file


def compare(unit, make, small, large, model, readable=True):
    low, high = (peak_mib(*make(size), model, readable) for size in (small, large))
    show(f"peak memory, {large:,.10g} {unit}", high, unit=" MiB")
    show(f"  over {small:,.10g} {unit}", high / low, most=1.2, unit="x")


def peak_mib(given, rows, model, readable):
    out = given.with_suffix(".jsonl")
    options = ["--model", model] if model else []
    took = run(*KOUYIN, "identify", given, "--out", out, *options, status=int(not readable))
    with out.open("rb") as lines:
        found = sum((json.loads(line)["status"] != "error") == readable for line in lines)
    if found != rows:
        sys.exit(f"{found} of {rows} rows are as expected")
    return took.mib


def main():
    parts = {part.__name__: part for part in (dask, hours, files, listed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--model", help="by default, the built-in one")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    given = parser.parse_intermixed_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    paths = [clip.path for clip in read_corpus(given.corpus.absolute())]
    for name in given.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](paths, given.model, given.scale, Path(scratch))


if __name__ == "__main__":
    main()
