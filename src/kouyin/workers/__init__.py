"""Spreading work over cores or a cluster, with a bounded amount in flight."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from kouyin.errors import UsageError
from kouyin.workers.local import (
    Progress,
    Workers,
    cancelled_by,
    check_cancelled,
    cores,
    limit_workers,
    local_workers,
    quiet,
    single_blas,
)
from kouyin.workers.processes import Processes

__all__ = [
    "Progress",
    "Workers",
    "cancelled_by",
    "check_cancelled",
    "cores",
    "limit_workers",
    "local_workers",
    "open_workers",
    "quiet",
    "single_blas",
]


@contextmanager
def open_workers(
    count: int | None = None, scheduler: str | None = None, *, light: bool = False
) -> Iterator[Workers]:
    """The workers of the Dask scheduler at that address, or else local ones.

    `light` jobs hold Python's lock for much of their time, so a long run of them gets processes.
    """
    if scheduler is None:
        with local_workers(count) as threads, ExitStack() as stack:
            yield Processes(threads.executor, threads.count, stack) if light else threads
        return
    if not find_spec("distributed"):
        raise UsageError(
            "a scheduler needs Dask: pip install '.[cluster]' in kouyin's source folder"
        )
    from kouyin.workers.cluster import cluster_workers

    with cluster_workers(scheduler, count) as cluster:
        yield cluster
