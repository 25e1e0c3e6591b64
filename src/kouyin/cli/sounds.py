import codecs
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.cells import cell_len
from typer import Argument, Exit, Option

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.terminal import note, print_json, progress_bars, say, table
from kouyin.corpus import Layout
from kouyin.errors import KouyinError, UsageError
from kouyin.files import csv_line, writing
from kouyin.words import COMMAND_LINE, Wording, notice

if TYPE_CHECKING:
    from kouyin.sounds.profile import Contrast, SoundProfile, Syllable

_WIDTH = 80


@options.group("layout", options.layout)
@options.group("listening", options.listening)
def sounds(
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help="An audio file, a folder or a corpus.")
    ] = None,
    *,
    text: Annotated[
        str | None,
        Option(metavar="TEXT|FILE", help="What was read. By default, the corpus's or the passage."),
    ] = None,
    show_passage: Annotated[
        bool, Option("--passage", help="Print a passage with its pinyin, or save it to --out.")
    ] = False,
    by_speaker: Annotated[
        bool, Option("--by-speaker", help="One profile for all the clips of each speaker.")
    ] = False,
    as_json: options.Json = False,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write to a .jsonl or .csv file (--passage: .txt)."),
    ] = None,
    force: options.Force = False,
    lang: options.Language = "en",
    workers: options.WorkerCount = None,
    listening: Listening,
    layout: Layout,
) -> None:
    """Show which sounds each reader of a text keeps apart, and their tones."""
    from kouyin.batch.readings import sounds_all
    from kouyin.sounds.text import parse, text_or_file

    if show_passage:
        return _save_passage(out, force) if out else _show_passage()
    if not inputs:
        raise UsageError("name a recording, or print a text to read with --passage")
    options.check_writable(out, ".jsonl", ".csv", force=force)
    wording = replace(COMMAND_LINE, language=lang)
    failed: list[bool] = []
    if text is not None:
        try:
            parse(text := text_or_file(text, layout.text_encoding))
        except KouyinError as error:
            raise UsageError(error.notice.worded(wording)) from error

    def profiles() -> Iterator["SoundProfile"]:
        for profile in sounds_all(
            inputs,
            text=text,
            by_speaker=by_speaker,
            listening=listening,
            layout=layout,
            workers=workers,
            progress=progress,
        ):
            failed.append(profile.status == "error")
            yield profile.worded(wording)

    with progress_bars() as progress:
        if out:
            _write(profiles(), out, force, wording)
            written = notice("rows_written", path=out, count=len(failed), failed=sum(failed))
            note(written.worded(wording))
        elif as_json:
            for profile in profiles():
                print_json(profile.to_dict())
        elif sum(_show(profile, wording) for profile in profiles()):
            for code in ("kept_scale", "sounds_legend", "not_a_fault"):
                say(notice(code).worded(wording))
    raise Exit(int(any(failed)))


def _save_passage(out: Path, force: bool) -> None:
    """Without the pinyin, which `--text` would take for more syllables."""
    from kouyin.sounds.text import passage

    options.check_writable(out, ".txt", force=force)
    with writing(out, force=force) as (part,):
        part.write_text(passage(), "utf-8-sig")


def _show_passage() -> None:
    from kouyin.sounds.text import parse, passage

    for paragraph in passage().splitlines():
        lines = [("", "")]
        for piece in parse(paragraph):
            above, below = lines[-1]
            if piece.pinyin and len(above) > _WIDTH - 12:
                lines.append(("", ""))
                above = below = ""
            width = max(len(piece.pinyin) + 1, 3) if piece.pinyin else cell_len(piece.text)
            padding = " " * (width - cell_len(piece.text))
            lines[-1] = above + piece.pinyin.ljust(width), below + piece.text + padding
        for above, below in lines:
            say(above.rstrip())
            say(below.rstrip())
            say()


def _show(profile: "SoundProfile", wording: Wording) -> bool:
    """Returns whether there was anything to show."""

    def word(code: str, **facts: Any) -> str:
        return notice(code.replace("-", "_"), **facts).worded(wording)

    name = ", ".join(filter(None, (profile.path, profile.speaker if profile.clips else profile.id)))
    say(f"{name}: {profile.message}" if profile.message else name)
    if profile.status != "ok":
        say()
        return False
    rows = [
        [key, word(f"verdict_{contrast.verdict}"), *_figures(contrast)]
        for key, contrast in profile.contrasts.items()
        if contrast
    ]
    if rows:
        table(word("sounds_header").split("|"), rows, words=2)
    for reason in dict.fromkeys(profile.withheld.values()):
        names = ", ".join(key for key, own in profile.withheld.items() if own == reason)
        say(word("no_figure", names=names.replace("tones", word("tones")), cause=notice(reason)))
    shapes = [
        f"{word(f'tone_{key}')} {' '.join(f'{value:+.0f}' for value in tone.curve(3).round() + 0)}"
        for key, tone in profile.tones.items()
        if tone
    ]
    if shapes:
        say(word("tone_shapes", hz=profile.pitch_hz, shapes="; ".join(shapes)))
    if marks := _marks(profile.syllables):
        say(word("sounded_otherwise", marks=marks))
    say()
    return True


def _figures(contrast: "Contrast") -> list[str]:
    return [
        f"{contrast.kept:.2f} ({contrast.low:.2f} ~ {contrast.high:.2f})",
        "/".join(map(str, contrast.tokens)),
        " ".join(f"{min(max(share, 0.01), 0.99):4.0%}" for share in contrast.regions.values()),
    ]


def _marks(syllables: Iterable["Syllable"]) -> str:
    from kouyin.sounds.contrasts import swapped
    from kouyin.sounds.text import with_tone_mark

    marks = []
    for syllable in syllables:
        if syllable.leans or syllable.heard_tone:
            heard = syllable.pinyin[:-1] + str(syllable.heard_tone or syllable.pinyin[-1])
            heard = reduce(swapped, syllable.leans, heard)
            marks.append(f"{syllable.text} {syllable.marked}→{with_tone_mark(heard)}")
    return ", ".join(marks)


def _write(profiles: Iterable["SoundProfile"], out: Path, force: bool, wording: Wording) -> None:
    with writing(out, force=force) as (part,), part.open("wb") as file:
        for profile in profiles:
            if out.suffix.lower() == ".jsonl":
                file.write(f"{profile.to_json()}\n".encode())
                continue
            cells = _cells(profile, wording)
            if not file.tell():
                file.write(codecs.BOM_UTF8 + csv_line(cells))
            file.write(csv_line(cells.values()))


def _cells(profile: "SoundProfile", wording: Wording) -> dict[str, object]:
    names = "path id speaker channel start end clips status reason message speech_seconds"
    cells = {name: getattr(profile, name) for name in names.split()}
    for key, contrast in profile.contrasts.items():
        for name in ("kept", "low", "high"):
            cells[f"{key}.{name}"] = getattr(contrast, name, None)
        verdict: str | None = contrast.verdict if contrast else profile.withheld.get(key)
        if verdict and wording.language != "en":  # the codes are English words
            verdict = notice(f"verdict_{verdict}" if contrast else verdict).worded(wording)
        cells[f"{key}.verdict"] = verdict
        counts = contrast.tokens if contrast else (None, None)
        cells |= {f"{key}.tokens_{side}": n for side, n in zip(key.split("-"), counts, strict=True)}
    cells["pitch_hz"] = profile.pitch_hz
    for key, tone in profile.tones.items():
        cells |= {f"tone{key}.a{power}": tone and tone.contour[power] for power in range(4)}
    return cells | {"marked": _marks(profile.syllables)}
