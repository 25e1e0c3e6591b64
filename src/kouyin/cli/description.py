"""A model's description, for a person."""

from collections.abc import Iterable, Mapping
from typing import Any

from kouyin.cli.terminal import say, table


def show_model(description: Mapping[str, Any]) -> None:
    settings = ", ".join(f"{name}={value}" for name, value in description["settings"].items())
    say(f"Method: {description['method']} ({settings})")
    say(f"Labels: {', '.join(description['labels'])}")
    say(f"It answers when a label reaches {description['decision']['threshold']:.0%}.")
    show_training(description["training"])


def show_training(training: Mapping[str, Any]) -> None:
    say()
    table(
        ["corpus", "label", "speakers", "clips", "minutes of speech"],
        [
            [
                r["corpus"],
                r["label"] or "(none)",
                r["speakers"] or "?",
                r["clips"],
                r["speech_minutes"],
            ]
            for r in training["data"]
        ],
        words=2,
    )
    if training["skipped"]:
        say(f"Clips skipped: {training['skipped']}.")
    show_findings(finding["text"] for finding in training["findings"])
    say()
    if training["validation"] is None:
        say("Accuracy on unseen speakers is unknown: that needs two named speakers a label.")
    for figure in training["validation"] or ():
        labels = figure["labels"]
        say(f"Balanced accuracy on unseen speakers, among {', '.join(labels)} (95% interval):")
        say(f"  {interval(figure['per_clip'])} a clip, {interval(figure['per_speaker'])} a speaker")
        if not figure["beats_chance"]:
            say(f"  These speakers show it to be no better than chance ({1 / len(labels):.0%}).")


def show_findings(texts: Iterable[str]) -> None:
    for text in texts:
        say()
        say(f"Audit: {text}")


def interval(estimate: Mapping[str, float], sign: str = "") -> str:
    value, low, high = (estimate[key] * 100 for key in ("value", "low", "high"))
    return f"{value:{sign}.1f}% ({low:{sign}.0f} to {high:{sign}.0f})"
