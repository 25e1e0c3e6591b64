"""The encoder, on a small Whisper with random weights."""

import numpy as np
import pytest
from media import speech

from kouyin import methods
from kouyin.arrays import widened
from kouyin.errors import EncoderError
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.features.whisper.graph import build
from kouyin.features.whisper.log_mel import power_spectrogram
from kouyin.features.whisper.sources import Folder

WIDTH, DEPTH, HEADS = 64, 3, 2


def run(folder, samples, weight=None, **options):
    import onnxruntime

    graph = build(
        weight or Checkpoint(Folder(folder)).tensor, 2, HEADS, **options
    ).SerializeToString()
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
    checkpoint, reference = Checkpoint(Folder(whisper)), WhisperEncoder(config).eval()
    weights = {name: torch.tensor(checkpoint.tensor(name)) for name in checkpoint.spans(DEPTH)}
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
    whole = Checkpoint(Folder(whisper)).tensor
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


def test_frames_are_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    np.testing.assert_array_equal(widened(finite), finite.astype(np.float32))
