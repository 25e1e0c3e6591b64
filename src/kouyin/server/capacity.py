"""A bounded number of clients, taking turns on threads."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from kouyin.errors import KouyinError
from kouyin.words import notice
from kouyin.workers import cancelled_by

Outcome = TypeVar("Outcome")


class Capacity:
    """Uploads and calls each have their own, so that a long file never stalls a call."""

    def __init__(self, workers: int, places: int) -> None:
        self.threads, self.places, self._workers = ThreadPoolExecutor(workers), places, workers
        self.taken = self._jobs = 0

    @property
    def waiting(self) -> int:
        """Jobs that have no thread yet."""
        return max(0, self._jobs - self._workers)

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self.places:
            raise KouyinError(notice("busy"))
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, job: Callable[[], Outcome]) -> Outcome:
        """Cancelling this drops a job that waits, and stops one that has begun."""
        unwanted = threading.Event()
        self._jobs += 1
        try:
            return await asyncio.wrap_future(self.threads.submit(cancelled_by(unwanted)(job)))
        finally:
            unwanted.set()
            self._jobs -= 1
