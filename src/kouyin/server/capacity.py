"""A bounded number of clients, taking turns on threads."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException

Outcome = TypeVar("Outcome")


class Capacity:
    """Uploads and calls each have their own, so that a long file never stalls a call."""

    def __init__(self, workers: int, places: int) -> None:
        self.threads, self._free = ThreadPoolExecutor(workers), places

    @contextmanager
    def place(self) -> Iterator[None]:
        if self._free <= 0:
            raise HTTPException(503, "the server is busy: try again shortly", {"Retry-After": "1"})
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

    async def run(self, job: Callable[[], Outcome]) -> Outcome:
        return await asyncio.wrap_future(self.threads.submit(job))
