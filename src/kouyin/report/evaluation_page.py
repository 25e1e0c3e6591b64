"""An evaluation as a page, and its figures as files."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kouyin.analysis import shapes
from kouyin.analysis.speaker_map import speaker_map
from kouyin.files import StrPath, check_output, writing
from kouyin.report.colours import colours, label_colours
from kouyin.report.pages import templates, write_page
from kouyin.workers import limit_workers

if TYPE_CHECKING:  # it brings scikit-learn, which `explain` does without
    from kouyin.evaluation.results import Evaluation


def write_report(
    evaluation: "Evaluation",
    path: StrPath,
    *,
    lang: str = "en",
    force: bool = False,
    workers: int | None = None,
) -> None:
    """Write one HTML file that needs no network.

    Parameters
    ----------
    evaluation
        What `evaluate` returned.
    path
        The file to write.
    lang
        `en` or `zh`.
    force
        Replace a file that is not kouyin's untouched output. Else that is a `UsageError`.
    workers
        The most cores to use. By default, all.

    Examples
    --------
    >>> kouyin.write_report(kouyin.evaluate("corpus/", method="mfcc-gmm"), "report.html")
    """
    check_output(path, force=force)
    with limit_workers(workers), writing(path, force=force) as (part,):
        write_page(part, "evaluation.html", lang, **_drawn(evaluation), standalone=False)


def write_figures(
    evaluation: "Evaluation",
    folder: StrPath,
    *,
    lang: str = "en",
    force: bool = False,
    workers: int | None = None,
) -> list[Path]:
    """Write each of the report's figures as an SVG file with its legend, and return their paths.

    Parameters
    ----------
    evaluation, lang, force, workers
        As in `write_report`.
    folder
        Where to write them. It is made if need be.

    Examples
    --------
    >>> found = kouyin.evaluate("corpus/", method="mfcc-gmm", gaussians=8, durations=False)
    >>> kouyin.write_figures(found, "figures/")[0].name
    'accuracy.svg'
    """
    template = templates(lang).get_template("figures.html")
    with limit_workers(workers):
        values = _drawn(evaluation)
    draw: Any = template.make_module(values | {"standalone": True})
    figures = {"accuracy": draw.accuracy()}
    for score in evaluation.scores:
        name = "confusion-" + re.sub(r"[^\w.=]+", "-", score.name)
        figures[f"{name}-{len(figures)}" if name in figures else name] = draw.confusion(score)
    figures |= {"reliability": draw.reliability(), "abstention": draw.abstention()}
    figures |= {"length": draw.length(), "speakers": draw.speakers()}
    figures |= {f"shape-{form}": draw.shape(form) for form in shapes.FORMS}
    files = {Path(folder, f"{name}.svg"): svg for name, svg in figures.items() if svg.strip()}
    for path in files:
        check_output(path, force=force)
    with writing(*files, force=force) as parts:
        for part, svg in zip(parts, files.values(), strict=True):
            part.write_text(svg, "utf-8", "backslashreplace")
    return list(files)


def _drawn(evaluation: "Evaluation") -> dict[str, Any]:
    ranked = sorted(
        zip(evaluation.scores, evaluation.methods, strict=True),
        key=lambda pair: -pair[0].accuracy.per_clip.value,
    )
    (best, method), scores = ranked[0], [score for score, _ in ranked]
    typical = shapes.typical_shapes(evaluation.dataset, evaluation.labels)
    heights = [abs(v) for own in typical.values() for curve in own.curves.values() for v in curve]
    tints, drawn = label_colours(evaluation.labels), scores[:4]  # more lines would be a tangle
    return {
        "evaluation": evaluation,
        "labels": evaluation.labels,
        "guessing": 1 / len(evaluation.labels),
        "corpora": sorted(set(evaluation.dataset.corpora.tolist()) - {""}),
        "scores": scores,
        "best": best,
        "drawn": drawn,
        "label_colours": {label: tints[label] for label in evaluation.labels},
        "score_colours": colours(score.name for score in drawn),
        "places": speaker_map(evaluation.dataset, method, evaluation.labels),
        "shapes": typical,
        "reach": 2 * math.ceil(max([1, *heights]) / 2),
        "rules": shapes,
    }
