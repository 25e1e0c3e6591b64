"""What the benchmarks share: timing a command, and printing a figure beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kouyin.files import cache_folder

KOUYIN = [sys.executable, "-m", "kouyin"]
# Feeds 16 kHz WAV files as live calls in packets of 20 ms, and prints the CPU time a second.
STREAM = """
import sys, time, kouyin
model, packets, start = kouyin.load(), 0, time.process_time()
for path in sys.argv[1:]:
    stream, audio = model.stream(), open(path, "rb")
    audio.seek(44)
    while packet := audio.read(640):
        stream.feed(packet)
        packets += 1
    stream.finish()
print((time.process_time() - start) / packets * 50)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    mib: float
    output: str


# A child's peak memory starts at its parent's, so commands are started from a small process.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss, status)
"""


def run(*command, status=0, **environment):
    """Wall time, CPU time, peak memory (of its largest process) and stdout of a command."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)],
        capture_output=True,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        text=True,
    )
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, cpu, peak, ended = map(float, last.split())
    if status is not None and ended != status:
        raise SystemExit(f"failed: {' '.join(map(str, command))[:300]}\n{done.stderr[-2000:]}")
    return Run(seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), output)


def timed(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


@contextmanager
def cold_cache():
    """A scratch folder that serves as a cache with encoders but no features."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "encoders").symlink_to(cache_folder() / "encoders")
        yield Path(name)


def show(name, value, *, least=None, most=None, unit=""):
    verdict = ""
    if least is not None:
        verdict = f"(at least {least:g}{unit}: {'met' if value >= least else 'MISSED'})"
    if most is not None:
        verdict = f"(at most {most:g}{unit}: {'met' if value <= most else 'MISSED'})"
    print(f"{name:58} {value:8.4g}{unit} {verdict}", flush=True)


def choose(parser, parts, prepare=lambda args: None):
    """Run the parts that the command line names, or all of them."""
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    prepare(args)
    for name in args.only:
        print(f"\n{name}", flush=True)
        parts[name](args)
