"""Learning a `Decision` from trials of speakers whom the scorer had not heard."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.decision import NEVER, Decision, log_softmax
from kouyin.decision.hierarchy import Hierarchy, share_by_speaker
from kouyin.decision.scores import SegmentScore, Trial, by_speaker, seconds_of

PRECISION = 0.85
"""How often an answer should be right, at each level of the labels."""
# Excerpts are cut from features that heard the whole clip, and so flatter short speech.
_HALF_TRUST_SECONDS = (2.0, 4.0, 8.0)
_FEWEST_SPEAKERS = 5  # whose answers can show how often answers are right


def uninformed(hierarchy: Hierarchy) -> Decision:
    """For when no speaker could be held out: every label stays about as likely as its prior."""
    families = hierarchy.families
    offsets = {parent: [0.0] * len(family) for parent, family in families.items()}
    return Decision(list(hierarchy.leaves), dict.fromkeys(families, 1e-6), offsets, 1, 1, -1e30)


def calibrate(
    hierarchy: Hierarchy,
    clips: Sequence[Trial],
    excerpts: Sequence[Trial],
    *,
    screened: bool = False,
) -> Decision:
    """`excerpts` are short parts of the clips. `screened` segments say if they may vote."""
    decision = uninformed(hierarchy)
    if screened:
        # A word or two shows neither the language nor the accent, unless a corpus is of such words.
        short = np.percentile([seconds_of(clip.segments) for clip in clips], 10)
        decision = replace(decision, min_seconds=min(1.5, float(short)))
    else:
        decision = replace(decision, min_familiarity=_min_familiarity(clips))
    # Excerpts and whole speakers are there to show how confidence should grow with speech.
    parts = [(clips, 1.0), (excerpts, 0.3), (by_speaker(clips), 0.3)]
    trials = [trial for part, _ in parts for trial in part]
    weights = np.concatenate([trial_weights(hierarchy, part) * share for part, share in parts])
    pooled = [decision.pool(trial.segments) for trial in trials]
    families = {p: _Family(hierarchy, p, trials, pooled, weights) for p in hierarchy.families}
    fits = []
    for half in _HALF_TRUST_SECONDS:
        trust = replace(decision, half_trust_seconds=half).trust(pooled)
        fits.append((half, {parent: family.fit(trust) for parent, family in families.items()}))
    half, best = min(fits, key=lambda fit: sum(loss for _, loss in fit[1].values()))
    decision = replace(
        decision,
        inverse_temperatures={parent: value for parent, (value, _) in best.items()},
        offsets={parent: family.offsets.tolist() for parent, family in families.items()},
        half_trust_seconds=half,
    )
    thresholds: list[float] = []
    for level in range(len(hierarchy.levels)):
        thresholds.append(_threshold(decision, clips, level, max([0.6, *thresholds])))
    return replace(decision, threshold=thresholds[0], finer_thresholds=thresholds[1:])


def trial_weights(hierarchy: Hierarchy, trials: Sequence[Trial]) -> Array:
    """Sibling labels count equally, and speakers within a label. The sum is 1."""
    labels, corpora = np.array([t.label for t in trials]), np.array([t.corpus for t in trials])
    equal = share_by_speaker(np.array([t.speaker for t in trials]), labels, np.ones(len(labels)))
    return hierarchy.balance(labels, corpora, equal) / len(equal)


class _Family:
    """The choice among one node's children, on the trials whose label says which is right."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        parent: str,
        trials: Sequence[Trial],
        pooled: Sequence[SegmentScore],
        weights: Array,
    ) -> None:
        children = hierarchy.families[parent]
        truth = hierarchy.place([trial.label for trial in trials], children)
        self.rows = np.flatnonzero(truth >= 0)
        self.weights = weights[self.rows]
        scores = hierarchy.node_scores(children, np.array([p.scores for p in pooled]))[self.rows]
        self.offsets = self.weights @ scores / max(self.weights.sum(), 1e-12)
        self.centred = scores - self.offsets
        # Platt's softened targets: a few speakers, all right, are no ground for certainty.
        doubt = 2 / (len({trials[row].speaker for row in self.rows.tolist()}) + 2)
        self.targets = np.eye(len(children))[truth[self.rows]] * (1 - doubt) + doubt / len(children)

    def fit(self, trust: Array) -> tuple[float, float]:
        """The best inverse temperature, and its loss."""
        from scipy.optimize import minimize_scalar

        scores = self.centred * trust[self.rows, None]
        spread = np.ptp(scores, axis=1).mean() if len(scores) else 0
        if spread < 1e-12:
            return 1e-6, 0

        def loss(log_scale: float) -> float:
            logs = log_softmax(np.exp(log_scale) / spread * scores)
            return float(-self.weights @ (self.targets * logs).sum(axis=1))

        best = minimize_scalar(loss, bounds=(-7, 4), method="bounded")
        return float(np.exp(best.x) / spread), float(best.fun)


def _threshold(decision: Decision, clips: Sequence[Trial], level: int, lowest: float) -> float:
    """The lowest at which answers are right often enough, with half a standard error to spare."""
    tree, nodes = decision.hierarchy, decision.hierarchy.levels[level]
    clips = [clip for clip in clips if tree.can_check(clip.label, level)]
    if not clips:
        return NEVER
    totals = decision.probabilities([decision.pool(c.segments) for c in clips])
    totals = totals @ tree.cover(nodes).T
    confidence = totals.max(axis=1)
    right = totals.argmax(axis=1) == tree.place([clip.label for clip in clips], nodes)
    weights, speakers = trial_weights(tree, clips), np.array([clip.speaker for clip in clips])
    for threshold in np.arange(round(lowest * 100), 100) / 100:
        answered = weights * (confidence >= threshold)
        if len(np.unique(speakers[answered > 0])) < _FEWEST_SPEAKERS:
            # A finer level has a broader answer to fall back on. The first has only silence.
            return NEVER if level else max(float(threshold), PRECISION)
        answered /= answered.sum()
        error = np.linalg.norm(np.bincount(speakers, answered * (right - answered @ right)))
        if min(answered @ right - error / 2, answered @ confidence) >= PRECISION:
            return float(threshold)
    return NEVER


def _min_familiarity(clips: Sequence[Trial]) -> float:
    """About one segment in a hundred falls below it. Few speakers show less of what is normal."""
    values = [segment.familiarity for clip in clips for segment in clip.segments]
    lowest, low, middle = np.percentile(values, [2, 16, 50])
    speakers = len({clip.speaker for clip in clips})
    return float(min(middle - (2.6 + 12 / speakers) * (middle - low), lowest))
