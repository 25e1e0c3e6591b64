"""Every failure that kouyin can explain. The message is written for the user."""

import math
from numbers import Integral, Real

from kouyin.words import Notice, notice


class KouyinError(Exception):
    """Any failure that kouyin can explain. `reason` is its code, and `notice.facts` its facts."""

    # It is raised with a `Notice` if it may end up in a result or advises an option, so that each
    # interface can word it. Otherwise a sentence will do.

    @property
    def notice(self) -> Notice:
        cause = self.args[0]
        return cause if isinstance(cause, Notice) else notice("other", text=cause)

    @property
    def reason(self) -> str:
        return self.notice.code


class UsageError(KouyinError):
    """The call itself is wrong: an unknown name, or a value out of range."""


class AudioError(KouyinError):
    """A recording cannot be read."""


class CorpusError(KouyinError):
    """A corpus cannot be read, or does not hold what the job needs."""


class ModelError(KouyinError):
    """A model file is damaged, foreign or from a newer release."""


class EncoderError(KouyinError):
    """The pretrained encoder cannot be fetched or built."""


def check_range(
    name: str, value: float, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Raise `UsageError` unless the setting is a finite number from `low` to `high`."""
    if not (isinstance(value, Integral if whole else Real) and math.isfinite(value)) or not (
        low <= value <= high
    ):
        kind = "a whole number" if whole else "a number"
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{name} must be {kind} {limits}, not {value!r}.")
