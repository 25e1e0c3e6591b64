import json

import numpy as np
import pytest
import safetensors.numpy

WIDTH, DEPTH, HEADS = 64, 3, 2


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    """A folder that holds a small Whisper with random weights."""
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
