import http.client
import json
import os
import signal
import subprocess
import sys

import pytest

from kouyin.cli.serve import serve
from kouyin.errors import KouyinError, UsageError
from kouyin.server.run import bind


def test_the_command_finishes_its_work_when_stopped_and_logs_nothing(model_file, wav):
    command = [sys.executable, "-m", "kouyin", "serve", "--model", model_file, "--port", "0"]
    env, audio = os.environ | {"KOUYIN_TOKEN": "s3cret"}, wav.read_bytes()
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            connection = http.client.HTTPConnection(server.stderr.readline().split("//")[1].strip())
            headers = {"Authorization": "Bearer s3cret", "Content-Length": str(len(audio))}
            connection.request("POST", "/identify", headers=headers | {"Expect": "100-continue"})
            assert b" 100 " in connection.sock.recv(100)
            server.send_signal(signal.SIGTERM)
            connection.send(audio)
            assert json.load(connection.getresponse())["accent"] == "south"
            assert server.wait(60) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "--no-token"),
        ({"token": ""}, "token must"),
        ({"timeout": float("nan")}, "timeout"),
        ({"allow_host": ["https://accents.example"]}, "name alone"),
    ],
)
def test_a_wrong_call_is_refused_before_it_listens(options, words):
    with pytest.raises(UsageError, match=words):
        serve(port=0, **options)


def test_a_taken_port_and_a_missing_extra_are_explained(monkeypatch):
    taken = bind("127.0.0.1", 0, may_expose=False)
    with taken, pytest.raises(KouyinError, match="cannot listen"):
        serve(port=taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(KouyinError, match=r"\[server\]"):
        serve(port=0)
