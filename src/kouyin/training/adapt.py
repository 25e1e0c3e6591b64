"""Adapting a trained model to a few speakers: what they cannot teach is taken from the base."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.decision.calibration import PRECISION
from kouyin.decision.decision import Decision
from kouyin.decision.hierarchy import Hierarchy
from kouyin.decision.scores import Trial, by_speaker
from kouyin.errors import UsageError
from kouyin.methods.contract import Examples
from kouyin.methods.neural import Neural
from kouyin.metrics.accuracy import Answers, predict
from kouyin.model import Model, load
from kouyin.training.cross_fit import CrossFit, score_trials
from kouyin.training.dataset import Dataset
from kouyin.words import Notice, notice
from kouyin.workers import Progress

_LEAST_THRESHOLD = 0.75  # a lower one was earned on the base's own recordings
_BASE_SPEAKERS = 10  # how many new speakers the base's calibration is worth
_FEW_SPEAKERS = 30  # a label; with more, training from scratch is about as good
_SAMPLE = 24


def check_base(base: Model, is_alone: bool) -> None:
    """`is_alone` says that no method, setting or outside corpus was given beside it."""
    if not isinstance(base.method, Neural):
        raise UsageError(notice("base_not_neural", method=base.method.name))
    if not is_alone:
        raise UsageError(notice("base_has_settings"))


def heard_by(base: Model, dataset: Dataset, different_speakers: bool) -> Array:
    """A mask of the clips whose speaker the base was trained on, and who can test nothing."""
    heard = base.index.has_recordings(cached.speech.fingerprint for cached in dataset.cached)
    if not different_speakers:
        people = sorted({clip.person for clip in dataset.clips if clip.person})
        known = set(np.array(people)[base.index.has_speakers(people)])
        heard |= [clip.person in known for clip in dataset.clips]
    return np.isin(dataset.speakers, dataset.speakers[heard])


def suggestion(method: object, dataset: Dataset) -> list[Notice]:
    """To adapt, if the corpus is small and the built-in model takes it for Mandarin."""
    speakers = len(set(dataset.speakers[dataset.labelled]))
    if not isinstance(method, Neural) or speakers > _FEW_SPEAKERS * len(dataset.hierarchy.leaves):
        return []
    base = load()
    fits = base.method.streams == method.streams and not _refused(base, dataset)
    return [notice("try_adapting", count=speakers)] if fits else []


def _refused(base: Model, dataset: Dataset) -> list[str]:
    """The labels most of whose clips would get no vote."""
    rng, chosen = np.random.default_rng(0), np.zeros(len(dataset.clips), bool)
    for label in dataset.hierarchy.leaves:
        chosen[rng.permutation(np.flatnonzero(dataset.labels == label))[:_SAMPLE]] = True
    trials = score_trials(base.scorer, dataset, chosen)
    votes = np.array([bool(base.decision.voters(trial.segments)) for trial in trials])
    labels = dataset.labels[chosen]
    return [label for label in dataset.hierarchy.leaves if votes[labels == label].mean() < 0.5]


class _Fit(CrossFit):
    """With a given language check and, if there is a `base`, on that model's shoulders."""

    screen: Arrays
    base: Model | None = None

    def learn(self, examples: Examples, seed: int) -> Arrays:
        if not (self.base and isinstance(self.method, Neural)):
            return {**self.method.fit(examples, seed), **self.screen}
        mapping = _mapping(self.base.decision.hierarchy, self.dataset.hierarchy)
        parameters = self.method.adapt(self.base.scorer.parameters, mapping, examples, seed)
        return {**parameters, **self.screen}


