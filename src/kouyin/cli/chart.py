"""One result, for a person."""

from rich.cells import cell_len

from kouyin.cli.terminal import printable, say
from kouyin.result import Result

_WIDTH = 30
_HEADLINES = {
    "uncertain": "uncertain: no accent is likely enough",
    "unfamiliar": "unfamiliar: unlike the speech that this model knows",
    "no_speech": "no speech",
    "too_short": "too short: under half a second of speech",
    "error": "error",
}


def show_result(result: Result) -> None:
    name = result.path or f"speaker {result.speaker}"
    if result.start is not None or result.end is not None:
        name += f" [{result.start or 0:g} s to {f'{result.end:g} s' if result.end else 'the end'}]"
    if result.confidence is None:
        headline = _HEADLINES[result.status]
    else:
        headline = f"sounds like {result.accent}, {min(result.confidence, 0.99):.0%} sure"
    if result.probabilities:
        clips = f" in {result.clips} clips" if (result.clips or 0) > 1 else ""
        headline += f" ({result.speech_seconds:.1f} s of speech{clips})"
    say(f"{name}: {headline}" + (f": {result.message}" if result.message else ""))
    shown = {printable(label): p for label, p in list(result.probabilities.items())[:10]}
    widest = max(map(cell_len, shown), default=0)
    for label, probability in shown.items():
        bar = "█" * round(probability * _WIDTH)
        say(f"  {label}{' ' * (widest - cell_len(label))} {probability:4.0%} {bar}".rstrip())
