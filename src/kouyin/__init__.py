"""Tell a Mandarin speaker's regional accent from their voice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kouyin.errors import KouyinError

if TYPE_CHECKING:
    from kouyin.audio.listening import Listening
    from kouyin.corpus import Layout
    from kouyin.evaluation.evaluate import evaluate
    from kouyin.model import Model, load
    from kouyin.result import Result
    from kouyin.training.train import train

__all__ = ["KouyinError", "Layout", "Listening", "Model", "Result", "evaluate", "load", "train"]

# Imported on first use, so that `kouyin --help` and `identify` load only what they need.
_HOMES = {
    "Layout": "corpus",
    "Listening": "audio.listening",
    "Model": "model",
    "Result": "result",
    "evaluate": "evaluation.evaluate",
    "load": "model",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kouyin' has no attribute {name!r}")
    return getattr(import_module(f"kouyin.{_HOMES[name]}"), name)
