"""Results, models and censuses, for a person."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from kouyin.cli.terminal import printable, say, table
from kouyin.result import Result
from kouyin.words import COMMAND_LINE

if TYPE_CHECKING:
    from kouyin.model import Model

_BAR, _MOST_BARS, _MOST_SPANS = 30, 10, 5
_SEVERITIES = {"confound": "Confound", "suspect": "Possible confound", "unchecked": "Not checked"}


def show_model(model: "Model") -> None:
    settings = ", ".join(f"{name}={value}" for name, value in model.method.settings.items())
    say(f"Method: {model.method.name} ({settings})")
    say(f"Labels: {', '.join(model.labels)}")
    show_training(model)


def show_training(model: "Model") -> None:
    training, decision = model.training, model.decision
    rows = [
        [r["corpus"], r["label"] or "(none)", r["speakers"] or "?", r["clips"], r["speech_minutes"]]
        for r in training["data"]
    ]
    say()
    table(["corpus", "label", "speakers", "clips", "minutes of speech"], rows, words=2)
    say()
    show_doubts(training["findings"], training["skipped"])
    if training["validation"] is None:
        new = ", new to the base" * ("adaptation" in training)
        say(f"Accuracy on unseen speakers is unknown: that needs two named speakers a label{new}.")
    several = len({group["corpus"] for group in training["data"] if group["label"]}) > 1
    for figure in training["validation"] or ():
        labels, corpus = figure["labels"], figure.get("corpus")
        where = f" of {corpus or 'all the corpora, whose sound may give labels away'}" * several
        say(f"Balanced accuracy among {', '.join(labels)}, on unseen speakers{where}:")
        say(
            f"  {interval(**figure['per_clip'])} per clip, "
            f"{interval(**figure['per_speaker'])} per speaker, with 95% intervals"
        )
        if not figure["beats_chance"]:
            say(
                f"  These speakers do not show it to be better than chance ({1 / len(labels):.0%})."
            )
    if adaptation := training.get("adaptation"):
        _show_adaptation(adaptation)
    for level, threshold in zip(decision.hierarchy.levels, decision.thresholds, strict=True):
        if threshold < 1:
            say(f"It answers {' or '.join(level)} when that is {threshold:.0%} likely.")
        else:
            say(f"It never answers {' or '.join(level)}: that was not right often enough.")


def _show_adaptation(adaptation: Mapping[str, Any]) -> None:
    names = {"base": "the base alone", "scratch": "from scratch", "adapted": "adapted"}
    rows = [
        [names.get(name, name), *(interval(**figure) for figure in figures.values())]
        for name, figures in adaptation["accuracy"].items()
    ]
    if rows:
        say()
        table(["on the same unseen speakers", "per clip", "per speaker"], rows)
        say()
    if adaptation["kept"] == "scratch":
        say("Training from scratch did clearly better, so this model has only the base's checks.")
    else:
        say(f"It is adapted from the model with the checksum {adaptation['base'][:12]}.")


def show_doubts(findings: Iterable[Mapping[str, str]], skipped: int) -> None:
    """What a reader must know before any accuracy."""
    for finding in findings:
        say(f"Audit. {_SEVERITIES.get(finding.get('severity', ''), 'Finding')}: {finding['text']}")
        say()
    if skipped:
        say(f"Clips skipped: {skipped}.")
        say()


def interval(value: float, low: float, high: float, points: bool = False) -> str:
    if points:
        return f"{value * 100:+.1f} ({low * 100:+.0f} to {high * 100:+.0f})"
    return f"{value:.1%} ({low * 100:.0f} to {high * 100:.0f})"


def show_result(result: Result) -> None:
    name = result.path or f"speaker {result.speaker}"
    if result.start is not None or result.end is not None:
        name += f" [{result.start or 0:g} s to {f'{result.end:g} s' if result.end else 'the end'}]"
    if result.voice:
        side = "" if result.channel is None else f" on channel {result.channel}"
        name += f", voice {result.voice}{side}" + (f" ({result.speaker})" if result.speaker else "")
    if result.confidence is None:
        headline = result.status.replace("_", " ")
    else:
        headline = f"sounds like {result.accent}, {min(result.confidence, 0.99):.0%} sure"
    if result.probabilities:
        clips = f" in {result.clips} clips" if (result.clips or 0) > 1 else ""
        headline += f" ({result.speech_seconds:.1f} s of speech{clips})"
    message = result.worded(COMMAND_LINE).message
    say(f"{name}: {headline}" + (f": {message}" if message else ""))
    if spans := [f"{start:.1f}-{end:.1f}" for start, end in result.spans or ()]:
        more = f", and {len(spans) - _MOST_SPANS} more" if len(spans) > _MOST_SPANS else ""
        say(f"  speaks at {', '.join(spans[:_MOST_SPANS])} s{more}")
    bars = [(printable(name), p) for name, p in _nested(result.probabilities)]
    widest = max((cell_len(name) for name, _ in bars), default=0)
    for name, probability in bars:
        padding, bar = " " * (widest - cell_len(name)), "█" * round(probability * _BAR)
        say(f"  {name}{padding} {min(probability, 0.99):4.0%} {bar}".rstrip())


def _nested(probabilities: Mapping[str, float], indent: str = "") -> Iterator[tuple[str, float]]:
    """Each label's total, highest first, with its own labels indented below it."""
    groups: dict[str, dict[str, float]] = {}
    for label, probability in probabilities.items():
        top, _, rest = label.partition("/")
        groups.setdefault(top, {})[rest] = probability
    ranked = sorted(groups.items(), key=lambda group: -sum(group[1].values()))
    for top, below in ranked[:_MOST_BARS]:
        yield indent + top, sum(below.values())
        if len(below) > 1:
            yield from _nested(below, indent + "  ")
    if rest_of := ranked[_MOST_BARS:]:
        yield f"{indent}{len(rest_of)} more", sum(sum(below.values()) for _, below in rest_of)


# Training uses clips with no speaker or label, and a corpus may have little else: a few will do.
_SECTIONS = {
    "unusable": ("Clips that cannot be used", None),
    "damaged": ("Partly damaged, and used as far as they go", None),
    "duplicate": ("Duplicates, which are left out", None),
    "labels": ("Reasons why it cannot be trained on", None),
    "note": ("What training will make of it", None),
    "no_speaker": ("Clips without a speaker", 5),
    "no_label": ("Clips without a label", 5),
}


def show_census(census: Mapping[str, Any]) -> None:
    rows = []
    for group in census["groups"]:
        label, genders = group["label"] or "(none)", group["by_gender"]
        counts = genders if len(genders) == 1 else {"all": group["count"], **genders}
        rows += [[label, gender, *_cells(count)] for gender, count in counts.items()]
    rows.append(["(total)", "all", *_cells(census["total"])])
    table(["label", "gender", "speakers", "clips", "minutes of speech"], rows, words=2)
    say()
    verdict = "" if census["problems"] else " No problems."
    say(f"{census['total']['clips']} of {census['listed']} clips are counted.{verdict}")
    for kind, (title, most) in _SECTIONS.items():
        if problems := [problem for problem in census["problems"] if problem["kind"] == kind]:
            say()
            say(f"{title}: {len(problems)}")
            for problem in problems[:most]:
                parts = problem["origin"], problem["path"], problem["reason"]
                say("  " + ": ".join(filter(None, parts)))
            if most and len(problems) > most:
                say(f"  and {len(problems) - most} more, which --json lists")


def _cells(count: Mapping[str, float]) -> list[object]:
    return [count["speakers"] or "?", count["clips"], f"{count['speech_minutes']:.1f}"]
