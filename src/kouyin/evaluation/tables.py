"""An evaluation as tidy tables: a row for each observation, with shares from 0 to 1."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from kouyin.metrics.accuracy import predict

if TYPE_CHECKING:
    from kouyin.evaluation.results import Evaluation

Rows = Iterator[dict[str, Any]]
_ABOUT = ("corpus", "path", "id", "start", "end", "channel", "speaker", "gender", "split", "label")
_UNITS = ("per_clip", "per_speaker")


def _predictions(found: "Evaluation") -> Rows:
    labels = found.labels
    for system in found.systems:
        for number, fold in enumerate(system.folds):
            # `predict` would leave out the clips whose label is broader than the finest.
            trials = [replace(trial, label=labels[0]) for trial in fold.under()]
            said = predict(fold.decision, trials, labels, raw=system.method.has_own_rule)
            for trial, guess, row in zip(trials, said.guess, said.probabilities, strict=True):
                clip, answer = found.dataset.clips[trial.clip], fold.decision.decide(trial.segments)
                yield {
                    "method": system.name,
                    "fold": number,
                    **{name: getattr(clip, name) for name in _ABOUT},
                    "predicted": labels[guess],
                    "status": answer.status,
                    "accent": answer.accent,
                    "speech_seconds": answer.speech_seconds,
                    **_probabilities(labels, row.tolist()),
                }


def _probabilities(labels: list[str], values: list[float]) -> dict[str, float]:
    return {f"probabilities.{label}": p for label, p in zip(labels, values, strict=True)}


def _accuracy(found: "Evaluation") -> Rows:
    for score in found.scores:
        groups: list[tuple[str, Any, Any]] = [
            ("all", None, score.accuracy),
            ("all", None, score.broad_accuracy),
        ]
        for by in ("gender", "corpus"):
            for own in (getattr(score, f"by_{by}"), getattr(score, f"broad_by_{by}")):
                groups += [(by, group, accuracy) for group, accuracy in own.items()]
        figures = [
            (accuracy.labels, by, group, unit, getattr(accuracy, unit))
            for by, group, accuracy in groups
            if accuracy
            for unit in _UNITS
        ]
        for seconds, figure in score.by_seconds.items():
            figures.append((found.labels, "seconds", str(seconds), "per_speaker", figure))
        for among, by, group, unit, figure in figures:
            about = {"among": ", ".join(among), "by": by, "group": group, "unit": unit}
            yield {"method": score.name, **about, **asdict(figure)}


def _confusion(found: "Evaluation") -> Rows:
    for score in found.scores:
        for label, row in zip(found.labels, score.confusion, strict=True):
            for guess, share in zip(found.labels, row, strict=True):
                yield {"method": score.name, "label": label, "predicted": guess, "share": share}


def _figures(found: "Evaluation") -> Rows:
    for score in found.scores:
        names = ("macro_f1", "log_loss", "calibration_error", "cavg")
        statuses = ("ok", "uncertain", "unfamiliar", "right_when_ok")
        row = {"method": score.name} | {name: getattr(score, name) for name in names}
        yield row | {name: getattr(score.answers, name) for name in statuses}


def _comparisons(found: "Evaluation") -> Rows:
    for gain in found.comparisons:
        for unit in _UNITS:
            about = {"method": gain.name, "baseline": gain.baseline, "unit": unit}
            yield about | asdict(getattr(gain, unit))


def _speakers(found: "Evaluation") -> Rows:
    for score in found.scores:
        for speaker in score.speakers:
            row: dict[str, Any] = {"method": score.name, **asdict(speaker)}
            row["predicted"], probabilities = row.pop("guess"), row.pop("probabilities")
            yield row | _probabilities(found.labels, probabilities)


def _sweep(found: "Evaluation") -> Rows:
    return ({"method": t.name, **asdict(t.per_clip), "picked": t.picked} for t in found.sweep)


TABLES: dict[str, Callable[["Evaluation"], Rows]] = {
    "predictions": _predictions,
    "accuracy": _accuracy,
    "confusion": _confusion,
    "figures": _figures,
    "comparisons": _comparisons,
    "speakers": _speakers,
    "sweep": _sweep,
}
