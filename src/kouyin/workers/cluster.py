"""The workers of a Dask cluster, which may come, go and crash at any time."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from weakref import WeakSet

import distributed
from distributed.client import ClosedClientError

from kouyin.errors import AudioError, KouyinError, UsageError
from kouyin.workers.local import Item, Outcome, Workers

_CONNECT_SECONDS = 5
_MOST_IN_A_TASK = 64
_LOST = (OSError, CancelledError, ClosedClientError)
_LOG = logging.getLogger("kouyin")

_Job = Callable[[Any], Any]
_Done = tuple[Any, Exception | None, float]
"""What a job returned, what it raised, and the seconds that it took."""


@dataclass
class _Resident(distributed.WorkerPlugin):
    """Holds a job and its model. The scheduler hands it to every worker that ever joins."""

    job: _Job


def _run(name: str, items: list[Any]) -> list[_Done]:
    job = distributed.get_worker().plugins[name].job  # type: ignore[attr-defined]

    def attempt(item: Any) -> _Done:
        began = time.monotonic()
        try:
            return job(item), None, time.monotonic() - began
        except Exception as error:
            return None, error, time.monotonic() - began

    return list(map(attempt, items))


@dataclass(frozen=True)
class _Cluster(Workers):
    """A `count` of 0 follows the size of the cluster."""

    client: distributed.Client
    residents: dict[_Job, str] = field(default_factory=dict)
    tasks: WeakSet[distributed.Future] = field(default_factory=WeakSet)

    def submit_all(
        self, job: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Future[Outcome]]]:
        """An item that kills its worker every time fails with an `AudioError`."""
        waiting = iter(items)
        flying: deque[tuple[list[Item], distributed.Future]] = deque()
        size, threads, counted = 1, 1, -1.0
        while True:
            if time.monotonic() - counted > 1:
                threads, counted = self._threads(), time.monotonic()
            while len(flying) < 4 * threads and (chunk := list(islice(waiting, size))):
                flying.append((chunk, self._submit(job, chunk)))
            if not flying:
                return
            if not self._finishes_soon(flying[0][1]):
                continue  # workers may have joined meanwhile
            chunk, task = flying.popleft()
            done = self._collect(task) or [self._alone(job, item) for item in chunk]
            # Short clips travel together, so that the scheduler sees at most 100 tasks a second.
            each = sum(seconds for *_, seconds in done) / len(done)
            size = min(2 * size, _MOST_IN_A_TASK, 1 + int(max(0.25, threads / 100) / (each + 1e-6)))
            for item, (value, error, _) in zip(chunk, done, strict=True):
                future: Future[Outcome] = Future()
                future.set_exception(error) if error else future.set_result(value)
                yield item, future

    def _threads(self) -> int:
        with self._connected():
            return self.count or sum(self.client.nthreads().values()) or 1

    def _submit(self, job: _Job, items: list[Any]) -> distributed.Future:
        with self._connected():
            if job not in self.residents:
                name = self.residents[job] = f"kouyin-{uuid.uuid4().hex}"
                try:
                    self.client.register_plugin(_Resident(job), name=name)
                except ImportError as error:
                    raise KouyinError(f"install kouyin on the whole cluster: {error}") from error
            # Bound in a closure, the items are pickled as they are, never read as a task graph.
            name = self.residents[job]
            task = self.client.submit(lambda: _run(name, items), key=f"kouyin-{uuid.uuid4().hex}")
        self.tasks.add(task)
        return task

    def _finishes_soon(self, task: distributed.Future) -> bool:
        if not task.done():
            with self._connected(), suppress(TimeoutError):
                distributed.wait(task, timeout=1)
        return task.done()

    def _collect(self, task: distributed.Future) -> list[_Done] | None:
        """None if Dask gave up, after the task was on several workers when they died."""
        with self._connected(), suppress(distributed.KilledWorker):
            return task.result()
        return None

    def _alone(self, job: _Job, item: Any) -> _Done:
        """Dask blames all that a dead worker held. Only running alone shows the culprit."""
        with self._connected():
            distributed.wait(list(self.tasks))
        done = self._collect(self._submit(job, [item]))
        return done[0] if done else (None, AudioError("it killed its worker every time"), 1)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            with self.client.as_current():  # `distributed.wait` looks for the current client
                yield
        except Exception as error:
            if isinstance(error, _LOST) or self.client.status != "running":
                raise KouyinError("the connection to the Dask cluster was lost") from error
            raise


@contextmanager
def cluster_workers(address: str, count: int | None = None) -> Iterator[Workers]:
    if not address.strip():  # Dask would start a cluster of its own
        raise UsageError("the scheduler's address is empty")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"{address} is not an address like tcp://host:8786: {error}") from error
    except (OSError, RuntimeError) as error:
        raise KouyinError(f"no Dask scheduler answers at {address}") from error
    cluster = _Cluster(client.get_executor(), count or 0, client)
    try:
        if not client.nthreads():
            _LOG.warning("The scheduler at %s has no workers yet. Waiting for one.", address)
        yield cluster
    finally:
        for name in cluster.residents.values():
            with suppress(Exception):  # tidying up must not hide why the run ended
                client.unregister_worker_plugin(name)
        client.close()
