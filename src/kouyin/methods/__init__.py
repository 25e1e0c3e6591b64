"""The methods, by name. Each is imported only when it is used."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from kouyin.errors import UsageError

if TYPE_CHECKING:
    from kouyin.methods.contract import Method

_CLASSES = {
    "neural": "neural:Neural",
    "gmm-svm": "hou:GmmSvm",
    "mfcc-gmm": "hou:MfccGmm",
    "pitch-gmm": "hou:PitchGmm",
    "bag-of-phonemes": "zhao:BagOfPhonemes",
    "gmm-tokens": "zhao:GmmTokens",
}
Setting = bool | int | float | str
NAMES = tuple(_CLASSES)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def defaults(name: str) -> dict[str, object]:
    """A method's settings, with their default values."""
    return _default(name).settings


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
    return _changed(_default(name), values)


def _default(name: str) -> "Method":
    if name not in NAMES:
        raise UsageError(f"unknown method {name!r}: use one of {', '.join(NAMES)}")
    return resolve_name(f"{__name__}.{_CLASSES[name]}")()


def _changed(part: Any, settings: Mapping[str, object]) -> Any:
    """A copy of a method or of a part of one, with each setting where it belongs."""
    own = {field.name: getattr(part, field.name) for field in fields(part)}
    new = {
        name: _changed(value, settings) if is_dataclass(value) else settings.get(name, value)
        for name, value in own.items()
    }
    return replace(part, **new)
