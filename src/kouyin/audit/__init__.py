"""Looking for what, other than accent, could give a corpus's labels away."""

from collections.abc import Sequence
from dataclasses import dataclass

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip
from kouyin.workers import Progress, quiet


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str


def audit(
    clips: Sequence[Clip],
    listening: Listening = Listening(),
    *,
    thorough: bool = False,
    seed: int = 0,
    progress: Progress = quiet,
) -> list[Finding]:
    return []
