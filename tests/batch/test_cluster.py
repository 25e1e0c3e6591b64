import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import kouyin
from kouyin.batch import identify_all, identify_to_file
from kouyin.errors import KouyinError, UsageError
from kouyin.workers import open_workers

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
# Dask serves its health pages even without a dashboard.
LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
CONFIG = {
    "distributed.scheduler.allowed-failures": 0,  # restarts are slow
    # The cluster would close a worker that is down again 15 s after an earlier crash.
    "distributed.deploy.lost-worker-timeout": "1h",
}
CRASH = """
import os, sys

def crash(event, arguments):
    if event == "open" and str(arguments[0]).endswith("poison.wav"):
        os._exit(1)

sys.addaudithook(crash)
"""


@pytest.fixture(scope="module")
def scheduler():
    """One worker of two threads, which dies on opening `poison.wav` and is then restarted."""
    with (
        dask.config.set(CONFIG),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, preload=[CRASH], **LOOPBACK
        ) as cluster,
    ):
        yield cluster.scheduler_address


def test_a_crash_costs_only_its_own_clip(model, scheduler, folder):
    local = list(identify_all("audio", model))
    shutil.copy("audio/0.wav", "poison.wav")
    poison, *rest = identify_all(["poison.wav", "audio"], model, scheduler=scheduler)
    assert (poison.status, poison.message) == ("error", "it killed its worker every time")
    assert rest == local


def test_a_capped_speaker_survives_a_crash(model, scheduler, folder):
    shutil.copy("audio/0.wav", "poison.wav")
    Path("t.csv").write_text("path,speaker\npoison.wav,x\naudio/1.wav,x\naudio/2.wav,x\n")
    options = {"by_speaker": True, "listening": kouyin.Listening(max_speech=2)}
    (result,) = identify_all("t.csv", model, scheduler=scheduler, **options)
    assert result.probabilities == model.identify("audio/1.wav", max_speech=2).probabilities
    assert "poison.wav: it killed" in result.message


def test_training_skips_a_crash(
    model, corpus, small_settings, scheduler, folder, monkeypatch, caplog
):
    monkeypatch.setenv("KOUYIN_CACHE", str(folder / "cache"))
    shutil.copytree(corpus, "corpus")
    shutil.copy("audio/0.wav", "corpus/south/s011/poison.wav")
    settings = small_settings["mfcc-gmm"]
    trained = kouyin.train("corpus", method="mfcc-gmm", scheduler=scheduler, **settings)
    assert "killed its worker" in caplog.text
    assert trained.identify("audio/1.wav") == model.identify("audio/1.wav")


def test_a_job_is_sent_once_and_work_is_bounded(scheduler):
    class Counter:
        calls = 0

        def __call__(self, _):
            self.calls += 1
            return self.calls

    items = iter(range(10**6))
    with open_workers(scheduler=scheduler) as workers:
        counts = workers.map(Counter(), items)
        assert max(next(counts) for _ in range(500)) >= 500
    assert next(items) < 1500
    with distributed.Client(scheduler) as client:
        (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not [name for name in plugins if name.startswith("kouyin")]


def test_a_killed_worker_loses_nothing(scheduler, tmp_path):
    def die_once(item):
        if item == 20 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return item

    with open_workers(scheduler=scheduler) as workers:
        assert list(workers.map(die_once, range(50))) == list(range(50))


UNMOUNTED = """
import os, pathlib

access, stat = os.access, pathlib.Path.stat
os.access = lambda path, *a, **k: not str(path).endswith(".wav") and access(path, *a, **k)
pathlib.Path.stat = lambda p, **k: stat(p.with_suffix(".no") if p.suffix == ".wav" else p, **k)
"""
OTHER_CODE = "import kouyin.workers.cluster as c; del c.SOURCE_DIGEST, c.run\n"


@contextmanager
def process(script):
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def extra_worker(scheduler, setup):
    serve = f"""
import asyncio, distributed

async def main():
    async with distributed.Worker({scheduler!r}, nthreads=4, host="127.0.0.1", dashboard=False,
                                  dashboard_address="127.0.0.1:0") as worker:
        print(flush=True)
        await worker.finished()

asyncio.run(main())
"""
    with process(setup + serve) as worker:
        worker.stdout.readline()
        yield


def test_a_worker_without_the_audio_is_not_used(
    model, corpus, small_settings, scheduler, clips, tmp_path, monkeypatch, caplog
):
    given = [*clips, "/missing.flac"]
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    with extra_worker(scheduler, UNMOUNTED):
        results = list(identify_all(given, model, scheduler=scheduler))
        settings = small_settings["mfcc-gmm"]
        trained = kouyin.train(corpus, method="mfcc-gmm", scheduler=scheduler, **settings)
    assert results == list(identify_all(given, model))
    assert trained.identify(clips[0]) == results[0]
    assert caplog.text.count("is not used: it cannot read") == 2


def test_a_late_worker_with_other_code_is_not_used(scheduler, caplog):
    with open_workers(8, scheduler) as workers:
        pids = workers.map(lambda _: time.sleep(0.01) or os.getpid(), range(200))
        first = next(pids)
        with extra_worker(scheduler, OTHER_CODE):
            assert list(pids) == [first] * 199
    assert caplog.text.count("does not have the same kouyin code") == 1


def test_the_run_stops_if_no_worker_sees_the_audio(model, folder, monkeypatch):
    monkeypatch.setattr("kouyin.workers.cluster._RESTART_SECONDS", 0)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        with extra_worker(address, UNMOUNTED), pytest.raises(KouyinError, match=r"none.*\.wav"):
            identify_to_file("audio", "out.jsonl", model, scheduler=address)
    assert not Path("out.jsonl").read_text()


def test_a_frozen_scheduler_ends_the_run_and_yields_to_ctrl_c(start, clips, monkeypatch):
    monkeypatch.setattr("kouyin.workers.cluster._Client.patience", 2)
    serve = f"""
import time, distributed
cluster = distributed.LocalCluster(n_workers=0, **{LOOPBACK!r})
print(cluster.scheduler_address, flush=True)
time.sleep(600)
"""
    with process(serve) as frozen:
        address = frozen.stdout.readline().decode().strip()
        command = start(*clips, "--scheduler", address)
        assert any("Identifying" in line for line in command.stderr)

        def items():
            yield 1
            frozen.send_signal(signal.SIGSTOP)

        with pytest.raises(KouyinError, match="not answered"), open_workers(1, address) as workers:
            list(workers.map(abs, items()))
        command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.communicate(timeout=60)[1]
        assert command.returncode == 130


def test_losing_the_scheduler_ends_the_run(monkeypatch, caplog):
    monkeypatch.setattr("kouyin.workers.cluster._CONNECT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:

        def items():
            yield 1
            cluster.close()

        with (
            pytest.raises(KouyinError, match="was lost"),
            open_workers(scheduler=cluster.scheduler_address) as workers,
        ):
            list(workers.map(abs, items()))
    assert "no workers yet" in caplog.text


def test_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("kouyin.workers.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(KouyinError, match="no Dask scheduler"), open_workers(1, address):
            pass
    for address in ("", "nonsense://127.0.0.1", "127.0.0.1:port"):
        with pytest.raises(UsageError, match="address"), open_workers(1, address):
            pass
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"\[cluster\]"), open_workers(1, address):
        pass
