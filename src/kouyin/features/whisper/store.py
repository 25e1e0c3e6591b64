"""The cache of built encoders. Once a graph is here, nothing touches the network."""

import json
import re
from pathlib import Path

from kouyin.arrays import Array
from kouyin.errors import EncoderError, UsageError
from kouyin.features.whisper.checkpoint import Checkpoint
from kouyin.files import cache_folder, replacing
from kouyin.workers import Progress

GRAPH_VERSION = 2
_PINNED = {
    "openai/whisper-tiny": ("169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 4),
    "openai/whisper-base": ("e37978b90ca9030d5170a5c07aadb050351a65bb", 6),
    "openai/whisper-small": ("973afd24965f72e36ca33b3055d56a652f456b4d", 12),
}


def resolve(name: str) -> tuple[str, str, int]:
    """The full name, revision and depth of a folder, `whisper-base` or `openai/whisper-base`."""
    if (folder := Path(name).expanduser()).is_dir():
        checkpoint = Checkpoint(str(folder.resolve()))
        return checkpoint.name, checkpoint.revision(), checkpoint.config["encoder_layers"]
    if "/" not in name:
        name = f"openai/whisper-{name.removeprefix('whisper-')}"
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        raise UsageError(f"the encoder {name} is neither a folder nor a name on Hugging Face")
    if name in _PINNED:
        return name, *_PINNED[name]
    note = cache_folder() / "encoders" / f"{name.replace('/', '--')}.json"
    if not note.exists():
        revision = Checkpoint(name).revision()
        depth = Checkpoint(name, revision).config["encoder_layers"]
        with replacing(note) as scratch:
            scratch.write_text(json.dumps([revision, depth]))
    revision, depth = json.loads(note.read_text())
    return name, revision, depth


def graph_file(name: str, revision: str, layers: int, progress: Progress) -> Path:
    """The built graph, fetched first if need be. Of several processes, only one builds it."""
    path = cache_folder() / "encoders" / f"whisper-{revision}-{layers}-v{GRAPH_VERSION}.onnx"
    if path.exists():
        return path
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                graph = _build(Checkpoint(name, revision), revision, layers, progress)
                with replacing(path) as scratch:
                    scratch.write_bytes(graph)
    except OSError as error:
        raise EncoderError(
            f"cannot write the encoder to {path.parent} ({error.strerror}): "
            "set KOUYIN_CACHE to a folder with room"
        ) from error
    return path


def _build(checkpoint: Checkpoint, revision: str, layers: int, progress: Progress) -> bytes:
    from kouyin.features.whisper.graph import build

    if Path(checkpoint.name).is_absolute() and checkpoint.revision() != revision:
        raise EncoderError(f"the weights in {checkpoint.name} have changed since training")
    heads = checkpoint.config["encoder_attention_heads"]
    sizes, fetched = checkpoint.sizes(layers), set()
    total = sum(sizes.values()) // 10**6

    def weight(name: str) -> Array:
        values = checkpoint.tensor(name)
        fetched.add(name)
        done = sum(sizes[tensor] for tensor in fetched) // 10**6
        progress(f"Fetching {total} MB of the encoder", done, total)
        return values

    return build(weight, layers, heads).SerializeToString()
