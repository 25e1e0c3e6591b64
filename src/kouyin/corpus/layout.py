"""What a user may say about how to read a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kouyin.errors import UsageError

ROLES = ("path", "id", "speaker", "gender", "text", "start", "end", "channel")


@dataclass(frozen=True)
class Layout:
    """How to read a corpus, where the usual names and shapes do not say it."""

    label: str | None = None
    """The column, Kaldi file suffix or pattern field that holds labels; empty to read none."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Role -> column. An empty name leaves the role unfilled."""
    pattern: str | None = None
    """Paths within a folder, such as `{label}/*/{speaker}/*.pcm`."""
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    merge: Mapping[str, str] = field(default_factory=dict)
    """Old label -> new. Here, as in `keep` and `drop`, a parent covers its children."""
    text_encoding: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.keep, str) or isinstance(self.drop, str):
            raise UsageError("keep and drop take a list of labels")
        for role in self.columns:
            if role not in ROLES:
                raise UsageError(
                    f"--column has no role {role!r}. The roles are {', '.join(ROLES)}; "
                    "--label names the label column."
                )
        try:
            "".encode(self.text_encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"{self.text_encoding!r} is not a text encoding. Try utf-8, gbk, big5 or utf-16."
            ) from None
