import os
import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import psutil
import pytest

from kouyin.errors import KouyinError
from kouyin.workers import (
    cancelled_by,
    check_cancelled,
    cores,
    limit_workers,
    local,
    local_workers,
    open_workers,
)
from kouyin.workers.processes import FEWEST_ITEMS


@pytest.mark.parametrize("leaving", [KeyboardInterrupt, GeneratorExit, ValueError])
def test_a_job_stops_when_its_caller_has_gone(leaving):
    started = threading.Event()

    def job():
        started.set()
        for _ in range(1000):
            check_cancelled()
            threading.Event().wait(0.01)

    with pytest.raises(leaving), local_workers(1) as workers:
        future = workers.executor.submit(job)
        started.wait()
        raise leaving
    assert isinstance(future.exception(), CancelledError)
    check_cancelled()


def test_one_job_can_be_cancelled_alone():
    (stop := threading.Event()).set()
    with local_workers(1) as workers:
        with cancelled_by(stop):
            unwanted = workers.executor.submit(check_cancelled)
        assert workers.executor.submit(check_cancelled).exception() is None
    assert isinstance(unwanted.exception(), CancelledError)


def test_jobs_inherit_the_limit(monkeypatch):
    monkeypatch.setattr(local, "_available_cores", lambda: 8)
    with limit_workers(2), limit_workers(None), local_workers() as workers:
        assert (workers.count, *workers.map(lambda _: cores(), [0])) == (2, 2)
    with local_workers(1) as workers:
        assert (cores(), *workers.map(lambda _: cores(), [0])) == (8, 1)


def test_a_blas_that_is_loaded_late_is_held_too():
    program = """import threadpoolctl, kouyin.workers as w
with w.limit_workers(1):
    import scipy.linalg
    with w.local_workers():
        assert {b["num_threads"] for b in threadpoolctl.threadpool_info()} == {1}"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("count", "processes"), [(FEWEST_ITEMS - 1, 0), (3 * FEWEST_ITEMS, 2)])
def test_many_light_jobs_get_processes_and_keep_their_order(count, processes):
    before = set(psutil.Process().children())
    with open_workers(2, light=True) as workers:
        (_, failed), *rest = workers.submit_all(int, ["x", *map(str, range(count - 1))])
        assert len(set(psutil.Process().children()) - before) == processes
        assert isinstance(failed.exception(), ValueError)
        assert [(item, f.result()) for item, f in rest] == [(str(n), n) for n in range(count - 1)]
    assert set(psutil.Process().children()) == before


def test_a_process_may_print_but_its_death_stops_the_run():
    with open_workers(2, light=True) as workers:
        assert set(workers.map(print, range(FEWEST_ITEMS))) == {None}
        with pytest.raises(KouyinError, match="died"):
            list(workers.map(os._exit, [1] * FEWEST_ITEMS))


def test_processes_need_no_main_guard_and_end_quietly_with_their_caller(tmp_path):
    (script := tmp_path / "script.py").write_text("""import os, time, kouyin.workers as w
print("once", flush=True)
with w.open_workers(2, light=True) as workers:
    for _ in workers.map(time.sleep, [0.01] * 1000):
        os._exit(0)""")
    # This waits until every process has closed its standard error.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("once\n", "")


V1 = {"cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, sys.maxsize),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("4:cpu,cpuacct:/docker/1", V1 | {"cpu/cpu.cfs_quota_us": "300000"}, 3),
        ("4:cpu,cpuacct:/", V1 | {"cpu/cpu.cfs_quota_us": "-1"}, sys.maxsize),
    ],
)
def test_a_containers_quota(membership, files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert local._cpu_quota(tmp_path) == expected
