"""What every format's reader needs: the lines of a file, and clips made from text fields."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from kouyin.corpus.clip import Clip
from kouyin.corpus.layout import Layout
from kouyin.corpus.values import present, to_channel, to_gender, to_label, to_name, to_seconds
from kouyin.errors import CorpusError

MAX_TABLE_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 16 << 20
_SAMPLE_BYTES = 1 << 20
# Any other candidate, even Windows-1252, wins now and then on a short Chinese table.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030"]
_INSIDE_CHARACTER = bytes(range(0x30, 0x100))
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


@dataclass(frozen=True)
class Source:
    """A corpus that is being read."""

    root: Path
    name: str
    layout: Layout

    def where(self, file: Path) -> str:
        """A short name for one of the corpus's files."""
        return Path(os.path.relpath(file, self.root)).as_posix()

    def lines(self, file: Path) -> Iterator[str]:
        """The lines of a text file, without their ends."""
        if file.stat().st_size > MAX_TABLE_BYTES:
            raise CorpusError(f"{file} is over the limit of {MAX_TABLE_BYTES >> 30} GiB. Split it.")
        try:
            with file.open(encoding=self.layout.text_encoding or _encoding(file)) as text:
                while line := text.readline(MAX_LINE_CHARACTERS):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise CorpusError(
                            f"{file} has a line over the limit of {MAX_LINE_CHARACTERS:,} "
                            "characters. Give each clip a line of its own."
                        )
                    yield line.strip("\ufeff\n\x1a")
        except UnicodeError:
            raise CorpusError(
                f"{file} cannot be read as text. Save it as UTF-8, "
                "or name its encoding with --text-encoding."
            ) from None

    def clip(
        self,
        path: str,
        fields: Mapping[str, str],
        origin: str,
        problem: str | None = None,
        *,
        decimal_comma: bool = False,
        milliseconds: frozenset[str] = frozenset(),
    ) -> Clip:
        """Make a clip from text keyed by role. A field that cannot be read becomes its problem."""
        start = end = channel = None
        try:
            channel = to_channel(fields["channel"]) if "channel" in fields else None
            if "start" in fields or "end" in fields:
                start, end = _span(fields, decimal_comma, milliseconds)
        except ValueError as error:
            problem = problem or str(error)
        if not path or "\0" in path:
            problem = problem or "the row names no audio file"
        return Clip(
            path,
            id=fields.get("id") or None,
            speaker=to_name(fields.get("speaker", "")),
            label=to_label(fields.get("label", "")),
            gender=to_gender(fields.get("gender", "")),
            text=fields.get("text") or None,
            start=start,
            end=end,
            channel=channel,
            corpus=self.name,
            origin=origin,
            problem=problem,
        )


def prefix(folder: Path) -> str:
    """What to put before a path that is relative to `folder`."""
    return "" if folder == Path() else f"{folder.as_posix().rstrip('/')}/"


def locate(base: str, cell: str) -> str:
    """A path from a corpus file, as seen from the current directory. `base` is a `prefix`."""
    path = (present(cell) or "").replace("\\", "/").removeprefix("./")
    if path.startswith("~/"):
        return prefix(Path.home()) + path[2:]
    return path if not path or _ABSOLUTE.match(path) else base + path


def _span(
    fields: Mapping[str, str], decimal_comma: bool, milliseconds: frozenset[str]
) -> tuple[float | None, float | None]:
    def time(role: str) -> float | None:
        value = to_seconds(fields.get(role, ""), decimal_comma=decimal_comma)
        return value / 1000 if value and value > 0 and role in milliseconds else value

    start, end = time("start"), time("end")
    if start is not None and "end" not in fields and (duration := time("duration")):
        end = start + duration
    if end == -1:  # Kaldi's "to the end of the file"
        end = None
    if start is not None and start < 0:
        raise ValueError(f"the start ({start:g} s) is negative")
    if end is not None and end <= (start or 0):
        raise ValueError(f"the end ({end:g} s) is not after the start ({start or 0:g} s)")
    return start, end


def _encoding(file: Path) -> str:
    with file.open("rb") as binary:
        sample = binary.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # end on a whole character
        sample = sample.rstrip(_INSIDE_CHARACTER)
        sample += b"\n" * (len(sample) % 2)
    match = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError
    return match.encoding
