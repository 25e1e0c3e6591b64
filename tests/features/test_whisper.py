"""The encoder, on a small Whisper with random weights and a mirror on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import safetensors.numpy
from media import speech

from kouyin import methods
from kouyin.arrays import widened
from kouyin.errors import EncoderError
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.features.whisper.graph import build
from kouyin.features.whisper.log_mel import power_spectrogram

WIDTH, DEPTH, HEADS = 64, 3, 2


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    shapes = {"conv1": (WIDTH, 80, 3), "conv2": (WIDTH, WIDTH, 3), "embed_positions": (1500, WIDTH)}
    for layer in range(DEPTH):
        parts = {f"self_attn.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
        parts |= {"fc1": (4 * WIDTH, WIDTH), "fc2": (WIDTH, 4 * WIDTH)}
        parts |= {"self_attn_layer_norm": (WIDTH,), "final_layer_norm": (WIDTH,)}
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in parts.items()}
    rng, tensors = (
        np.random.default_rng(0),
        {"model.decoder.embed_tokens.weight": np.ones((9000, WIDTH), "f")},
    )
    for name, shape in shapes.items():
        tensors[f"model.encoder.{name}.weight"] = rng.normal(len(shape) == 1, 0.1, shape).astype(
            "f"
        )
        if not name.endswith(("k_proj", "positions")):
            tensors[f"model.encoder.{name}.bias"] = rng.normal(0, 0.1, shape[0]).astype("f")
    folder = tmp_path_factory.mktemp("whisper")
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    config = {"encoder_layers": DEPTH, "encoder_attention_heads": HEADS, "d_model": WIDTH}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def mirror(whisper):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = (whisper / self.path.rpartition("/")[2]).read_bytes()
            if span := self.headers["Range"]:
                start, end = map(int, span.removeprefix("bytes=").split("-"))
                content = content[start : end + 1]
            self.send_response(206 if span else 200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                server.sent += self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def download(mirror, cache):
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "KOUYIN_CACHE": str(cache)}
    command = [sys.executable, "-m", "kouyin", "download", "--encoder", "example/whisper"]
    return subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def run(folder, samples, weight=None, **options):
    import onnxruntime

    graph = build(weight or Checkpoint(str(folder)).tensor, 2, HEADS, **options).SerializeToString()
    return onnxruntime.InferenceSession(graph).run(None, {"power": power_spectrogram(samples)})[0]


def test_the_float_graph_matches_the_reference_implementation(whisper):
    torch = pytest.importorskip("torch", reason="needs the `reference` extra")
    from transformers import WhisperConfig, WhisperFeatureExtractor
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    samples = speech(4)
    config = WhisperConfig(
        d_model=WIDTH,
        encoder_layers=DEPTH,
        encoder_attention_heads=HEADS,
        encoder_ffn_dim=4 * WIDTH,
        max_source_positions=200,
    )
    checkpoint, reference = Checkpoint(str(whisper)), WhisperEncoder(config).eval()
    weights = {name: torch.tensor(checkpoint.tensor(name)) for name in checkpoint.sizes(DEPTH)}
    weights["embed_positions.weight"] = weights["embed_positions.weight"][:200]
    reference.load_state_dict(weights, strict=False)
    mel = WhisperFeatureExtractor()(
        samples, sampling_rate=16000, padding="longest", return_tensors="pt"
    )
    with torch.no_grad():
        expected = reference(mel.input_features, output_hidden_states=True).hidden_states[2][0]
    np.testing.assert_allclose(run(whisper, samples, exact=True), expected, atol=1e-3)


def test_integers_stay_close_to_floats(whisper):
    exact, rounded = (run(whisper, speech(), exact=exact) for exact in (True, False))
    assert 0 < np.mean((rounded - exact) ** 2) < 0.01 * exact.var()


def test_dead_neurons_are_left_out(whisper):
    whole = Checkpoint(str(whisper)).tensor
    faded = np.where(np.arange(4 * WIDTH) % 2, 1, 0.01).astype("f")

    def weight(name):
        return whole(name) * faded if name.endswith("fc2.weight") else whole(name)

    def hidden(graph):
        return {size for part in graph.graph.initializer for size in part.dims}

    assert 2 * WIDTH in hidden(build(weight, 2, HEADS)) - hidden(build(whole, 2, HEADS))
    exact, pruned = (run(whisper, speech(), weight, exact=exact) for exact in (True, False))
    assert np.mean((pruned - exact) ** 2) < 0.01 * exact.var()


def test_a_folder_serves_as_the_encoder(whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    method = methods.create("neural", {"encoder": whisper}).prepared()
    assert method.layers == 2  # half, rounded up
    assert method.streams["frames"](speech(2)).shape == (100, WIDTH)
    with pytest.raises(EncoderError, match="not a Whisper model"):
        methods.create("neural", {"encoder": tmp_path}).prepared()


def test_two_processes_fetch_only_the_needed_layers_once_and_then_need_no_network(
    mirror, whisper, tmp_path
):
    processes = [download(mirror, tmp_path / "cache") for _ in range(2)]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    needed = sum(Checkpoint(str(whisper)).sizes(2).values())
    assert needed < mirror.sent < 1.1 * needed

    mirror.shutdown()
    mirror.server_close()
    carried = download(mirror, (tmp_path / "cache").rename(tmp_path / "carried"))
    assert (carried.communicate()[1], carried.returncode) == ("", 0)
    empty = download(mirror, tmp_path / "empty")
    message = empty.communicate()[1]
    assert empty.returncode == 1
    assert "HF_ENDPOINT" in message
    assert "kouyin download" in message
    assert "Traceback" not in message


def test_frames_are_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    np.testing.assert_array_equal(widened(finite), finite.astype(np.float32))
