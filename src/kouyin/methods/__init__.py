"""The methods, by name. Each is imported only when it is used."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING

from kouyin.errors import UsageError

if TYPE_CHECKING:
    from kouyin.methods.contract import Method

NAMES = ("neural", "gmm-svm", "mfcc-gmm", "pitch-gmm", "bag-of-phonemes", "gmm-tokens")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def defaults(name: str) -> dict[str, object]:
    """A method's settings, with their default values."""
    return {setting.name: setting.default for setting in fields(_class(name))}


def create(name: str, settings: Mapping[str, object] | None = None) -> "Method":
    """A method with some settings changed. Values may be text, as a command line gives them."""
    known, values = defaults(name), {}
    for key, value in (settings or {}).items():
        if (setting := key.replace("-", "_")) not in known:
            raise UsageError(f"{name} has no setting {key!r}; it has {', '.join(known)}")
        kind = type(known[setting])
        try:
            values[setting] = _TRUTHS[str(value).lower()] if kind is bool else kind(str(value))  # type: ignore[call-arg]
        except (ValueError, KeyError):
            raise UsageError(f"{key} must be of type {kind.__name__}, not {value!r}") from None
    return _class(name)(**values)  # type: ignore[arg-type]


def _class(name: str) -> "type[Method]":
    if name not in NAMES:
        raise UsageError(f"unknown method {name!r}: use one of {', '.join(NAMES)}")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    return getattr(module, name.title().replace("-", ""))
