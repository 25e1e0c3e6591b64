"""Accuracy against seconds of speech.

The audio is really cut short. Cutting features instead would flatter an encoder, whose every frame
has heard the whole segment.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kouyin.audio.segment import MIN_SECONDS
from kouyin.decision.scores import Trial, by_speaker
from kouyin.evaluation.scoring import Fold, System
from kouyin.metrics.intervals import Estimate
from kouyin.training.cross_fit import score_cached
from kouyin.training.extraction import CachedClip, feature_specs
from kouyin.training.options import DataOptions
from kouyin.workers import local_workers

SECONDS = (1, 2, 3, 5, 10)
_MAX_SPEAKERS = 200

Excerpts = dict[tuple[int, str], list[CachedClip]]
"""For each speaker and label, the pieces that add up to one length."""


def cut_excerpts(systems: Sequence[System], options: DataOptions) -> dict[int, Excerpts]:
    """One trial of each length for each speaker who has that much speech."""
    dataset, rng = systems[0].dataset, np.random.default_rng(options.seed)
    own = defaultdict(list)
    for clip in rng.permutation(systems[0].clips.clips):
        own[int(dataset.speakers[clip]), str(dataset.labels[clip])].append(dataset.cached[clip])
    excerpts: dict[int, Excerpts] = {seconds: {} for seconds in SECONDS}
    wanted, homes, speakers = [], [], sorted(own)
    for speaker in (speakers[index] for index in rng.permutation(len(own))[:_MAX_SPEAKERS]):
        clips = own[speaker]
        ends = np.cumsum([clip.seconds for clip in clips])
        for seconds in (s for s in SECONDS if s <= ends[-1]):
            whole = int(np.searchsorted(ends, seconds))
            excerpts[seconds][speaker] = clips[:whole]
            if (rest := seconds - (ends[whole - 1] if whole else 0)) >= MIN_SECONDS:
                shorter = replace(clips[whole].listening, max_speech=round(float(rest), 2))
                wanted.append((clips[whole].clip, shorter))
                homes.append(excerpts[seconds][speaker])
    specs = feature_specs([system.method for system in systems])
    for home, cut in zip(homes, options.extract(wanted, specs, "Cutting excerpts"), strict=True):
        home.append(cut)
    return excerpts


def by_seconds(system: System, lengths: dict[int, Excerpts]) -> dict[int, Estimate]:
    curve = {}
    for seconds, excerpts in lengths.items():
        if excerpts:
            predicted = system.predict(partial(_trials, excerpts), system.labels)
            if len(set(predicted.truth)) == len(system.labels):
                curve[seconds] = predicted.accuracy
    return curve


def _trials(excerpts: Excerpts, fold: Fold) -> list[Trial]:
    def shortened(whole: Trial) -> Trial:
        pieces = excerpts[whole.speaker, whole.label]
        return replace(whole, segments=[s for p in pieces for s in score_cached(fold.scorer, p)])

    tested = [
        trial for trial in by_speaker(fold.under()) if (trial.speaker, trial.label) in excerpts
    ]
    with local_workers() as workers:
        return list(workers.map(shortened, tested))
