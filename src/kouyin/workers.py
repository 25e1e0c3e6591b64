"""Spreading work over cores or a cluster, with a bounded amount in flight."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int | None], None]
"""Told the name of a step, how much of it is done, and its total if that is known."""


def quiet(step: str, done: int, total: int | None) -> None:
    """The progress hook that shows nothing."""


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


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """One thread a core. BLAS is held to one thread meanwhile, or the two kinds would fight."""
    from threadpoolctl import threadpool_limits

    count = count or cores()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as executor:
        yield Workers(executor, count)
