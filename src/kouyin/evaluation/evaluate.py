"""Scoring a model, or comparing methods, on speakers that were never trained on."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np

from kouyin import methods
from kouyin.audio.listening import Listening
from kouyin.audit import audit
from kouyin.corpus import Clip, Layout, Source, corpus_names, several
from kouyin.corpus.splits import role
from kouyin.errors import CorpusError, UsageError, check_range
from kouyin.evaluation import protocols
from kouyin.evaluation.durations import by_seconds, cut_excerpts
from kouyin.evaluation.results import Evaluation, Tried
from kouyin.evaluation.scoring import System
from kouyin.files import StrPath
from kouyin.methods import Setting
from kouyin.methods.contract import Method
from kouyin.model import Model, load
from kouyin.training.cross_fit import NEVER, CrossFit
from kouyin.training.dataset import check_labels, distinct_labels
from kouyin.training.extraction import feature_specs
from kouyin.training.options import Corpora, DataOptions, warn
from kouyin.words import Notice, notice
from kouyin.workers import Progress, quiet

_FOLDS = 5
_MAX_COMPARED = 6  # past this many, each is compared with the first alone


def evaluate(
    corpora: Corpora,
    *,
    model: Model | StrPath | None = None,
    method: str | Method | Sequence[str | Method] | None = None,
    settings: Mapping[str, Setting] | None = None,
    sweep: Mapping[str, Sequence[Setting]] | None = None,
    folds: int = _FOLDS,
    hold_out: StrPath | None = None,
    split: str | None = None,
    durations: bool = True,
    label: str | None = None,
    layout: Layout | None = None,
    listening: Listening = Listening(),
    clips_per_speaker: int | None = None,
    different_speakers: bool = False,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
    **more_settings: Setting,
) -> Evaluation:
    """Measure a model, or compare methods, on speakers that were never trained on.

    Parameters
    ----------
    corpora
        A folder, a table or a DataFrame, a list of them, or a list of `Clip`.
    model
        A finished model, its file, or `"built-in"`. Without one, methods are cross-validated.
    method
        One or several names or `Method`s, by default `neural`. They get the same folds.
    settings, **more_settings
        Each goes to the methods that have it.
    sweep
        Try every combination of these values, such as `{"gaussians": [32, 64]}`.
    folds, hold_out
        How many folds of speakers; or in their place, the name or path of a corpus to test on.
    split
        Test on this part of the corpora, and train on `train`. A sweep picks on `dev`.
    durations
        Also measure accuracy by seconds of speech.
    label, layout, listening, clips_per_speaker, seed, workers, scheduler, progress
        As in `train`.
    different_speakers
        Vouch that an id which recurs in another corpus, or in the model, is another person there.

    Examples
    --------
    >>> found = kouyin.evaluate("corpus/", method="mfcc-gmm", gaussians=8, durations=False)
    >>> found.scores[0].accuracy.beats_chance
    True
    """
    options = DataOptions(
        label, layout, listening, clips_per_speaker, different_speakers, seed,
        workers, scheduler, progress,
    )  # fmt: skip
    settings, model = {**(settings or {}), **more_settings}, None if model is None else load(model)
    if model and (method or sweep or settings or hold_out or folds != _FOLDS):
        raise UsageError("a finished model takes no method, setting, sweep, folds or hold-out")
    tests_part = split is not None and role(split) != "train"  # `train` alone is cross-validated
    if tests_part and (hold_out or folds != _FOLDS):
        raise UsageError("a split takes the place of folds and of a hold-out")
    check_range("folds", folds, 2, whole=True)
    named = [method] if isinstance(method, str | Method) else list(method or ["neural"])
    chosen = {model.method.name: model.method} if model else _methods(named, settings, sweep or {})
    given = list(several(corpora))
    held, parted = hold_out and _corpus_name(hold_out, given), None
    if split is not None and tests_part:
        parted = protocols.Parts(listed := options.read(given, split), split, bool(sweep))
        uses = [protocols.TEST] if model else [None, protocols.DEV, protocols.TEST]
        clips = [c for use in uses for c in options.draw(parted.clips(listed, use))]
    else:
        clips = options.clips(given, split)
    tested = [clip for clip in clips if clip.label and clip.speaker]
    if not tested:
        raise CorpusError(notice("no_speaker_ids"))
    unnamed = sum(bool(clip.label) for clip in clips) - len(tested)
    notices: list[Notice] = []
    if model:
        protocols.check_unseen(model, clips := tested, different_speakers)
    else:
        clips, notices = distinct_labels(protocols.within_reach(clips, held) if held else clips)
        taught = parted.clips(clips, None) if parted else clips
        check_labels([c for c in taught if c.speaker and c.corpus != held], different_speakers)
    chosen = {name: each.prepared(progress) for name, each in chosen.items()}

    specs = feature_specs(list(chosen.values()), None if model else seed)
    with options.dataset(clips, specs) as dataset:
        notices += dataset.notices
        tried: list[Tried] = []
        if model:
            protocol = notice("protocol_model")
            fitted = [protocols.score_model(model, dataset)]
        else:
            if parted:
                protocol = notice("protocol_split", name=", ".join(sorted(parted.tested)))
                (parts, tests), overlap = parted.split(dataset, seed)
                notices += overlap
            elif held:
                protocol = notice("protocol_held_out", corpus=held)
                parts, tests = protocols.held_out_split(dataset, dataset.corpora == held, seed)
            else:
                parts, tests = protocols.speaker_split(dataset, folds, seed)
                protocol = notice("protocol_folds", count=len(tests))
            apart = (parts == NEVER) | (dataset.corpora == held)
            teaching, unused = dataset.teaching(
                ~apart & (parts < protocols.TEST if parted else True)
            )
            notices += [*(() if split else dataset.pooled_splits()), *unused]
            fits = {
                n: CrossFit(dataset, m, parts, teaching, seed, progress) for n, m in chosen.items()
            }
            if parted and sweep:
                tried = protocols.pick(fits)
                chosen = {each.name: chosen[each.name] for each in tried if each.picked}
                notices.append(
                    notice("picked_on_dev" if protocols.DEV in parts else "picked_on_train")
                )
            aside = [protocols.DEV] if parted else []
            fitted = [protocols.cross_validate(fits[name], tests, aside) for name in chosen]
        warn(notices)
        systems = [System(name, dataset, own) for name, own in zip(chosen, fitted, strict=True)]
        if len((first := systems[0]).labels) < 2:
            raise CorpusError("the tested clips have one label, and accuracy needs at least two")
        excerpts = cut_excerpts(systems, options) if durations else {}
        scores = [system.score(by_seconds(system, excerpts)) for system in systems]
        findings = audit(dataset.clips, listening, thorough=True, seed=seed, progress=progress)
    pairs = [
        sorted((b, a), key=lambda system: -system.clips.accuracy.value)
        for a, b in combinations(systems, 2)
        if len(systems) <= _MAX_COMPARED or a is first
    ]
    if unnamed:
        notices.append(notice("left_out_unnamed", count=unnamed))
    if coarse := len(first.trials) - len(first.clips.clips):
        notices.append(notice("only_broad", count=coarse))
    return Evaluation(
        notices=[protocol, *notices],
        labels=first.labels,
        clips=len(first.clips.clips),
        speakers=len(first.speakers.clips),
        scores=scores,
        comparisons=[better.compare(worse) for better, worse in pairs],
        findings=findings,
        skipped=dataset.skipped,
        dataset=dataset,
        methods=list(chosen.values()),
        sweep=tried,
        systems=systems,
    )


def _corpus_name(corpus: StrPath, among: Sequence[Source | Clip]) -> str:
    """Of a corpus that is given by its path or by its name."""
    if not Path(corpus).exists():
        return os.fspath(corpus)
    paths = [path for path in among if not isinstance(path, Clip)]
    return (corpus_names([corpus]) | corpus_names(paths))[Path(corpus).resolve()]


def _methods(
    named: Sequence[str | Method],
    settings: Mapping[str, object],
    sweep: Mapping[str, Sequence[object]],
) -> dict[str, Method]:
    """Each method with each combination of swept values. A setting goes to those that have it."""
    settings, sweep = ({k.replace("-", "_"): v for k, v in d.items()} for d in (settings, sweep))  # type: ignore[assignment]
    given = list(dict.fromkeys(map(methods.create, named)))
    known = {method.name: method.settings for method in given}
    for key in (*settings, *sweep):
        if not any(key in own for own in known.values()):
            listed = "; ".join(f"{name} has {', '.join(own)}" for name, own in known.items())
            raise UsageError(f"there is no setting {key!r}: {listed}")
    if not all(np.ndim(values) == 1 and len(values) for values in sweep.values()):  # type: ignore[arg-type]
        raise UsageError("a swept setting needs a list of values")
    created = {}
    for method in given:
        own, twins = method.settings, [m.settings for m in given if m.name == method.name]
        # Several instances of one method are told apart by the settings in which they differ.
        marks = {k: v for k, v in own.items() if any(twin.get(k) != v for twin in twins)}
        fixed = {key: value for key, value in settings.items() if key in own}
        keys = [key for key in sweep if key in own]
        for values in product(*(sweep[key] for key in keys)):
            swept = dict(zip(keys, values, strict=True))
            title = " ".join([method.name, *(f"{k}={v}" for k, v in (marks | swept).items())])
            created[title] = methods.create(method, fixed | swept)
    return created
