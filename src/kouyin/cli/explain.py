from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.terminal import progress_bars, say
from kouyin.errors import KouyinError
from kouyin.words import COMMAND_LINE


@options.group("listening", options.listening)
@options.group("priors", options.priors)
def explain(
    audio: Annotated[str, Argument(metavar="AUDIO", help="One recording.")],
    *,
    out: Annotated[
        Path, Option(metavar="FILE", help="A page (.html), or tiers for Praat (.TextGrid).")
    ],
    text: Annotated[
        str | None, Option(metavar="TEXT|FILE", help="What was read, to show each syllable.")
    ] = None,
    lang: options.Language = "en",
    force: options.Force = False,
    model_file: options.ModelFile = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="Begin here.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Stop here.")] = None,
    pitch_range: options.PitchRange = None,
    priors: dict[str, float],
    listening: Listening,
) -> None:
    """Show the accent along one recording, with its voices, syllables and pitch."""
    from kouyin.analysis.explanation import explain
    from kouyin.cli.display import show_result
    from kouyin.report import write_explanation
    from kouyin.sounds.text import text_or_file

    options.check_writable(out, ".html", ".htm", ".TextGrid", force=force)
    listening = replace(listening, start=start, end=end)
    with progress_bars() as progress:
        explanation = explain(
            audio,
            text=text and text_or_file(text),
            model=model_file,
            priors=priors,
            pitch_range=pitch_range,
            progress=progress,
            **asdict(listening),
        )
    write_explanation(explanation, out, lang=lang, force=force)
    for result in explanation.voices if explanation.voices[1:] else [explanation.result]:
        show_result(result)
    say(f"Wrote {out}.")
    if (sounds := explanation.sounds) and sounds.status == "error":
        raise KouyinError(sounds.notices[0].worded(replace(COMMAND_LINE, language=lang)))
