import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

import kouyin
from kouyin.batch import identify_all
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
    with pytest.raises(UsageError, match=r"\[cluster\]"):
        open_workers(1, address)
