"""Writes the digests of the pinned encoders: `python recipes/encoder_pins.py`.

It fetches the three checkpoints whole, 1.4 GB, into the Hugging Face cache.
"""

import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from kouyin.features.whisper.cached import Folder

from kouyin.features.whisper import graph
from kouyin.features.whisper.checkpoint import Checkpoint

REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}


def pin(name, revision):
    for file in ("config.json", "model.safetensors"):
        folder = Path(hf_hub_download(name, file, revision=revision)).parent
    checkpoint = Checkpoint(Folder(folder))
    depth, heads = (checkpoint.config[f"encoder_{key}"] for key in ("layers", "attention_heads"))
    weights = (graph.from_checkpoint(checkpoint.tensor, layers + 1) for layers in range(depth))
    return {
        "revision": revision,
        "heads": heads,
        "weights": list(checkpoint.digests(depth)),
        "graphs": [graph.fingerprint(graph.build(part, heads)) for part in weights],
    }


if __name__ == "__main__":
    pins = {name: pin(name, revision) for name, revision in REVISIONS.items()}
    Path(graph.__file__).with_name("pinned.json").write_text(json.dumps(pins, indent=1) + "\n")