class Adaptation:
    """A model fitted on a base, or from scratch where unseen speakers show that to be better.

    Unless `is_tested`, the folds hold speakers whom the base may have heard, and prove nothing.
    """

    def __init__(
        self,
        base: Model,
        dataset: Dataset,
        folds: Array,
        teaching: Array,
        seed: int,
        progress: Progress,
        is_tested: bool,
    ) -> None:
        self._base, self._dataset = base, dataset
        plan = dataset, base.method, folds, teaching, seed, progress
        adapted, self.scratch = _Fit(*plan), _Fit(*plan)
        self.notices: list[Notice] = []
        checker, least = base.scorer, base.decision.min_familiarity
        if refused := _refused(base, dataset):
            self.notices.append(notice("own_language_check", labels=", ".join(refused)))
            checker = CrossFit(*plan).fit(())
        screen = {k: v for k, v in checker.parameters.items() if k.startswith("screen/")}
        adapted.base, adapted.screen, self.scratch.screen = base, screen, screen

        own, self.trials = adapted.calibrate()
        tested = np.isin(np.arange(len(dataset.clips)), [trial.clip for trial in self.trials])
        self._by_base = score_trials(base.scorer, dataset, tested)
        own = own if refused else replace(own, min_familiarity=least)
        self.decision = self._borrowing(own, is_tested) if self.trials else own
        self.summary: dict[str, Any] = {"base": base.checksum, "kept": "adapted", "accuracy": {}}
        if is_tested and self.trials:
            tried = {"scratch": self.scratch.calibrate(), "adapted": (self.decision, self.trials)}
            if self._compare(tried):
                adapted, (self.decision, self.trials) = self.scratch, tried["scratch"]
                self.summary["kept"] = "scratch"
        self.scorer = adapted.fit(())

    def _compare(self, tried: dict[str, tuple[Decision, list[Trial]]]) -> bool:
        """Note each one's accuracy on the same clips, and say whether scratch is clearly ahead."""
        base, leaves = self._base, self._dataset.hierarchy.leaves
        if set(leaves) <= set(base.decision.hierarchy.nodes):
            tried = {"base": (base.decision, self._by_base)} | tried
        clips = {}
        for name, (decision, trials) in tried.items():
            clean = [trial for trial in trials if not trial.condition]
            clips[name], speakers = (
                predict(decision, t, leaves) for t in (clean, by_speaker(clean))
            )
            figures = {"per_clip": clips[name].accuracy, "per_speaker": speakers.accuracy}
            self.summary["accuracy"][name] = {unit: asdict(f) for unit, f in figures.items()}
        # Among ten speakers, luck alone often puts scratch a standard error ahead.
        return clips["scratch"].gain_over(clips["adapted"]).low > 0

    def _borrowing(self, own: Decision, is_tested: bool) -> Decision:
        """A few speakers can refute the base's confidence, but could never establish their own."""
        base, trials = self._base.decision, self.trials
        speakers = len({trial.speaker for trial in trials}) * is_tested
        pooled = [own.pool(trial.segments) for trial in trials]
        trust = base.trust(pooled).mean() / own.trust(pooled).mean()
        temperatures, offsets = dict(own.inverse_temperatures), dict(own.offsets)
        clean = [trial for trial in trials if not trial.condition]
        for parent, family in own.hierarchy.families.items():
            if len(family) < 2 or not set(family) <= set(base.hierarchy.families.get(parent, ())):
                continue
            now, then = _centred(own, family, clean), _centred(base, family, self._by_base)
            scale = np.sqrt((now.var(axis=0).sum() + 1e-12) / (then.var(axis=0).sum() + 1e-12))
            both = [temperatures[parent], base.inverse_temperatures[parent] * trust / scale]
            temperatures[parent] = float(np.average(both, weights=[speakers, _BASE_SPEAKERS]))
            luck = _luck(base, parent, family, self._by_base)
            offsets[parent] = (offsets[parent] - scale * luck).tolist()
        decision = replace(own, inverse_temperatures=temperatures, offsets=offsets)
        lent = np.maximum(base.thresholds, _LEAST_THRESHOLD).tolist()
        lower = [min(pair) for pair in zip(own.thresholds, lent, strict=False)]
        for levels in range(len(lower), 0, -1):  # those that keep the base's threshold
            first, *finer = np.maximum.accumulate(lower[:levels] + own.thresholds[levels:]).tolist()
            if _stands(tried := replace(decision, threshold=first, finer_thresholds=finer), trials):
                return tried
        return own


def _stands(decision: Decision, trials: Sequence[Trial]) -> bool:
    """Whether its answers could be right often enough, as far as these speakers show."""
    results = [decision.decide(trial.segments) for trial in trials]
    levels = Answers.of(decision.hierarchy, trials, results).levels
    return all(level.precision.high >= PRECISION for level in levels if level.precision)


def _mapping(old: Hierarchy, new: Hierarchy) -> Array:
    """(old leaves, new leaves): how the base's scores foretell the new ones, going by the names."""
    nearest = [old.nearest(leaf) for leaf in new.leaves]
    shares = [bool(node) / nearest.count(node) for node in nearest]
    return old.cover(nearest).T * np.array(shares) * (len(set(nearest) - {""}) > 1)


def _centred(decision: Decision, family: Sequence[str], trials: Sequence[Trial]) -> Array:
    """(trials, family): how far each sibling's score is above the others'."""
    pooled = np.array([decision.pool(trial.segments).scores for trial in trials])
    scores = decision.hierarchy.node_scores(family, pooled)
    return scores - scores.mean(axis=1, keepdims=True)


def _luck(base: Decision, parent: str, family: Sequence[str], trials: Sequence[Trial]) -> Array:
    """The part of the base's drift on new speakers that is put down to who they happen to be.

    Centring on them would take it for the corpus's own. This is James and Stein's shrinkage.
    """
    tree, speakers = base.hierarchy, by_speaker(trials)
    offsets = dict(zip(tree.families[parent], base.offsets[parent], strict=True))
    centre = np.array([offsets[child] for child in family])
    scores = _centred(base, family, speakers) - (centre - centre.mean())
    truth = tree.place([trial.label for trial in speakers], family)
    groups = [scores[truth == child] for child in range(len(family))]
    if min(map(len, groups)) < 2:
        return np.zeros(len(family))
    drift = np.mean([own.mean(axis=0) for own in groups], axis=0)
    noise = sum(own.var(axis=0, ddof=1).sum() / len(own) for own in groups) / len(groups) ** 2
    return drift * min(1, 2 * noise / (drift @ drift + 1e-12))
