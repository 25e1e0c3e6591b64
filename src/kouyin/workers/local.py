"""Spreading work over threads, with a bounded amount in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int | None], None]
"""Told the name of a step, how much of it is done, and its total if that is known."""

_STOPS: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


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


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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

    def __enter__(self) -> None:
        with self._lock:
            if self._controller is None:
                import numpy  # noqa: F401  (the controller only finds libraries that are loaded)
                from threadpoolctl import ThreadpoolController

                self._controller = ThreadpoolController()
            if not self._inside:
                self._limits = self._controller.limit(limits=1, user_api="blas")
                self._hand_over()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()
                self._hand_over()

    @staticmethod
    def _hand_over() -> None:
        """threadpoolctl obeys only the thread that last set a limit, and any may be next."""
        from threadpoolctl import OpenBLASController

        OpenBLASController.clear_controlling_thread()


single_blas = _SingleBlas()


class _Threads(ThreadPoolExecutor):
    """Runs each job in the context of its caller, until `stop` is set."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.stop = threading.Event()

    def submit(self, job: Callable[..., Outcome], /, *args: Any, **named: Any) -> Future[Outcome]:
        with cancelled_by(self.stop):
            return super().submit(copy_context().run, job, *args, **named)


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """Threads of this process: by default, one a core. An exception cancels their jobs."""
    count = count or cores()
    threads = _Threads(count)
    with single_blas:
        try:
            yield Workers(threads, count)
            threads.shutdown()
        except BaseException as error:
            threads.stop.set()  # a running job may be hours of audio that nobody wants any more
            threads.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise
