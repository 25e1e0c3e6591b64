"""Corpus to model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from kouyin import methods
from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audit import audit
from kouyin.corpus import Layout
from kouyin.decision.decision import Decision
from kouyin.decision.scores import Trial, by_speaker
from kouyin.files import StrPath
from kouyin.methods import Setting
from kouyin.methods.contract import Method
from kouyin.metrics.accuracy import Accuracy, predict
from kouyin.model import Model, load
from kouyin.model.training_index import TrainingIndex
from kouyin.training.adapt import Adaptation, check_base, heard_by, suggestion
from kouyin.training.cross_fit import ALWAYS, CrossFit, assign_folds
from kouyin.training.dataset import Dataset, check_labels, distinct_labels
from kouyin.training.extraction import feature_specs
from kouyin.training.held_out import held_out
from kouyin.training.options import Corpora, DataOptions, warn
from kouyin.training.outside import outside_clips, outside_examples
from kouyin.words import notice
from kouyin.workers import Progress, quiet

_FOLDS = 5


def train(
    corpora: Corpora,
    *,
    base: Model | StrPath | None = None,
    method: str | Method = "neural",
    settings: Mapping[str, Setting] | None = None,
    outside: Corpora | None = None,
    split: str | None = None,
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
) -> Model:
    """Learn the labels of one or more corpora.

    Skipped clips, and whatever was merged or pooled, are logged as warnings to the logger `kouyin`.

    Parameters
    ----------
    corpora
        A folder, a table or a DataFrame, a list of them, or a list of `Clip`.
    base
        A neural model, its file or `"built-in"`, to adapt. A few speakers a label are then enough.
    method
        `neural`, `gmm-svm`, `mfcc-gmm`, `pitch-gmm`, `bag-of-phonemes`, `gmm-tokens` or a `Method`.
    settings, **more_settings
        Settings of the method, in a mapping or as keywords.
    outside
        Corpora of other languages, which `neural` then refuses more surely.
    split
        Learn only from these parts of the corpora, such as `"train,dev"`.
    label
        The column that holds the labels.
    layout, listening
        How to read the corpora, and which part of each recording to hear.
    clips_per_speaker
        Use at most this many clips of each speaker and label, drawn by the seed.
    different_speakers
        Vouch that an id which recurs in another corpus or folder is another person there.
    seed
        The same corpora and seed give the same model, whatever the number of workers.
    workers, scheduler
        The number of threads, by default one a core; and the address of a Dask scheduler.
    progress
        Called with the name of a step, how much of it is done, and its total or None.

    Examples
    --------
    >>> kouyin.train("corpus/", method="mfcc-gmm", gaussians=8)
    Model(method='mfcc-gmm', labels=['north', 'south'])
    """
    options = DataOptions(
        label, layout, listening, clips_per_speaker, different_speakers, seed,
        workers, scheduler, progress,
    )  # fmt: skip
    chosen = methods.create(method, {**(settings or {}), **more_settings})
    base = None if base is None else load(base)
    if base:
        check_base(base, chosen == methods.create("neural") and outside is None)
        chosen = base.method
    clips, notices = distinct_labels(options.clips(corpora, split))
    warn(notices)
    check_labels(clips, different_speakers)
    foreign = [] if outside is None else outside_clips(outside, chosen, seed)
    chosen = chosen.prepared(progress)
    with options.dataset(clips, feature_specs([chosen], seed)) as dataset:
        check_labels(dataset.clips, different_speakers)
        teaching, notices = dataset.teaching(dataset.labelled)
        warn([*dataset.notices, *(() if split else dataset.pooled_splits()), *notices])
        heard = heard_by(base, dataset, different_speakers) if base else None
        folds, named = _folds(dataset, seed, heard)
        if base:
            adapted = Adaptation(base, dataset, folds, teaching, seed, progress, named)
            warn(adapted.notices)
            decision, trials, scorer = adapted.decision, adapted.trials, adapted.scorer
        else:
            warn(suggestion(chosen, dataset))
            cross = CrossFit(dataset, chosen, folds, teaching, seed, progress)
            refused = outside_examples(foreign, chosen, options) if foreign else None
            (decision, trials), scorer = cross.calibrate(), cross.fit((), refused)
        findings = audit(dataset.clips, listening, seed=seed, progress=progress)
        index = (base.index.joined if base else TrainingIndex.of)(
            (clip.person for clip in dataset.clips if clip.person),
            (cached.speech.fingerprint for cached in dataset.cached),
        )
    tried = named and {trial.label for trial in trials}.issuperset(dataset.hierarchy.leaves)
    training = {
        **_summary(dataset),
        "seed": int(seed),
        "validation": _validation(decision, trials, chosen.has_own_rule) if tried else None,
        "findings": [finding.to_dict() for finding in findings],
    }
    if base:
        training["adaptation"] = adapted.summary
        training["clips_without_speaker"] += base.training["clips_without_speaker"]
    return Model(scorer, decision, index, training, held_out(decision, trials) if tried else {})


def _folds(dataset: Dataset, seed: int, heard: Array | None) -> tuple[Array, bool]:
    """Each clip's fold, and whether they can test: that takes named speakers, new to any base."""
    heard = np.zeros(len(dataset.clips), bool) if heard is None else heard
    if heard.any():
        warn([notice("base_has_heard", count=len(set(dataset.speakers[heard])))])
    fresh = dataset.named & ~heard
    speakers = (dataset.speakers[fresh & (dataset.labels == x)] for x in dataset.hierarchy.leaves)
    if all(len(set(own)) > 1 for own in speakers):
        return np.where(heard, ALWAYS, assign_folds(dataset, _FOLDS, seed, fresh)), True
    # Folds by clip still give the scale of the scores, but no figure.
    return assign_folds(dataset, _FOLDS, seed, np.ones(len(fresh), bool)), False


def _summary(dataset: Dataset) -> dict[str, Any]:
    seconds = np.array([cached.seconds for cached in dataset.cached])
    groups = sorted(set(zip(dataset.corpora.tolist(), dataset.labels.tolist(), strict=True)))
    data = []
    for corpus, label in groups:
        rows = (dataset.corpora == corpus) & (dataset.labels == label)
        data.append(
            {
                "corpus": corpus,
                "label": label or None,
                "speakers": len(set(dataset.speakers[rows & dataset.named])),
                "clips": int(rows.sum()),
                "speech_minutes": round(float(seconds[rows].sum()) / 60, 1),
            }
        )
    unnamed = int((~dataset.named).sum())
    return {"data": data, "clips_without_speaker": unnamed, "skipped": len(dataset.skipped)}


def _validation(decision: Decision, trials: Sequence[Trial], raw: bool) -> list[dict[str, Any]]:
    """Accuracy on unseen speakers: among the finest labels and, if they differ, the broadest.

    Each corpus has its own figure, since a pooled one would reward telling the corpora apart. Only
    where no corpus has two of the labels are they pooled.
    """
    tree, clean = decision.hierarchy, [trial for trial in trials if not trial.condition]

    def figure(own: list[Trial], among: Sequence[str], corpus: str | None) -> list[dict[str, Any]]:
        present = [among[i] for i in np.unique(tree.place([t.label for t in own], among)) if i >= 0]
        if len(present) < 2:
            return []
        found = Accuracy.of(
            present, *(predict(decision, part, present, raw=raw) for part in (own, by_speaker(own)))
        )
        estimates = {"per_clip": asdict(found.per_clip), "per_speaker": asdict(found.per_speaker)}
        return [
            {"corpus": corpus, "labels": present, **estimates, "beats_chance": found.beats_chance}
        ]

    corpora = {name: [t for t in clean if t.corpus == name] for name in {t.corpus for t in clean}}
    figures = []
    for among in dict.fromkeys([tree.leaves, tree.broadest]):
        apart = [f for name in sorted(corpora) for f in figure(corpora[name], among, name)]
        figures += apart or figure(clean, among, None)
    return figures
