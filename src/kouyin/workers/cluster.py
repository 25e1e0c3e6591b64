"""The workers of a Dask cluster, which may come, go, crash or be set up wrongly."""

import hashlib
import importlib
import logging
import os
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import WeakSet

import cloudpickle
import distributed
from distributed.client import ClosedClientError

from kouyin.errors import AudioError, KouyinError, UsageError
from kouyin.words import Notice, notice
from kouyin.workers.local import Item, Outcome, Workers
from kouyin.workers.processes import Done, as_future, attempt

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 120  # a scheduler that is silent for longer is frozen
_RESTART_SECONDS = 15  # how long to wait for a usable worker when there are only unusable ones
_MOST_IN_A_TASK = 64
_LOST = (OSError, CancelledError, ClosedClientError)
_LOG = logging.getLogger("kouyin")

_Job = Callable[[Any], Any]

_SOURCES = sorted(p for p in Path(__file__).parents[1].rglob("*") if p.suffix in (".py", ".toml"))
SOURCE_DIGEST = hashlib.sha256("".join(p.read_text("utf-8") for p in _SOURCES).encode()).digest()
"""Taken on import, since a worker keeps running its old code after an upgrade."""


def _plugin(job: _Job) -> distributed.WorkerPlugin:
    """Holds a job and its model. The scheduler hands it to every worker that ever joins."""
    pickled, module, digest = cloudpickle.dumps(job), __name__, SOURCE_DIGEST

    # A local class travels with its code, so it runs on a worker with any kouyin or with none.
    class Plugin(distributed.WorkerPlugin):
        def setup(self, worker: Any) -> None:
            self.address, self.fault = worker.address, {}
            try:
                self.module = importlib.import_module(module)
                if getattr(self.module, "SOURCE_DIGEST", None) == digest:
                    self.job = pickle.loads(pickled)
                else:
                    self.fault = {"reason": "worker_other_code"}
            except Exception as error:
                self.fault = {"reason": "worker_cannot_load", "detail": str(error)}

        def run(self, items: bytes) -> Any:
            if self.fault:
                return self.address, self.fault, [], []
            return self.address, None, *self.module.run(self.job, pickle.loads(items))

    return Plugin()


def run(job: _Job, items: list[Any]) -> tuple[list[Done], list[str]]:
    """On a worker: what came of each item, and which of their files could not be read."""
    unreadable = _unreadable(items)  # before and after, since a mount may come or go meanwhile
    return [attempt(job, item) for item in items], unreadable + _unreadable(items)


def _unreadable(item: object) -> list[str]:
    """An item's files are the absolute paths in it, within tuples and lists at any depth."""
    if isinstance(item, tuple | list):
        return [path for part in item for path in _unreadable(part)]
    is_path = isinstance(item, str | Path) and Path(item).is_absolute()
    return [str(item)] if is_path and not _is_readable(str(item)) else []


def _is_readable(path: str) -> bool:
    with suppress(ValueError):  # no file can have that name
        return os.access(path, os.R_OK)
    return False


class _Client(distributed.Client):
    """Dask's own waits for a frozen scheduler never end."""

    patience: float = _ANSWER_SECONDS

    def sync(self, func: Any, *args: Any, callback_timeout: Any = None, **named: Any) -> Any:
        seconds = callback_timeout or self.patience
        return super().sync(func, *args, callback_timeout=seconds, **named)


@dataclass(eq=False)
class _Task:
    job: _Job
    items: list[Any]
    future: distributed.Future = field(init=False)
    allowed: set[str] | None = None
    """The workers that may run it, once some are excluded."""
    done: list[Done] | None = None
    """Empty if Dask gave up, after the task was on several workers when they died."""


