"""A corpus's census, for a person."""

from collections.abc import Mapping
from typing import Any

from kouyin.cli.terminal import say, table

# Training uses clips with no speaker or label, and a corpus may have little else: a few will do.
_SECTIONS = {
    "unusable": ("Clips that cannot be used", None),
    "damaged": ("Partly damaged, and used as far as they go", None),
    "duplicate": ("Duplicates, which are left out", None),
    "labels": ("Reasons why it cannot be trained on", None),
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
