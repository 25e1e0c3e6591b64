"""Spreading work over threads, with a bounded amount in flight."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from kouyin.errors import check_range

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int | None], None]
"""Told the name of a step, how much of it is done, and its total if that is known."""

_STOPS: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_LIMIT: ContextVar[int] = ContextVar("limit", default=sys.maxsize)


def quiet(step: str, done: int, total: int | None) -> None:
    """The progress hook that shows nothing."""


@contextmanager
def cancelled_by(stop: threading.Event) -> Iterator[None]:
    """Once `stop` is set, `check_cancelled` raises in this block and in the jobs that it starts."""
    token = _STOPS.set((*_STOPS.get(), stop))
    try:
        yield
    finally:
        _STOPS.reset(token)


def check_cancelled() -> None:
    """Raise `CancelledError` in a job whose caller has gone. Long loops call this at each turn."""
    if any(stop.is_set() for stop in _STOPS.get()):
        raise CancelledError


@contextmanager
def limit_workers(count: int | None) -> Iterator[None]:
    """Hold all the work of this block, and of the jobs that it starts, to `count` cores.

    Thread pools and the encoder ask `cores`, and BLAS gets one thread. None sets no new limit.
    """
    if count is not None:
        check_range("workers", count, 1, whole=True)
    token = _LIMIT.set(min(_LIMIT.get(), count or sys.maxsize))
    try:
        with single_blas:
            yield
    finally:
        _LIMIT.reset(token)


def cores() -> int:
    """How many cores the caller may use."""
    return min(_LIMIT.get(), _available_cores())


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), _cpu_quota())
    return os.cpu_count() or 1


@cache
def _cpu_quota(root: Path = Path("/")) -> int:
    """The tightest quota, in whole cores, of this process's control groups and their parents."""
    quotas, memberships = [sys.maxsize], []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        if "cpu" in controllers.split(","):  # version 1
            mount, files = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            mount, files = controllers, ["cpu.max"]
        for group in (own := Path(name.lstrip("/")), *own.parents):
            folder = root / "sys/fs/cgroup" / mount / group
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                quota, period = (int(n) for f in files for n in (folder / f).read_text().split())
                quotas.append(math.ceil(quota / period) if quota > 0 else sys.maxsize)
    return min(quotas)


@dataclass(frozen=True)
class Workers:
    """An executor, and how many jobs it runs at once."""

    executor: Executor
    count: int

    def submit_all(
        self, job: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Future[Outcome]]]:
        """Yield each item with its future, in order, staying only a little ahead of the reader."""
        flying: deque[tuple[Item, Future[Outcome]]] = deque()
        try:
            for item in items:
                flying.append((item, self.executor.submit(job, item)))
                if len(flying) >= 4 * self.count:
                    yield flying.popleft()
            while flying:
                yield flying.popleft()
        finally:
            for _, future in flying:
                future.cancel()

    def map(self, job: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        return (future.result() for _, future in self.submit_all(job, items))


class _SingleBlas:
    """Holds BLAS to one thread while any thread is inside.

    Its own threads would fight with ours, and their number would change the last digits.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._controller: Any = None
        self._modules = 0
        self._limits: list[Any] = []

    def __enter__(self) -> None:
        with self._lock:
            # The controller only finds libraries that are loaded, and SciPy brings its own later.
            if stale := self._modules != len(sys.modules):
                import numpy  # noqa: F401
                from threadpoolctl import ThreadpoolController

                self._controller, self._modules = ThreadpoolController(), len(sys.modules)
            if stale or not self._inside:
                self._limits.append(self._controller.limit(limits=1, user_api="blas"))
                self._hand_over()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            while self._limits and not self._inside:
                self._limits.pop().restore_original_limits()
                self._hand_over()

    @staticmethod
    def _hand_over() -> None:
        """threadpoolctl obeys only the thread that last set a limit, and any may be next."""
        from threadpoolctl import OpenBLASController

        OpenBLASController.clear_controlling_thread()


single_blas = _SingleBlas()


@cache
def keep_freed_memory() -> None:
    """Stop glibc from giving back every array of a few megabytes, only to fault it in again.

    That took a fifth of the time on short clips. It keeps twice the largest block yet freed.
    """
    bytes(8 << 20)


class _Threads(ThreadPoolExecutor):
    """Runs each job in the context of its caller, until `stop` is set."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.stop, self._count = threading.Event(), count

    def submit(self, job: Callable[..., Outcome], /, *args: Any, **named: Any) -> Future[Outcome]:
        with cancelled_by(self.stop):
            context = copy_context()
        context.run(_LIMIT.set, min(_LIMIT.get(), self._count))
        return super().submit(context.run, partial(job, *args, **named))


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """Threads of this process: by default, one a core. An exception cancels their jobs."""
    count = min(count or cores(), _LIMIT.get())
    threads = _Threads(count)
    keep_freed_memory()
    with single_blas:
        try:
            yield Workers(threads, count)
            threads.shutdown()
        except BaseException as error:
            threads.stop.set()  # a running job may be hours of audio that nobody wants any more
            threads.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise
