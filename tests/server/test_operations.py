import http.client
import json
import threading
import time
from contextlib import closing

from calling import dial, eventually, metric, remaining, s16le

from kouyin.model.scorer import Scorer
from kouyin.workers import check_cancelled


def connection(client):
    return http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)


def test_metrics_and_the_log_tell_of_results_and_hold_no_secret(serve, wav, speech, capsys):
    client = serve(token="s3cret", log=True)
    assert client.get("/metrics").status_code == 401
    client.headers.update(signed := {"Authorization": "Bearer s3cret"})
    client.post("/identify", files={"file": (wav.name, wav.read_bytes())})
    client.post("/identify")
    with dial(client, "id=a%0Ab", additional_headers=signed) as call:
        call.send(s16le(speech))
        call.recv(60)
        assert metric(client, "kouyin_clients", kind="call") == 1
        call.send("end")
        remaining(call)
    expected = [
        ("other", "error", "wrong_token"),
        ("identify", "ok", None),
        ("identify", "error", "empty_file"),
        ("stream", "ok", None),
    ]
    for route, status, reason in expected:
        labels = {"route": route, "status": status, "reason": reason or ""}
        assert metric(client, "kouyin_results_total", **labels) == 1
    assert metric(client, "kouyin_delay_seconds_count", route="identify") == 2
    assert metric(client, "kouyin_delay_seconds_count", route="stream") >= 2
    assert metric(client, "kouyin_clients") == 0
    lines = list(map(json.loads, (log := capsys.readouterr().out).splitlines()))
    assert [(line["route"], line["status"], line["reason"]) for line in lines] == expected
    assert lines[-1]["id"] == "a\nb"
    assert "s3cret" not in log
    assert wav.stem not in log


def test_health_answers_any_host(serve):
    client, probe = serve(token="s3cret"), {"Host": "kouyin.default.svc:8000"}
    assert client.get("/health", headers=probe).json() == {"status": "ok"}
    assert client.get("/docs", headers=probe).status_code == 403


def test_work_stops_for_clients_that_have_left(serve, wav, monkeypatch):
    client, begun, stopped = serve(workers=1, queue=5), [], threading.Event()

    def endlessly(*_):
        begun.append(True)
        try:
            eventually(check_cancelled)
        finally:
            stopped.set()

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "extract", endlessly)
        uploads, left = [connection(client) for _ in range(6)], []
        for upload in uploads:
            upload.request("POST", "/identify", wav.read_bytes())
            eventually(lambda: begun)
        eventually(lambda: metric(client, "kouyin_queue", kind="upload") == 5)
        assert client.post("/identify").status_code == 503
        for upload in reversed(uploads):
            upload.close()
            left.append(upload)
            eventually(lambda: metric(client, "kouyin_abandoned_uploads_total") == len(left))
        assert stopped.wait(20)
        stopped.clear()
        with dial(client) as call:
            call.send(wav.read_bytes())
            eventually(lambda: len(begun) == 2)
        assert stopped.wait(20)
    assert client.post("/identify", content=wav.read_bytes()).json()["accent"] == "south"
    assert len(begun) == 2


def test_a_slow_upload_goes_on_while_it_arrives(serve, wav):
    def slowly(audio):
        for at in range(0, len(audio), 10_000):
            time.sleep(0.1)
            yield audio[at : at + 10_000]

    with closing(connection(serve(timeout=1))) as upload:
        upload.request("POST", "/identify", slowly(wav.read_bytes()))
        assert json.load(upload.getresponse())["accent"] == "south"
