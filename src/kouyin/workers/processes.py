"""Processes of this machine, for many jobs so light that threads would wait on Python's lock.

`multiprocessing` would run the user's script again in each, and leave them behind if it is killed.
These read from a pipe, and end when it does.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any

from kouyin.errors import KouyinError
from kouyin.words import notice
from kouyin.workers.local import Item, Outcome, Workers, keep_freed_memory, limit_workers

FEWEST_ITEMS = 200
"""Threads finish fewer in about the time that a process takes to start."""
_TASK_SECONDS, _MOST_IN_A_TASK = 0.1, 16
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

Done = tuple[Any, Exception | None, float]
"""What a job returned, what it raised, and the seconds that it took."""


def attempt(job: Callable[[Any], Any], item: Any) -> Done:
    began = time.monotonic()
    try:
        return job(item), None, time.monotonic() - began
    except Exception as error:
        return None, error, time.monotonic() - began


def as_future(done: Done) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(done[1]) if done[1] else future.set_result(done[0])
    return future


@dataclass(frozen=True)
class Processes(Workers):
    """Each of the executor's threads hands items to a process. Jobs and items must pickle."""

    stack: ExitStack
    """Closing it ends the processes."""

    def submit_all(
        self, job: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Future[Outcome]]]:
        rest = iter(items)
        first = list(islice(rest, FEWEST_ITEMS))
        if len(first) < FEWEST_ITEMS or self.count == 1:
            yield from super().submit_all(job, chain(first, rest))
            return
        waiting, size, pickled = chain(first, rest), 1, pickle.dumps(job)
        idle: SimpleQueue[_Process] = SimpleQueue()

        def send(task: list[Item]) -> list[Done]:
            process = idle.get()
            try:
                return process.run(task)
            finally:
                idle.put(process)

        for _ in range(self.count):
            idle.put(self.stack.enter_context(closing(_Process(pickled))))
        tasks = iter(lambda: list(islice(waiting, size)), [])
        for task, future in super().submit_all(send, tasks):
            done = future.result()
            each = sum(seconds for *_, seconds in done) / len(done)
            size = min(_MOST_IN_A_TASK, 1 + int(_TASK_SECONDS / (each + 1e-6)))
            yield from zip(task, map(as_future, done), strict=True)


class _Process:
    def __init__(self, job: bytes) -> None:
        self._unsent = job
        self._child: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # or each would start one a core
            start_new_session=True,  # Ctrl-C is for the caller
        )

    def run(self, items: list[Any]) -> list[Done]:
        message, self._unsent = self._unsent + pickle.dumps(items), b""
        try:
            self._child.stdin.write(message)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise KouyinError(notice("process_died")) from error

    def close(self) -> None:
        with suppress(OSError), self._child:
            self._child.kill()


def serve() -> None:
    """In a worker: read a job, then answer each list of items until the caller has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the answers
    keep_freed_memory()
    with suppress(EOFError, BrokenPipeError), answers:
        job = pickle.load(requests)
        with limit_workers(1):
            while True:
                pickle.dump([attempt(job, item) for item in pickle.load(requests)], answers)
                answers.flush()
