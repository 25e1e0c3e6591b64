"""Fetching and caching the encoder, from a mirror and through a proxy on loopback."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.numpy

from kouyin.errors import EncoderError
from kouyin.features.whisper import sources, store
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.graph import build, fingerprint, from_checkpoint

NAME, COMMIT = "example/whisper", "a" * 40


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.server.folder / self.path.rpartition("/")[2]
        server.requests += 1
        fault = server.fault(server.requests)
        if isinstance(fault, int) or not path.exists():
            self.send_response(fault if isinstance(fault, int) else 404)
            self.send_header("Retry-After", "0")
            return self.end_headers()
        content = b"<html>Please sign in</html>" if fault == "page" else path.read_bytes()
        span = fault not in ("whole", "page") and self.headers["Range"]
        self.send_response(206 if span else 200)
        if span:
            start, end = map(int, span.removeprefix("bytes=").split("-"))
            self.send_header("Content-Range", f"bytes {start}-{end}/{len(content)}")
            content = content[start : end + 1]
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if len(content) > 30_000:
            content = {"cut": content[:20_000], "wrong": content[::-1]}.get(fault, content)
        with suppress(ConnectionError):
            server.sent += len(content)
            self.wfile.write(content)
        return None

    def log_message(self, *_):
        pass


class Socks(StreamRequestHandler):
    """Leads to the mirror, whatever is asked for."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(10)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.server.requests += 1
        with socket.create_connection(self.server.mirror) as mirror:
            other = {mirror: self.request, self.request: mirror}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


@contextmanager
def serving(server):
    server.sent = server.requests = 0
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def mirror(whisper, tmp_path, monkeypatch):
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Mirror)) as server:
        server.folder, server.fault = shutil.copytree(whisper, tmp_path / "served"), lambda _: None
        address, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        for key in [key for key in os.environ if key.lower().endswith("_proxy")]:
            monkeypatch.delenv(key)
        monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(sources, "_WAITS", (0, 0))
        huggingface_hub.close_session()
        yield server
        huggingface_hub.close_session()


@pytest.fixture(scope="module")
def checkpoint(whisper):
    return Checkpoint(sources.Folder(whisper))


@pytest.fixture(scope="module")
def graph(checkpoint):
    return build(from_checkpoint(checkpoint.tensor, 2), 2)


@pytest.fixture(scope="module")
def needed(checkpoint):
    return sum(len(span) for _, span in checkpoint.spans(2).values())


@pytest.fixture
def pinned(checkpoint, graph, monkeypatch):
    graphs, weights = ["", fingerprint(graph), ""], list(checkpoint.digests(3))
    pin = {"revision": COMMIT, "heads": 2, "weights": weights, "graphs": graphs}
    monkeypatch.setattr(store, "pinned", lambda: {NAME: pin})


def fetch(name=NAME):
    return Encoder(*store.resolve(str(name))[:2], 2, 2).fetch()


def refusal(name=NAME):
    with pytest.raises(EncoderError) as caught:
        fetch(name)
    return caught.value


def download(**settings):
    command = [sys.executable, "-m", "kouyin", "download", "--encoder", NAME]
    return subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def damage(path, start=100_000):
    content = bytearray(path.read_bytes())
    content[start : start + 4096] = bytes(4096)
    path.write_bytes(content)
    store._checksum.cache_clear()


