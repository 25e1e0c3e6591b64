"""Accuracy against seconds of speech.

The audio is really cut short. Cutting features instead would flatter an encoder, whose every frame
has heard the whole stretch.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kouyin.audio.stretches import MIN_SECONDS
from kouyin.decision.accuracy import Estimate
from kouyin.decision.evidence import Evidence
from kouyin.evaluation.scoring import Scorer, clips_by_speaker, join
from kouyin.training.cross_fit import score_clip
from kouyin.training.extraction import Source, needs_of
from kouyin.training.intake import Intake
from kouyin.workers import local_workers

SECONDS = (1, 2, 3, 5, 10)
_MAX_SPEAKERS = 200

Excerpts = dict[int, dict[int, list[Source]]]
"""For each length, and each speaker by their first clip, the pieces that add up to that length."""


def cut_excerpts(scorers: Sequence[Scorer], intake: Intake) -> Excerpts:
    """One trial of each length for each speaker who has that much speech."""
    material, rng = scorers[0].material, np.random.default_rng(intake.seed)
    speakers = clips_by_speaker(material, scorers[0].clips.clips.tolist())
    excerpts: Excerpts = {seconds: defaultdict(list) for seconds in SECONDS}
    wanted, homes = [], []
    for index in rng.permutation(len(speakers))[:_MAX_SPEAKERS]:
        sources = [material.sources[clip] for clip in rng.permutation(speakers[index])]
        ends = np.cumsum([source.seconds for source in sources])
        for seconds in (s for s in SECONDS if s <= ends[-1]):
            whole = int(np.searchsorted(ends, seconds))
            pieces = excerpts[seconds][speakers[index][0]]
            pieces += sources[:whole]
            if (rest := seconds - (ends[whole - 1] if whole else 0)) >= MIN_SECONDS:
                shorter = replace(sources[whole].listening, max_speech=round(float(rest), 2))
                wanted.append((sources[whole].clip, shorter))
                homes.append(pieces)
    needs = needs_of([scorer.method for scorer in scorers], copies=False)
    for home, source in zip(homes, intake.extract(wanted, needs, "Cutting excerpts"), strict=True):
        home.append(source)
    return excerpts


def by_seconds(scorer: Scorer, excerpts: Excerpts) -> dict[int, Estimate]:
    curve = {}
    for seconds, speakers in excerpts.items():
        parts = []
        for round_ in scorer.rounds:
            tested = {scored.clip for scored in round_.scored} & speakers.keys()
            jobs = [(first, False, piece) for first in sorted(tested) for piece in speakers[first]]
            heard: dict[int, Evidence] = defaultdict(Evidence)
            with local_workers() as workers:
                for scored in workers.map(partial(score_clip, scorer.method, round_.learnt), jobs):
                    heard[scored.clip] += scored.evidence(round_.decision)
            if heard:
                parts.append(scorer.guess(round_, heard, scorer.labels))
        if parts and len(set((guesses := join(parts).guesses).truth)) == len(scorer.labels):
            curve[seconds] = guesses.accuracy
    return curve
