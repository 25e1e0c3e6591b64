"""Spreading work over cores or a cluster, with a bounded amount in flight."""

from contextlib import AbstractContextManager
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


def open_workers(
    count: int | None = None, scheduler: str | None = None
) -> AbstractContextManager[Workers]:
    """The workers of the Dask scheduler at that address, or else local ones."""
    if scheduler is None:
        return local_workers(count)
    if not find_spec("distributed"):
        raise UsageError(
            "a scheduler needs Dask: pip install '.[cluster]' in kouyin's source folder"
        )
    from kouyin.workers.cluster import cluster_workers

    return cluster_workers(scheduler, count)
