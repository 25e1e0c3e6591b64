"""The model file: safetensors, with one JSON entry of metadata. It holds data, never code."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from kouyin.arrays import Arrays
from kouyin.decision.decision import Decision
from kouyin.errors import ModelError, UsageError
from kouyin.files import StrPath, replacing

FORMAT = 2
MAX_BYTES = 1 << 30
_ODD_CONTENT = (
    msgspec.MsgspecError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
)


class _Group(TypedDict):
    corpus: str
    label: str | None
    speakers: int
    clips: int
    speech_minutes: float


class _Estimate(TypedDict):
    value: float
    low: float
    high: float


class _Figure(TypedDict):
    corpus: NotRequired[str | None]
    labels: Annotated[list[str], msgspec.Meta(min_length=1)]
    per_clip: _Estimate
    per_speaker: _Estimate
    beats_chance: bool


class _Finding(TypedDict):
    kind: str
    text: str
    severity: NotRequired[str]


class _Adaptation(TypedDict):
    base: str
    kept: str
    accuracy: dict[str, dict[str, _Estimate]]


class _Training(TypedDict):
    data: list[_Group]
    clips_without_speaker: int
    skipped: int
    seed: int
    validation: list[_Figure] | None
    findings: list[_Finding]
    adaptation: NotRequired[_Adaptation]


@dataclass(frozen=True)
class Stored:
    """What a model file holds, in the current format."""

    method: str
    settings: dict[str, bool | int | float | str]
    vad: int
    decision: Decision
    training: _Training
    checksum: str
    arrays: dict[str, Any]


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


def read(path: StrPath) -> Stored:
    if not Path(path).is_file():
        raise ModelError(f"there is no model file at {path}")
    if Path(path).stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than any kouyin model: the limit is 1 GiB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = msgspec.json.decode(file.metadata()["kouyin"])
            if (version := metadata.pop("format")) not in range(1, FORMAT + 1):
                raise ModelError(f"{path} has format {version}, not {FORMAT}: upgrade kouyin")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (stated := metadata.pop("checksum")) != checksum(metadata, arrays):
            raise ModelError(f"{path} is damaged: its content does not match its checksum")
        if version == 1:
            metadata, arrays = _from_format_1(metadata, arrays)
        return msgspec.convert(metadata | {"checksum": stated, "arrays": arrays}, Stored)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error}") from error
    except (safetensors.SafetensorError, UsageError, *_ODD_CONTENT) as error:
        raise ModelError(f"{path} is not a kouyin model, or is damaged") from error


def _from_format_1(metadata: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """It recorded no versions, and had other names."""
    keys = {"gains": "inverse_temperatures", "half_gain_seconds": "half_trust_seconds"}
    keys["least_fit"] = "min_familiarity"
    decision = {keys.get(key, key): value for key, value in metadata["decision"].items()}
    settings = metadata["settings"] | {"degrade": False}
    settings |= {"graph": 2} if metadata["method"] == "neural" else {}
    for old, new in (
        (r"learnt/(?=.*\|)", "unused/"),  # the habit of 0.1.0
        ("learnt/", "parameters/"),
        ("roster/", "index/"),
    ):
        arrays = {re.sub(f"^{old}", new, name): values for name, values in arrays.items()}
    return metadata | {"decision": decision, "settings": settings, "vad": 1}, arrays


def is_model(path: Path) -> bool:
    """Whether the file begins as a model does, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(24)[8:] == b'{"__metadata__":'