def shard(folder):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    files = {key: f"model-{index % 2}.safetensors" for index, key in enumerate(tensors)}
    for file in set(files.values()):
        part = {key: values for key, values in tensors.items() if files[key] == file}
        safetensors.numpy.save_file(part, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


def test_two_processes_fetch_only_the_needed_layers_once_and_then_need_no_network(
    mirror, needed, tmp_path
):
    processes = [download() for _ in range(2)]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert needed < mirror.sent < 1.1 * needed

    mirror.shutdown()
    mirror.server_close()
    carried = download(KOUYIN_CACHE=str((tmp_path / "cache").rename(tmp_path / "carried")))
    assert (carried.communicate()[1], carried.returncode) == ("", 0)
    assert "HF_ENDPOINT" in str(refusal())
    assert "kouyin download" in str(refusal())


@pytest.mark.parametrize(
    "fault",
    [lambda _: "cut", lambda n: 429 if n == 1 else None, lambda n: 503 if n == 9 else None],
    ids=["every reply cut", "429", "503"],
)
def test_a_poor_mirror_sends_nothing_twice(mirror, fault, graph, needed):
    mirror.fault = fault
    path = fetch()
    assert path.read_bytes() == graph
    assert mirror.sent < 1.1 * needed
    assert not list(path.parent.glob("partial*"))


def test_a_mirror_that_ignores_ranges_is_read_in_one_pass(mirror, pinned, graph):
    mirror.fault = lambda _: "whole"
    assert fetch().read_bytes() == graph
    assert mirror.requests == 3  # the header's length, the header, the weights


def test_a_killed_download_keeps_what_it_has(mirror, graph, needed):
    def kill(_):
        if mirror.sent > 0.7 * needed:
            process.kill()

    mirror.fault, process = kill, download()
    assert process.communicate() and process.returncode
    assert fetch().read_bytes() == graph
    assert mirror.sent < 1.2 * needed


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used(mirror, graph, scheme, monkeypatch):
    with serving(ThreadingTCPServer(("127.0.0.1", 0), Socks)) as proxy:
        proxy.mirror = mirror.server_address
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        assert fetch().read_bytes() == graph
        assert proxy.requests == mirror.requests


@pytest.mark.parametrize("fault", ["wrong", "page"])
def test_wrong_bytes_are_refused_and_forgotten(mirror, pinned, graph, fault):
    mirror.fault = lambda _: fault
    assert refusal().reason == "encoder_wrong_weights"
    mirror.fault = lambda _: None
    assert fetch().read_bytes() == graph


def test_a_damaged_graph_is_rebuilt_or_refused(mirror, graph):
    damage(fetch())
    assert fetch().read_bytes() == graph
    damage(fetch())
    mirror.fault = lambda _: 403
    assert refusal().reason == "encoder_damaged"


@pytest.mark.parametrize("start", [0, 20_000, 100_000, 400_000])
def test_a_graph_without_a_checksum_works_offline_unless_damaged(mirror, pinned, graph, start):
    stamp = (path := fetch()).with_suffix(".crc32")
    stamp.unlink()
    mirror.fault, mirror.requests = lambda _: 403, 0
    assert (fetch().read_bytes(), stamp.exists(), mirror.requests) == (graph, True, 0)
    stamp.unlink()
    damage(path, start)
    assert refusal().reason == "encoder_damaged"


def test_an_unpinned_graph_without_a_checksum_is_rebuilt_if_it_can_be(mirror, graph, caplog):
    stamp = (path := fetch()).with_suffix(".crc32")
    stamp.unlink()
    damage(path)
    assert fetch().read_bytes() == graph
    stamp.unlink()
    mirror.fault = lambda _: 403
    assert fetch().read_bytes() == graph
    assert "no checksum" in caplog.text


@pytest.fixture
def snapshot(whisper, tmp_path):
    repository = tmp_path / "hf/hub/models--example--whisper"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(COMMIT)
    return shutil.copytree(whisper, repository / "snapshots" / COMMIT)


def test_the_hugging_face_cache_is_used(mirror, snapshot, graph):
    assert (fetch().read_bytes(), mirror.requests) == (graph, 0)


def test_a_damaged_copy_in_the_hugging_face_cache_is_passed_over(snapshot, pinned, graph):
    damage(snapshot / "model.safetensors", 2_400_000)
    assert fetch().read_bytes() == graph


def test_a_copy_of_a_pinned_encoder_in_a_folder_is_that_encoder(mirror, pinned, graph):
    shard(mirror.folder)
    assert store.resolve(str(mirror.folder)) == (NAME, COMMIT, 3)
    assert (fetch().read_bytes(), mirror.requests) == (graph, 0)


def test_shards_are_read(mirror, graph):
    shard(mirror.folder)
    assert fetch().read_bytes() == fetch(mirror.folder).read_bytes() == graph


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("model.safetensors", None, "model.safetensors was not found"),
        ("model.safetensors", lambda _: b"version 1\noid sha256:0", "Git LFS pointer"),
        ("model.safetensors", lambda content: content[:2_500_000], "cut short"),
        ("model.safetensors", lambda content: content.replace(b'"F32"', b'"I32"'), "are I32"),
        ("model.safetensors", lambda content: content.replace(b"conv1", b"other"), "lacks 'conv1"),
        ("config.json", lambda _: b'{"model_type": "wav2vec2"}', "lacks 'encoder_layers'"),
    ],
)
def test_an_unusable_checkpoint_is_told_from_a_bad_connection(mirror, file, spoil, cause):
    content = (path := mirror.folder / file).read_bytes()
    path.write_bytes(spoil(content)) if spoil else path.unlink()
    for name in (NAME, mirror.folder):
        assert cause in str(error := refusal(name))
        assert "connection" not in str(error)


def test_a_gated_encoder_asks_for_a_token(mirror):
    mirror.fault = lambda _: 401
    assert "HF_TOKEN" in str(refusal())


def test_a_graph_of_an_unknown_version_is_refused():
    with pytest.raises(EncoderError, match="Upgrade"):
        Encoder(NAME, COMMIT, 2, 99)(np.zeros(16000, np.float32))


def test_version_3_is_made_offline_from_version_2_and_remade_if_damaged(mirror, pinned):
    fetch().with_suffix(".crc32").unlink()
    mirror.requests, encoder = 0, Encoder(NAME, COMMIT, 2, 3)
    made = encoder.fetch().read_bytes()
    damage(encoder.fetch())
    assert (encoder.fetch().read_bytes(), mirror.requests) == (made, 0)
