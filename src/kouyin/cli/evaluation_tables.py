"""An evaluation, for a person."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kouyin.cli.display import interval, show_doubts
from kouyin.cli.terminal import say, table

if TYPE_CHECKING:
    from kouyin.evaluation.results import Evaluation

Record = Mapping[str, Any]


def show_evaluation(found: "Evaluation", swept: Sequence[str] = ()) -> None:
    evaluation = found.to_dict()
    scores, labels = evaluation["scores"], evaluation["labels"]
    show_doubts(evaluation["findings"], len(found.skipped))
    if not found.findings:
        say("Audit: it made every check, and found no confound.")
    say(f"{found.protocol} {found.speakers} speakers, {found.clips} clips.")
    tried = [
        [t["name"], interval(**t["per_clip"]), "picked" * t["picked"]] for t in evaluation["sweep"]
    ]
    _section("Balanced accuracy that settings were picked by", ["", "per clip", ""], tried)
    _show_accuracy(scores, "accuracy")
    if scores[0]["broad_accuracy"]:
        _show_accuracy(scores, "broad_accuracy")
    _section(
        "Recall", ["", *labels], [[s["name"], *map(_percent, s["recall"].values())] for s in scores]
    )
    if swept and not tried:
        _show_sweep(scores, swept)
    else:
        _show_comparisons(evaluation["comparisons"], labels)
        _show_probabilities(scores)
        _show_breakdowns(scores)
        for score in scores:
            rows = zip(labels, score["confusion"], strict=True)
            title = f"What {score['name']} calls each label"
            _section(
                title, ["truth", *labels], [[label, *map(_percent, row)] for label, row in rows]
            )


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        say(title)
        table(header, rows)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _show_accuracy(scores: Sequence[Record], key: str) -> None:
    labels = scores[0][key]["labels"]
    _section(
        f"Balanced accuracy among {', '.join(labels)} (95% interval; chance {1 / len(labels):.0%})",
        ["", "per clip", "per speaker"],
        [
            [s["name"], interval(**s[key]["per_clip"]), interval(**s[key]["per_speaker"])]
            for s in scores
        ],
    )
    if weak := [s["name"] for s in scores if s[key]["per_clip"]["low"] <= 1 / len(labels)]:
        say(f"No better than chance, as far as these speakers show: {', '.join(weak)}.")


def _show_sweep(scores: Sequence[Record], swept: Sequence[str]) -> None:
    """The first swept setting runs across, as in Zhao's tables."""
    key = swept[0].replace("-", "_")
    rows: dict[str, dict[object, str]] = {}
    for score in (score for score in scores if key in score["settings"]):
        name = " ".join(word for word in score["name"].split() if not word.startswith(f"{key}="))
        accuracy = _percent(score["accuracy"]["per_clip"]["value"])
        rows.setdefault(name, {})[score["settings"][key]] = accuracy
    values = next(iter(rows.values()))
    cells = [[name, *row.values()] for name, row in rows.items()]
    _section("Balanced accuracy per clip", [key, *map(str, values)], cells)
    say("The best of a sweep was picked on the test folds, so it overstates what new speakers get.")
    say("With --split, it is picked on other speakers than those that are tested.")


def _show_comparisons(comparisons: Sequence[Record], labels: Sequence[str]) -> None:
    names = [f"{c['name']} over {c['baseline']}" for c in comparisons]
    _section(
        "Gain in points, paired by speaker",
        ["", "per clip", "per speaker"],
        [
            [
                name,
                interval(**c["per_clip"], points=True),
                interval(**c["per_speaker"], points=True),
            ]
            for name, c in zip(names, comparisons, strict=True)
        ],
    )
    _section(
        "Relative error reduction",
        ["", *labels, "overall"],
        [
            [name, *map(_percent, [*c["error_reduction_by_label"].values(), c["error_reduction"]])]
            for name, c in zip(names, comparisons, strict=True)
        ],
    )


def _show_probabilities(scores: Sequence[Record]) -> None:
    figures = {"macro-F1": "macro_f1", "log loss": "log_loss"}
    figures |= {"calibration error": "calibration_error", "Cavg": "cavg"}
    rows = [[s["name"], *(f"{s[key]:.3f}" for key in figures.values())] for s in scores]
    _section("Other figures", ["", *figures], rows)
    statuses = ["ok", "uncertain", "unfamiliar"]
    rows = [[s["name"], *(_percent(s["answers"][status]) for status in statuses)] for s in scores]
    _section("Statuses", ["", *statuses], rows)
    rows = [
        [
            f"{s['name']}: {', '.join(level['labels'])}",
            _percent(level["answered"]),
            interval(**level["precision"]) if level["precision"] else "-",
        ]
        for s in scores
        for level in s["answers"]["levels"]
    ]
    _section(
        "Answers at each level, on clips whose label can check them", ["", "given", "right"], rows
    )
    shares = (0.2, 0.4, 0.6, 0.8, 1.0)
    rows = [
        [s["name"], *(_percent(_at(s["abstention"], share)) for share in shares)] for s in scores
    ]
    title = "Accuracy on the most confident clips, by probability and not by a paper's own rule"
    _section(title, ["", *(f"{s:.0%}" for s in shares)], rows)


def _at(curve: Sequence[Record], coverage: float) -> float:
    return min(curve, key=lambda point: abs(point["coverage"] - coverage))["accuracy"]


def _show_breakdowns(scores: Sequence[Record]) -> None:
    rows = [
        [f"{n} s", *(interval(**s["by_seconds"][n]) for s in scores)]
        for n in scores[0]["by_seconds"]
    ]
    names = [score["name"] for score in scores]
    _section("Accuracy by seconds of speech, one trial a speaker", ["", *names], rows)
    for key in ("by_gender", "by_corpus", "broad_by_gender", "broad_by_corpus"):
        whole = scores[0]["broad_accuracy" if key.startswith("broad") else "accuracy"]
        rows = [
            [_group(value, own, whole), *(interval(**s[key][value]["per_clip"]) for s in scores)]
            for value, own in scores[0][key].items()
        ]
        if len(rows) > 1:
            title = (
                f"Accuracy per clip by {key.rpartition('_')[2]}, among {', '.join(whole['labels'])}"
            )
            _section(title, ["", *names], rows)
    rows = [[s["name"], interval(**s["telephone"], points=True)] for s in scores if s["telephone"]]
    _section(
        "Change in points through a simulated 8 kHz line, on the clips that had such a copy",
        ["", "per clip"],
        rows,
    )


def _group(value: str, accuracy: Record, whole: Record) -> str:
    partial = accuracy["labels"] != whole["labels"]
    only = f"; only {', '.join(accuracy['labels'])}" if partial else ""
    return f"{value} ({accuracy['speakers']} speakers{only})"
