"""Tell a Mandarin speaker's regional accent from their voice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kouyin.analysis.explanation import Explanation, explain
    from kouyin.analysis.export import export
    from kouyin.audio.listening import Listening
    from kouyin.batch import identify_all, identify_to_file
    from kouyin.batch.readings import sounds_all
    from kouyin.batch.summarize import Mix, summarize
    from kouyin.corpus import Clip, Layout, read_corpora
    from kouyin.errors import KouyinError
    from kouyin.evaluation.evaluate import evaluate
    from kouyin.evaluation.results import Evaluation
    from kouyin.features import contours, mfcc, pitch
    from kouyin.methods.contract import Method
    from kouyin.model import Model, Stream, load
    from kouyin.report import write_explanation, write_figures, write_report
    from kouyin.result import Result
    from kouyin.sounds.profile import SoundProfile
    from kouyin.training.census import census
    from kouyin.training.embedder import Embedder
    from kouyin.training.feature_cache import clear_cache
    from kouyin.training.train import train

# Imported on first use, so that a short run loads only what it needs.
_HOMES = {
    "load": "model",
    "Model": "model",
    "Stream": "model",
    "Result": "result",
    "identify_all": "batch",
    "identify_to_file": "batch",
    "summarize": "batch.summarize",
    "Mix": "batch.summarize",
    "sounds_all": "batch.readings",
    "SoundProfile": "sounds.profile",
    "train": "training.train",
    "evaluate": "evaluation.evaluate",
    "Evaluation": "evaluation.results",
    "Embedder": "training.embedder",
    "Method": "methods.contract",
    "census": "training.census",
    "write_report": "report",
    "write_figures": "report",
    "explain": "analysis.explanation",
    "Explanation": "analysis.explanation",
    "write_explanation": "report",
    "export": "analysis.export",
    "read_corpora": "corpus",
    "Clip": "corpus",
    "Layout": "corpus",
    "Listening": "audio.listening",
    "mfcc": "features",
    "pitch": "features",
    "contours": "features",
    "clear_cache": "training.feature_cache",
    "KouyinError": "errors",
}
__all__ = [
    "Clip", "Embedder", "Evaluation", "Explanation", "KouyinError", "Layout", "Listening", "Method",
    "Mix", "Model", "Result", "SoundProfile", "Stream", "census", "clear_cache", "contours",
    "evaluate", "explain", "export", "identify_all", "identify_to_file", "load", "mfcc", "pitch",
    "read_corpora", "sounds_all", "summarize", "train", "write_explanation", "write_figures",
    "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kouyin' has no attribute {name!r}")
    return getattr(import_module(f"kouyin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
