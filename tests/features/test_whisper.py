"""The encoder, on a small Whisper with random weights."""

from pathlib import Path

import numpy as np
import pytest
from media import speech
from scipy.linalg import block_diag

from kouyin import methods
from kouyin.arrays import widened
from kouyin.audio.recording import Recording
from kouyin.errors import EncoderError, UsageError
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.graph import build, fingerprint, from_checkpoint, from_graph
from kouyin.features.whisper.log_mel import power_spectrogram
from kouyin.features.whisper.low_rank import reduced
from kouyin.features.whisper.sources import Folder
from kouyin.features.whisper.store import pinned, resolve

WIDTH, DEPTH, HEADS = 64, 3, 2


@pytest.fixture(scope="module")
def weights(whisper):
    return from_checkpoint(Checkpoint(Folder(whisper)).tensor, 2, prune=False)


def run(weights, samples, *, exact):
    import onnxruntime

    session = onnxruntime.InferenceSession(build(weights, HEADS, exact=exact))
    return session.run(None, {"power": power_spectrogram(samples)})[0]


def test_the_float_graph_matches_the_reference_implementation(whisper, weights):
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
    checkpoint, reference = Checkpoint(Folder(whisper)), WhisperEncoder(config).eval()
    tensors = {name: torch.tensor(checkpoint.tensor(name)) for name in checkpoint.spans(DEPTH)}
    tensors["embed_positions.weight"] = tensors["embed_positions.weight"][:200]
    reference.load_state_dict(tensors, strict=False)
    mel = WhisperFeatureExtractor()(
        samples, sampling_rate=16000, padding="longest", return_tensors="pt"
    )
    with torch.no_grad():
        expected = reference(mel.input_features, output_hidden_states=True).hidden_states[2][0]
    np.testing.assert_allclose(run(weights, samples, exact=True), expected, atol=1e-3)


def test_integers_stay_close_to_floats(weights):
    exact, rounded = (run(weights, speech(), exact=exact) for exact in (True, False))
    assert 0 < np.mean((rounded - exact) ** 2) < 0.01 * exact.var()


def test_dead_neurons_are_left_out(whisper):
    whole = Checkpoint(Folder(whisper)).tensor
    faded = np.where(np.arange(4 * WIDTH) % 2, 1, 0.01).astype("f")

    def weight(name):
        return whole(name) * faded if name.endswith("fc2.weight") else whole(name)

    assert len(from_checkpoint(whole, 2)["layers.0.fc1.bias"]) == 4 * WIDTH
    assert len(from_checkpoint(weight, 2)["layers.0.fc1.bias"]) == 2 * WIDTH
    exact = run(from_checkpoint(weight, 2, prune=False), speech(), exact=True)
    pruned = run(from_checkpoint(weight, 2), speech(), exact=False)
    assert np.mean((pruned - exact) ** 2) < 0.01 * exact.var()


def test_taps_give_the_frames_of_shallower_encoders(whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    identity, samples = resolve(str(whisper))[:2], speech(2)
    encoder = Encoder(*identity, 3, 3)
    expected = {layers: Encoder(*identity, layers, 2)(samples) for layers in (1, 2, 3)}
    np.testing.assert_array_equal(encoder(samples), expected[3])  # it has no bases
    for layers in ([1, 2], [3, 2], [1]):
        np.testing.assert_array_equal(encoder.taps(samples, layers), [*map(expected.get, layers)])
    for wrong, layers in ((encoder, [0]), (encoder, [4]), (Encoder(*identity, 3, 2), [1])):
        with pytest.raises(UsageError, match="taps need"):
            wrong.taps(samples, layers)


def test_layers_past_the_depth_are_not_run(weights):
    import onnxruntime

    session = onnxruntime.InferenceSession(build(weights, HEADS, taps=True))
    first, second = session.run(None, {"power": power_spectrogram(speech()), "depth": np.array(1)})
    np.testing.assert_array_equal(first, second)


def test_directions_that_span_a_matrix_lose_nothing(weights):
    rng, size = np.random.default_rng(0), WIDTH // HEADS

    def axes(*shape):
        return np.linalg.qr(rng.normal(size=shape))[0].swapaxes(-1, -2)

    narrow, bases = dict(weights), {}
    keys, values, inward, outward = *axes(2, HEADS, size, 16), *axes(2, WIDTH, 24)
    spans = block_diag(np.eye(WIDTH), *(head.T @ head for head in (*keys, *values)))
    narrow["layers.0.qkv.weight"] = spans @ weights["layers.0.qkv.weight"] @ inward.T @ inward
    narrow["layers.0.qkv.bias"] = spans @ weights["layers.0.qkv.bias"]
    bases["layers.1.neurons"] = np.arange(4 * WIDTH) % 3 > 0
    living = weights["layers.1.fc2.weight"] * bases["layers.1.neurons"]
    narrow["layers.1.fc2.weight"] = outward.T @ outward @ living
    for name, rows in {
        "0.keys": keys,
        "0.values": values,
        "0.qkv": inward,
        "1.fc2": outward,
    }.items():
        bases |= {
            f"layers.{name}": np.stack([rows * 4, rows]),
            f"layers.{name}.step": np.array(0.5),
        }
    narrow = {name: values.astype("f") for name, values in narrow.items()}
    cheaper = reduced(narrow, bases)
    assert cheaper["layers.0.qkv.weight"].shape == (3 * HEADS * 16, 24)
    assert cheaper["layers.1.fc2.down"].shape == (24, bases["layers.1.neurons"].sum())
    expected = run(narrow, speech(), exact=True)
    np.testing.assert_allclose(run(cheaper, speech(), exact=True), expected, atol=1e-3)


def test_the_graphs_of_whisper_small_never_change_and_agree():
    """Stored models rely on both."""
    name, revision, _ = resolve("small")
    full, cheap = (Encoder(name, revision, 6, version) for version in (2, 3))
    rebuilt = build(*from_graph(full.fetch().read_bytes()))
    assert fingerprint(rebuilt) == pinned()[name]["graphs"][5]
    assert fingerprint(cheap.fetch().read_bytes()) == "54fd2d0f638471b163c2e1059d57bcf1"
    sample = Path(__file__).parents[2] / "samples" / "synthetic-standard.m4a"
    samples = next(Recording(sample).segments()).samples
    expected, frames = widened(full(samples)), widened(cheap(samples))
    assert 0 < np.mean((frames - expected) ** 2) < 0.1 * expected.var(axis=0).mean()


def test_a_folder_serves_as_the_encoder(whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    method = methods.create("neural", {"encoder": whisper}).prepared()
    assert method.layers == 2  # half, rounded up
    assert method.streams["frames"](speech(2)).shape == (100, WIDTH)
    with pytest.raises(EncoderError, match="not a Whisper model"):
        methods.create("neural", {"encoder": tmp_path}).prepared()


def test_frames_are_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    np.testing.assert_array_equal(widened(finite), finite.astype(np.float32))
