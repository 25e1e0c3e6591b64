"""What a file of results records of its run, beside its rows."""

import base64
import json
import zlib
from pathlib import Path
from typing import Any

import safetensors.numpy

from kouyin.arrays import Arrays
from kouyin.model.model import BUILT_IN, Model, load
from kouyin.parquet import pyarrow


def packed(arrays: Arrays) -> str:
    return base64.b64encode(zlib.compress(safetensors.numpy.save(dict(arrays)))).decode()


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to one of results."""
    real = path.resolve()
    return real.with_name(f".{real.name}.{suffix}")


def settings_of(path: Path) -> dict[str, Any]:
    """The `model`'s checksum, its `held_out` arrays and the `priors`, as far as they are known."""
    try:
        if path.suffix.lower() == ".parquet":
            line = pyarrow(path).parquet.read_schema(path).metadata[b"kouyin"]
        else:
            with beside(path, "journal").open("rb") as journal:
                line = journal.readline()
        settings = dict(json.loads(line))
        if text := settings.get("held_out"):
            settings["held_out"] = safetensors.numpy.load(zlib.decompress(base64.b64decode(text)))
    except (OSError, ValueError, KeyError, TypeError, zlib.error, safetensors.SafetensorError):
        return {}
    return settings


def built_in_model(settings: dict[str, Any]) -> Model:
    """Of the release that began the run, if that used its built-in model. Else today's."""
    models = list(map(load, BUILT_IN))
    return next((m for m in models if m.checksum == settings.get("model")), models[0])
