"""The model file: safetensors, with one JSON entry of metadata. It holds data, never code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from kouyin.arrays import Arrays
from kouyin.errors import ModelError
from kouyin.files import StrPath, replacing

FORMAT = 1
MAX_BYTES = 1 << 30


def checksum(metadata: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.str} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()


def write(path: StrPath, metadata: dict[str, Any], arrays: Arrays) -> None:
    # safetensors would silently scramble an array in Fortran order.
    arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    entry = {"format": FORMAT, "checksum": checksum(metadata, arrays), **metadata}
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays, {"kouyin": json.dumps(entry)}))
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror}") from error


def read(path: StrPath) -> tuple[dict[str, Any], Arrays]:
    if not Path(path).is_file():
        raise ModelError(f"there is no model file at {path}")
    if Path(path).stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than any kouyin model: the limit is 1 GiB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads(file.metadata()["kouyin"])
            if (version := metadata.pop("format")) != FORMAT:
                raise ModelError(f"{path} has format {version}, not {FORMAT}: upgrade kouyin")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.pop("checksum") != checksum(metadata, arrays):
            raise ModelError(f"{path} is damaged: its content does not match its checksum")
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error}") from error
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not a kouyin model, or is damaged") from error
    return metadata, arrays


def is_model(path: Path) -> bool:
    """Whether the file begins as a model does, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(24)[8:] == b'{"__metadata__":'
