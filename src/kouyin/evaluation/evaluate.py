"""Scoring a model, or comparing methods, on speakers that were never trained on."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from kouyin import methods
from kouyin.audit import audit
from kouyin.corpus import Clip, corpus_names
from kouyin.errors import CorpusError, UsageError
from kouyin.evaluation import protocols
from kouyin.evaluation.durations import by_seconds, cut_excerpts
from kouyin.evaluation.outcome import Evaluation
from kouyin.evaluation.scoring import Scorer
from kouyin.files import StrPath
from kouyin.methods.contract import Method
from kouyin.model import Model, load
from kouyin.training.cross_fit import CrossFit
from kouyin.training.extraction import needs_of
from kouyin.training.intake import Corpora
from kouyin.training.material import check_labels
from kouyin.training.train import split_keywords

_FOLDS = 5
_MAX_COMPARED = 6  # past this many, each is compared with the first alone


def evaluate(
    corpora: Corpora,
    *,
    model: Model | StrPath | None = None,
    method: str | Sequence[str] | None = None,
    sweep: Mapping[str, Sequence[object]] | None = None,
    folds: int = _FOLDS,
    hold_out: str | None = None,
    different_speakers: bool = False,
    durations: bool = True,
    **keywords: Any,
) -> Evaluation:
    """Score `model`, or else cross-validate each method (by default `neural`) on the same folds.

    `sweep` tries every combination of some settings. `hold_out` names a corpus to test on, in place
    of folds. `different_speakers` vouches that a model has not heard speakers whose ids it knows.
    Other keywords are the fields of `Intake` (`label`, `seed`, ...) or settings of the methods.
    """
    intake, settings = split_keywords(keywords)
    model = model if model is None or isinstance(model, Model) else load(model)
    if model and (method or sweep or settings or hold_out or folds != _FOLDS):
        raise UsageError("a finished model takes no method, setting, sweep, folds or hold-out")
    if folds < 2:
        raise UsageError("there must be at least 2 folds")
    names = [method] if isinstance(method, str) else list(method or ["neural"])
    systems = {model.method.name: model.method} if model else _systems(names, settings, sweep or {})
    clips = listed = intake.clips(corpora)
    if hold_out and Path(hold_out).exists():  # given by its path, not by its name
        given = [corpora] if isinstance(corpora, str | os.PathLike) else corpora
        paths = [path for path in given if not isinstance(path, Clip)]
        hold_out = (corpus_names([hold_out]) | corpus_names(paths))[Path(hold_out).resolve()]
    tested = [clip for clip in clips if clip.label and clip.speaker]
    if not tested:
        raise CorpusError(
            "no clip has both a label and a speaker id, and without speaker ids no figure would "
            "hold for new speakers. Add a speaker column, or use folders label/speaker/clip."
        )
    if model:
        protocols.check_unseen(model, clips := tested, different_speakers)
    else:
        check_labels([clip for clip in tested if clip.corpus != hold_out], least_speakers=2)
        clips = protocols.within_reach(clips, hold_out) if hold_out else clips
    systems = {name: system.prepared(intake.progress) for name, system in systems.items()}

    with intake.material(clips, needs_of(list(systems.values()), copies=not model)) as material:
        if model:
            protocol = "A finished model, on speakers that it was not trained on."
            rounds = [protocols.score_model(model, material)]
        else:
            if hold_out:
                protocol = f"Tested on {hold_out}, and trained on the other corpora's speakers."
                parts, tests = protocols.corpus_split(material, hold_out, intake.seed)
            else:
                parts, tests = protocols.speaker_split(material, folds, intake.seed)
                protocol = f"{len(tests)} folds that share no speaker."
            fits = (
                CrossFit(material, m, parts, intake.seed, intake.progress) for m in systems.values()
            )
            rounds = [protocols.cross_validate(cross, tests) for cross in fits]
        scorers = [
            Scorer(name, system, material, own)
            for (name, system), own in zip(systems.items(), rounds, strict=True)
        ]
        if len(scorers[0].labels) < 2:
            raise CorpusError("the tested clips have one label, and accuracy needs at least two")
        excerpts = cut_excerpts(scorers, intake) if durations else {}
        scores = [scorer.score(by_seconds(scorer, excerpts)) for scorer in scorers]
    pairs = [
        sorted((b, a), key=lambda scorer: -scorer.clips.guesses.accuracy.value)
        for a, b in combinations(scorers, 2)
        if len(scorers) <= _MAX_COMPARED or a is scorers[0]
    ]
    if unused := sum(bool(clip.label) for clip in listed) - len(tested):
        protocol += f" Clips left out for naming no speaker: {unused}."
    if coarse := sum(not s.telephone for r in rounds[0] for s in r.scored) - len(
        scorers[0].clips.clips
    ):
        protocol += f" Clips that count only among the broad labels: {coarse}."
    findings = audit(
        material.clips, intake.listening, thorough=True, seed=intake.seed, progress=intake.progress
    )
    return Evaluation(
        protocol=protocol,
        labels=scorers[0].labels,
        clips=len(scorers[0].clips.clips),
        speakers=len(scorers[0].speakers.clips),
        scores=scores,
        comparisons=[better.compare(worse) for better, worse in pairs],
        findings=findings,
        skipped=material.skipped,
        material=material,
        methods=list(systems.values()),
    )


def _systems(
    names: Sequence[str], settings: Mapping[str, object], sweep: Mapping[str, Sequence[object]]
) -> dict[str, Method]:
    """Each method with each combination of swept values. A setting goes to those that have it."""
    settings, sweep = ({k.replace("-", "_"): v for k, v in d.items()} for d in (settings, sweep))  # type: ignore[assignment]
    known = {name: methods.defaults(name) for name in names}
    for key in (*settings, *sweep):
        if not any(key in own for own in known.values()):
            listed = "; ".join(f"{name} has {', '.join(own)}" for name, own in known.items())
            raise UsageError(f"there is no setting {key!r}: {listed}")
    if not all(np.ndim(values) == 1 and len(values) for values in sweep.values()):  # type: ignore[arg-type]
        raise UsageError("a swept setting needs a list of values")
    systems = {}
    for name, own in known.items():
        fixed = {key: value for key, value in settings.items() if key in own}
        keys = [key for key in sweep if key in own]
        for values in product(*(sweep[key] for key in keys)):
            swept = dict(zip(keys, values, strict=True))
            title = " ".join([name, *(f"{key}={value}" for key, value in swept.items())])
            systems[title] = methods.create(name, fixed | swept)
    return systems
