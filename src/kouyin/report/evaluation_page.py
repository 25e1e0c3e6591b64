"""An evaluation as a page."""

import math
from typing import TYPE_CHECKING

from kouyin.analysis import shapes
from kouyin.analysis.speaker_map import speaker_map
from kouyin.files import StrPath, check_output, writing
from kouyin.report.pages import colours, write_page
from kouyin.workers import limit_workers

if TYPE_CHECKING:  # it brings scikit-learn, which `explain` does without
    from kouyin.evaluation.results import Evaluation


def write_report(
    evaluation: "Evaluation", path: StrPath, *, force: bool = False, workers: int | None = None
) -> None:
    """Write one HTML file that needs no network.

    Parameters
    ----------
    evaluation
        What `evaluate` returned.
    path
        The file to write.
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
        _write(evaluation, part)


def _write(evaluation: "Evaluation", path: StrPath) -> None:
    ranked = sorted(
        zip(evaluation.scores, evaluation.methods, strict=True),
        key=lambda pair: -pair[0].accuracy.per_clip.value,
    )
    (best, method), scores = ranked[0], [score for score, _ in ranked]
    typical = shapes.typical_shapes(evaluation.dataset, evaluation.labels)
    heights = [abs(v) for own in typical.values() for curve in own.curves.values() for v in curve]
    write_page(
        path,
        "evaluation.html",
        evaluation=evaluation,
        labels=evaluation.labels,
        corpora=sorted(set(evaluation.dataset.corpora.tolist()) - {""}),
        scores=scores,
        best=best,
        label_colours=colours(evaluation.labels),
        score_colours=colours(score.name for score in scores),
        places=speaker_map(evaluation.dataset, method, evaluation.labels),
        shapes=typical,
        reach=2 * math.ceil(max([1, *heights]) / 2),
        rules=shapes,
    )
