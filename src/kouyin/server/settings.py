"""Who may use the service, and how much of it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from kouyin.errors import UsageError


@dataclass(frozen=True)
class Settings:
    token: str | None = field(default=None, repr=False)
    hosts: Collection[str] = ()
    """Names that the service is reached by, besides localhost and IP addresses."""
    workers: int | None = None
    """Uploads judged at a time, and as many live calls. By default, one a core."""
    queue: int = 32
    """Uploads that may be arriving or waiting, besides those being judged."""
    max_calls: int = 32
    max_megabytes: float = 32
    max_seconds: float = 600
    """Of decoded audio in one upload."""
    timeout: float = 30
    """Seconds that an upload may stall, and that a call may send no audio."""
    max_hold: float = 3600
    """Seconds that a telephone call may send no audio."""
    log: bool = False
    ignore_voice: Collection[Path] = ()
    """Samples of voices that have no vote in any upload or call."""

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError("the token must be ASCII letters, digits or signs, with no spaces")
        for name in ("max_megabytes", "max_seconds", "timeout", "max_hold"):
            if not 0 < getattr(self, name) < math.inf:
                raise UsageError(f"{name.replace('_', '-')} must be a number above 0")
        if bad := [name for name in self.hosts if not re.fullmatch(r"[\w.-]+", name)]:
            raise UsageError(f"give a host's name alone, with no scheme or port, not {bad[0]!r}")

    @property
    def max_bytes(self) -> int:
        return round(self.max_megabytes * 1e6)
