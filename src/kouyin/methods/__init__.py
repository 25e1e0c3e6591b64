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


def create(method: "str | Method", settings: Mapping[str, object] | None = None) -> "Method":
    """A method with some settings changed. Values may be text, as a command line gives them."""
    method = _default(method) if isinstance(method, str) else _checked(method)
    name, known, values = method.name, method.settings, {}
    for key, value in (settings or {}).items():
        if (setting := key.replace("-", "_")) not in known:
            raise UsageError(f"{name} has no setting {key!r}; it has {', '.join(known)}")
        kind = type(known[setting])
        try:
            values[setting] = _TRUTHS[str(value).lower()] if kind is bool else kind(str(value))
        except (ValueError, KeyError):
            raise UsageError(f"{key} must be of type {kind.__name__}, not {value!r}") from None
    return _changed(method, values)


def _checked(method: "Method") -> "Method":
    from kouyin.methods.contract import Method

    if not (isinstance(method, Method) and hasattr(method, "name")):
        raise UsageError("a method is a name, or an instance of a `Method` that has a `name`")
    # A stored model would otherwise open as the built-in method, and score in another way.
    if method.name in NAMES and type(method) is not type(_default(method.name)):
        raise UsageError(f"give {type(method).__name__} a `name` of its own, not {method.name!r}")
    return method


def _default(name: str) -> "Method":
    if name not in NAMES:
        raise UsageError(f"unknown method {name!r}: use one of {', '.join(NAMES)}, or a `Method`")
    return resolve_name(f"{__name__}.{_CLASSES[name]}")()


def _changed(part: Any, settings: Mapping[str, object]) -> Any:
    """A copy of a method or of a part of one, with each setting where it belongs."""
    own = {field.name: getattr(part, field.name) for field in fields(part)}
    new = {
        name: _changed(value, settings) if is_dataclass(value) else settings.get(name, value)
        for name, value in own.items()
    }
    return replace(part, **new)