class _Dispatcher:
    """Sends tasks, and sends them again until a usable worker has answered."""

    def __init__(self, client: _Client) -> None:
        self.client = client
        self.plugins: dict[_Job, str] = {}
        self.tasks: WeakSet[_Task] = WeakSet()
        self._excluded: dict[str, Notice] = {}
        self._threads: dict[str, int] = {}
        self._counted = self._hopeful = time.monotonic() - 1

    def usable(self) -> dict[str, int]:
        """The threads of each worker that is not excluded. Asking shows a frozen scheduler."""
        if time.monotonic() - self._counted >= 1:
            with self._connected():
                self._threads, self._counted = self.client.nthreads(), time.monotonic()
            if not self._threads or self._threads.keys() - self._excluded.keys():
                self._hopeful = self._counted
            elif self._counted - self._hopeful > _RESTART_SECONDS:
                address, cause = self._excluded.popitem()
                raise KouyinError(notice("no_usable_worker", address=address, cause=cause))
        return {k: count for k, count in self._threads.items() if k not in self._excluded}

    def submit(self, task: _Task) -> _Task:
        task.allowed = set(self.usable()) if self._excluded else None
        with self._connected():
            if task.job not in self.plugins:
                name = self.plugins[task.job] = f"kouyin-{uuid.uuid4().hex}"
                self.client.register_plugin(_plugin(task.job), name=name)
            name, items = self.plugins[task.job], cloudpickle.dumps(task.items)
            task.future = self.client.submit(
                lambda: distributed.get_worker().plugins[name].run(items),  # type: ignore[attr-defined]
                key=f"kouyin-{uuid.uuid4().hex}",
                workers=None if task.allowed is None else list(task.allowed) or ["nobody"],
            )
        self.tasks.add(task)
        return task

    def finishes_soon(self, task: _Task) -> bool:
        if task.done is None and not task.future.done():
            with self._connected(), suppress(TimeoutError):
                distributed.wait(task.future, timeout=1)
            for other in list(self.tasks) if self._excluded else ():
                self._poll(other)
        self._poll(task)
        return task.done is not None

    def alone(self, job: _Job, item: Any) -> Done:
        """Dask blames all that a dead worker held. Only running alone shows the culprit."""
        for task in list(self.tasks):
            self._wait(task)
        done = self._wait(self.submit(_Task(job, [item])))
        return done[0] if done else (None, AudioError(notice("worker_crashed")), 1)

    def _wait(self, task: _Task) -> list[Done] | None:
        while not self.finishes_soon(task):
            self.usable()
        return task.done

    def _poll(self, task: _Task) -> None:
        if task.done is not None:
            return
        if not task.future.done():
            usable = self.usable() if task.allowed is not None else {}
            if usable and usable.keys().isdisjoint(task.allowed or ()):  # its workers have left
                self.submit(task)
            return
        try:
            with self._connected():
                address, fault, done, unreadable = task.future.result()
        except distributed.KilledWorker:
            task.done = []
            return
        if not fault and (path := next(filter(_is_readable, unreadable), None)):
            fault = {"reason": "worker_cannot_read", "path": path}
        if not fault:
            task.done = done
            return
        if address not in self._excluded:
            cause = self._excluded[address] = notice(fault.pop("reason"), **fault)
            _LOG.warning(notice("worker_excluded", address=address, cause=cause))
        self.submit(task)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            with self.client.as_current():  # `distributed.wait` looks for the current client
                yield
        except TimeoutError as error:
            seconds = self.client.patience
            raise KouyinError(f"the Dask cluster has not answered for {seconds:g} s") from error
        except Exception as error:
            if isinstance(error, _LOST) or self.client.status != "running":
                raise KouyinError("the connection to the Dask cluster was lost") from error
            raise


@dataclass(frozen=True)
class _Cluster(Workers):
    """A `count` of 0 follows the size of the cluster."""

    dispatcher: _Dispatcher

    def submit_all(
        self, job: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Future[Outcome]]]:
        """An item that kills its worker every time fails with an `AudioError`.

        A worker is not used if it has other code, or cannot read an absolute path in an item
        that this machine can read.
        """
        waiting, dispatcher, size = iter(items), self.dispatcher, 1
        flying: deque[_Task] = deque()
        while True:
            present = sum(dispatcher.usable().values())
            threads = self.count or present or 1
            while len(flying) < 4 * threads and (chunk := list(islice(waiting, size))):
                flying.append(dispatcher.submit(_Task(job, chunk)))
            if not flying:
                return
            if not dispatcher.finishes_soon(flying[0]):
                continue  # workers may have joined meanwhile
            task = flying.popleft()
            done = task.done or [dispatcher.alone(job, item) for item in task.items]
            # Short clips travel together, so that the scheduler sees at most 100 tasks a second.
            each = sum(seconds for *_, seconds in done) / len(done)
            size = min(2 * size, _MOST_IN_A_TASK, 1 + int(max(0.25, threads / 100) / (each + 1e-6)))
            yield from zip(task.items, map(as_future, done), strict=True)


@contextmanager
def cluster_workers(address: str, count: int | None = None) -> Iterator[Workers]:
    if not address.strip():  # Dask would start a cluster of its own
        raise UsageError("the scheduler's address is empty")
    try:
        client = _Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"{address} is not an address like tcp://host:8786: {error}") from error
    except (OSError, RuntimeError) as error:
        raise KouyinError(f"no Dask scheduler answers at {address}") from error
    dispatcher = _Dispatcher(client)
    try:
        if not dispatcher.usable():
            _LOG.warning("The scheduler at %s has no workers yet. Waiting for one.", address)
        yield _Cluster(client.get_executor(), count or 0, dispatcher)
    finally:
        client.patience = 2  # tidying up must neither hold up Ctrl-C nor hide why the run ended
        for name in dispatcher.plugins.values():
            with suppress(Exception):
                client.unregister_worker_plugin(name)
        with suppress(Exception):
            client.close(timeout=client.patience)
