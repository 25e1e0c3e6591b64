"""Options that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from kouyin.audio.listening import ENCODINGS, Listening, channel_number
from kouyin.corpus import Layout
from kouyin.errors import UsageError
from kouyin.files import check_output

Command = Callable[..., Any]


def group(name: str, build: Command) -> Callable[[Command], Command]:
    """Give a command the options of `build`, and pass it what they build as `name`."""
    added = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> Any:
            built = build(**{key: given.pop(key) for key in added})
            return command(**given, **{name: built})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        merged = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *added.values())]
        run.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in merged}
        return run

    return decorate


def repeated(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{help} May be repeated.")


def pairs(flag: str, given: Iterable[str] | None) -> dict[str, str]:
    parts = [item.partition("=") for item in given or ()]
    if bad := [name for name, sign, _ in parts if not sign]:
        raise UsageError(f"{flag} takes NAME=VALUE, not {bad[0]!r}")
    return {name.strip(): value.strip() for name, _, value in parts}


def commas(given: Iterable[str] | None) -> list[str]:
    return [part.strip() for item in given or () for part in item.split(",")]


def check_writable(path: Path | None, *suffixes: str, force: bool) -> None:
    """Refuse before the work, not after it."""
    if path is None:
        return
    if path.suffix.lower() not in map(str.lower, suffixes):
        raise UsageError(f"the name {path} must end in {' or '.join(suffixes)}")
    check_output(path, force=force)


Force = Annotated[bool, Option("--force", help="Overwrite files that would otherwise be kept.")]
Corpora = Annotated[list[str], Argument(metavar="CORPUS", help="A folder, or a table of clips.")]
ModelFile = Annotated[
    Path | None, Option("--model", metavar="FILE", help="In place of the built-in Mandarin model.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Language = Annotated[Literal["en", "zh"], Option("--lang", help="English or Chinese (中文).")]
WorkerCount = Annotated[
    int | None, Option("--workers", min=1, help="Clips at a time. By default, one a core.")
]
PitchRange = Annotated[
    tuple[float, float] | None,
    Option(metavar="FLOOR CEILING", help="Of the voice, in Hz. By default, 75 600."),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def layout(
    label: Annotated[str | None, Option(metavar="COLUMN", help="Where the labels are.")] = None,
    column: Annotated[
        list[str] | None, repeated("--column", "ROLE=NAME", "Name a column: speaker=who.")
    ] = None,
    pattern: Annotated[
        str | None, Option(help="Read fields from paths: '{label}/{speaker}/*.wav'.")
    ] = None,
    keep: Annotated[list[str] | None, repeated("--keep", "LABEL", "Use only this label.")] = None,
    drop: Annotated[list[str] | None, repeated("--drop", "LABEL", "Leave a label out.")] = None,
    merge: Annotated[
        list[str] | None, repeated("--merge", "OLD,OLD=NEW", "Rename or join labels.")
    ] = None,
    text_encoding: Annotated[str | None, Option(help="Of the table: gbk, utf-16, ...")] = None,
    speaker_table: Annotated[
        str | None, Option(metavar="FILE", help="A table that gives each speaker's label.")
    ] = None,
) -> Layout:
    merged = {old: new for olds, new in pairs("--merge", merge).items() for old in commas([olds])}
    columns, kept, dropped = pairs("--column", column), commas(keep), commas(drop)
    return Layout(label, columns, pattern, kept, dropped, merged, text_encoding, speaker_table)


def listening(
    channel: Annotated[
        str | None, Option(help="The side of a call: left, right, or a number from 0.")
    ] = None,
    max_speech: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop after this much speech.")
    ] = None,
    sample_rate: Annotated[int | None, Option(metavar="HZ", help="Of headerless PCM.")] = None,
    encoding: Annotated[
        str | None, Option(help=f"Of headerless PCM: {', '.join(ENCODINGS)}.")
    ] = None,
) -> Listening:
    return Listening(sample_rate, encoding, channel_number(channel), max_speech=max_speech)


@group("layout", layout)
@group("listening", listening)
def data(
    *,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same result.")] = 0,
    clips_per_speaker: Annotated[
        int | None, Option(min=1, help="Use at most this many clips of each speaker.")
    ] = None,
    different_speakers: Annotated[
        bool,
        Option("--different-speakers", help="Vouch that an id which recurs is another person."),
    ] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    listening: Listening,
    layout: Layout,
) -> dict[str, Any]:
    """The keywords that `train` and `evaluate` share."""
    return dict(locals())


def priors(
    prior: Annotated[
        list[str] | None, repeated("--prior", "LABEL=P", "How common a label is: north=0.7.")
    ] = None,
) -> dict[str, float]:
    from kouyin.decision.hierarchy import typed_priors

    return typed_priors(",".join(prior or ()))


def settings(
    setting: Annotated[
        list[str] | None,
        repeated("--set", "NAME=VALUE", "A setting of the method; a wrong name lists them all."),
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME|FOLDER", help="Another Whisper, for the neural method.")
    ] = None,
) -> dict[str, str]:
    return pairs("--set", setting) | ({"encoder": encoder} if encoder else {})
