import http.client
import json
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import voices
from calling import mulaw

from kouyin.model import Model
from kouyin.result import FIELDS


def refused(reply, status, words=""):
    assert (reply.status_code, reply.json()["status"]) == (status, "error")
    assert words in reply.json()["message"]


def begin_upload(client, size):
    """Sends the headers alone."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("POST", "/identify", headers={"Content-Length": str(size)})
    return closing(connection)


def test_a_body_or_a_form_gives_the_usual_result(serve, model, wav):
    client, audio = serve(), wav.read_bytes()
    expected = model.identify(audio).to_dict()
    assert expected["accent"] == "south"
    assert client.post("/identify", content=audio).json() == expected
    form = client.post("/identify", files={"file": (wav.name, audio)}, data={"note": "ignored"})
    assert form.json() == expected | {"path": wav.name}


def test_options_mean_what_they_do_in_python(serve, model, speech, tmp_path):
    client = serve()
    voices.write_wav(path := tmp_path / "two.wav", np.column_stack([0 * speech, speech]))
    span = {"start": 1, "end": 5, "max_speech": 2}
    query = span | {"channel": "right", "priors": "north=0.9"}
    expected = model.identify(path.read_bytes(), channel=1, priors={"north": 0.9}, **span)
    reply = client.post("/identify", params=query, content=path.read_bytes())
    assert reply.json() == expected.to_dict()
    raw, query = speech.astype("<f4").tobytes(), {"sample_rate": 16000, "encoding": "f32le"}
    assert client.post("/identify", params=query, content=raw).json()["accent"] == "south"


def test_bad_requests_get_an_error_result(serve, wav):
    client, audio = serve(), wav.read_bytes()
    for query in ("chanel=1", "start=x", "end=nan", "encoding=mp3", "priors=north", "priors=x=1"):
        refused(client.post(f"/identify?{query}", content=audio), 400)
    refused(client.post("/identify"), 422, "empty")
    refused(client.post("/identify", content=b"not audio at all"), 422, "not audio")
    refused(client.post("/identify", files={"a": audio, "b": audio}), 400, "form")
    refused(client.post("/identify", files={"a": audio}, data={"channel": "1"}), 400, "query")
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        refused(client.post("/identify", content=audio, headers={"Content-Type": kind}), 400)
    refused(client.get("/identify"), 405)
    refused(client.get("/nowhere"), 404)


def test_a_form_is_read_by_its_name_and_may_hold_a_file_of_the_largest_size(serve, model, speech):
    client, audio = serve(max_megabytes=0.048), mulaw(speech[::2])
    assert client.get("/limits").json()["max_bytes"] == len(audio)
    reply = client.post("/identify", files={"file": ("a.ulaw", audio)})
    assert reply.json() == model.identify(audio, encoding="mulaw").to_dict() | {"path": "a.ulaw"}


def test_messages_come_in_chinese_with_the_same_reason(serve):
    client, signed = serve(token="t", max_megabytes=0.1), {"Authorization": "Bearer t"}
    for reason, query, request in [
        ("wrong_token", "", {}),
        ("forbidden", "", {"headers": {"Host": "other.example"}}),
        ("wrong_request", "&start=x", {"headers": signed}),
        ("empty_file", "", {"headers": signed}),
        ("too_large", "", {"headers": signed, "content": bytes(100_001)}),
        ("not_speech", "&sample_rate=8000", {"headers": signed, "content": bytes(16000)}),
    ]:
        for language in ("en", "zh"):
            result = client.post(f"/identify?lang={language}{query}", **request).json()
            assert (result["reason"], result["message"].isascii()) == (reason, language == "en")


def test_size_duration_and_time_are_limited(serve, wav):
    client = serve(max_megabytes=0.5, max_seconds=5)
    refused(client.post("/identify", content=iter([bytes(300_000)] * 2)), 413, "0.5 MB")
    refused(client.post("/identify", content=wav.read_bytes()), 413, "5 s")
    assert client.post("/identify?end=4", content=wav.read_bytes()).status_code == 200
    with begin_upload(client, 10**9) as upload:
        assert upload.getresponse().status == 413
    with begin_upload(serve(timeout=0.1), 100) as upload:
        assert upload.getresponse().status == 408


def test_a_refusal_reaches_a_client_that_sends_everything_first(serve):
    url = serve(max_megabytes=1).base_url
    with closing(http.client.HTTPConnection(url.host, url.port)) as connection:
        connection.request("POST", "/identify", bytes(20_000_000), {"Connection": "close"})
        assert "1 MB" in json.load(connection.getresponse())["message"]


def test_a_form_never_touches_the_disk(serve, monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    reply = serve().post("/identify?sample_rate=48000&encoding=s32le", files={"a": bytes(1 << 21)})
    assert reply.json()["status"] == "no_speech"


def test_a_full_queue_refuses_before_the_body_and_recovers(serve, wav, monkeypatch):
    client, hear = serve(workers=1, queue=0), Model.score
    working, release = threading.Event(), threading.Event()

    def slowly(*given):
        working.set()
        release.wait(60)
        return hear(*given)

    monkeypatch.setattr(Model, "score", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/identify", content=wav.read_bytes())
        working.wait(60)
        with begin_upload(client, 100) as upload:
            reply = upload.getresponse()
        health = client.get("/health")
        release.set()
    assert (reply.status, reply.getheader("Retry-After")) == (503, "1")
    assert health.status_code == first.result().status_code == 200
    assert client.post("/identify", content=wav.read_bytes()).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "Accents.example"}, 200),
        ({"Origin": "https://accents.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
    ],
)
def test_other_sites_are_kept_out(serve, headers, status):
    assert serve(hosts=["accents.example"]).get("/model", headers=headers).status_code == status


def test_the_token_guards_all_but_health_and_the_pages(serve, model):
    client = serve(token="s3cret")
    refused(client.post("/identify"), 401)
    refused(client.get("/model", headers={"Authorization": "Bearer é".encode()}), 401)
    reply = client.get("/model", headers={"Authorization": "Bearer s3cret"})
    assert reply.json()["checksum"] == model.checksum
    for path in ("/health", "/", "/page/style.css", "/docs", "/openapi.json"):
        assert client.get(path).status_code == 200


def test_the_reference_is_whole_and_offline(serve):
    page = serve().get("/docs").text
    assert all(word in page for word in ("POST /identify", "max_speech", "503", "too_short"))
    assert all(word in page for word in ("curl", "/stream", "confident", "32 MB", "/calls/{id}"))
    assert "agent.wav \\\n" in page
    assert not re.search(r"https?://|<script", page)


def test_the_schema_is_that_of_what_is_sent(serve, wav):
    client = serve()
    whole = client.get("/openapi.json")
    assert not re.search("notices|ValidationError", whole.text)
    schema = whole.json()["components"]["schemas"]["Result"]
    assert schema["properties"].keys() == set(FIELDS) - {"clips", "input"}  # of batch runs only
    assert all(field["description"] for field in schema["properties"].values())
    assert schema["properties"]["channel"]["type"] == "integer"  # left out, and never null
    assert client.post("/identify").json().keys() == set(schema["required"])
    full = client.post("/identify?channel=0&start=1&end=5", content=wav.read_bytes()).json()
    assert full.keys() <= schema["properties"].keys()
