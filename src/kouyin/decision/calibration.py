"""Learning a `Decision` from scores of speakers whom the scorer had not heard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kouyin.arrays import Array
from kouyin.decision.evidence import Tally
from kouyin.decision.hierarchy import Hierarchy, is_under, share_by_speaker
from kouyin.decision.rule import Decision, log_softmax

PRECISION = 0.85
"""How often an answer should be right."""
_HALF_GAIN_SECONDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


@dataclass(frozen=True)
class Trials:
    """Scored speech with its true labels, one trial a row."""

    scores: Array
    seconds: Array
    labels: Array
    speakers: Array
    corpora: Array

    def select(self, rows: Array) -> "Trials":
        return Trials(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def by_speaker(self) -> tuple["Trials", Array]:
        """One pooled trial for each speaker and label, and the first row of each."""
        pairs = np.rec.fromarrays([self.speakers, self.labels])
        _, first, index = np.unique(pairs, return_index=True, return_inverse=True)
        tallies = [Tally()] * len(first)
        for pool, scores, seconds in zip(index, self.scores, self.seconds, strict=True):
            tallies[pool] += Tally.of(scores, seconds)
        scores, seconds = np.array([t.scores for t in tallies]), np.bincount(index, self.seconds)
        return replace(self.select(first), scores=scores, seconds=seconds), first

    def weights(self, hierarchy: Hierarchy) -> Array:
        equal = share_by_speaker(self.speakers, self.labels, np.ones(len(self.labels)))
        return hierarchy.balance(self.labels, self.corpora, equal) / len(equal)


def calibrate(hierarchy: Hierarchy, clips: Trials, excerpts: Trials, fits: Array) -> Decision:
    """`excerpts` are short parts of the clips, and `fits` how well each stretch fitted."""
    # Excerpts and whole speakers are there to show how confidence should grow with speech.
    parts = [(clips, 1.0), (excerpts, 0.3), (clips.by_speaker()[0], 0.3)]
    trials = Trials.join([part for part, _ in parts])
    weights = np.concatenate([part.weights(hierarchy) * share for part, share in parts])
    families = {
        parent: _Family(hierarchy, parent, trials, weights) for parent in hierarchy.families
    }
    tried = {half: [f.best_gain(half) for f in families.values()] for half in _HALF_GAIN_SECONDS}
    half = min(tried, key=lambda half: sum(loss for _, loss in tried[half]))
    decision = Decision(
        labels=list(hierarchy.leaves),
        gains={parent: gain for parent, (gain, _) in zip(families, tried[half], strict=True)},
        offsets={parent: family.offsets.tolist() for parent, family in families.items()},
        half_gain_seconds=half,
        threshold=PRECISION,
        least_fit=_least_fit(fits, len(np.unique(clips.speakers))),
    )
    return replace(decision, threshold=_threshold(decision, clips))


def uninformed(hierarchy: Hierarchy) -> Decision:
    """For when no speaker could be held out: every label stays about as likely as its prior."""
    families = hierarchy.families
    offsets = {parent: [0.0] * len(family) for parent, family in families.items()}
    return Decision(list(hierarchy.leaves), dict.fromkeys(families, 1e-6), offsets, 1, 1, -1e30)


class _Family:
    """The choice among one node's children, on the trials whose label says which is right."""

    def __init__(self, hierarchy: Hierarchy, parent: str, trials: Trials, weights: Array) -> None:
        truth = _under(trials.labels, hierarchy.families[parent])
        known = np.flatnonzero(truth.any(axis=1))
        truth, trials, self.weights = truth[known], trials.select(known), weights[known]
        scores = hierarchy.node_scores(hierarchy.families[parent], trials.scores)
        self.offsets = self.weights @ scores / max(self.weights.sum(), 1e-12)
        self.centred, self.seconds = scores - self.offsets, trials.seconds[:, None]
        # Platt's softened targets: a few speakers, all right, are no ground for certainty.
        doubt = 2 / (len(np.unique(trials.speakers)) + 2)
        self.targets = truth * (1 - doubt) + doubt / truth.shape[1]

    def best_gain(self, half_gain_seconds: float) -> tuple[float, float]:
        from scipy.optimize import minimize_scalar

        scores = self.centred * self.seconds / (self.seconds + half_gain_seconds)
        spread = np.ptp(scores, axis=1).mean() if len(scores) else 0
        if spread < 1e-12:
            return 1e-6, 0

        def loss(log_gain: float) -> float:
            logs = log_softmax(np.exp(log_gain) / spread * scores)
            return float(-self.weights @ (self.targets * logs).sum(axis=1))

        best = minimize_scalar(loss, bounds=(-7, 4), method="bounded")
        return float(np.exp(best.x) / spread), float(best.fun)


def _under(labels: Array, nodes: Sequence[str]) -> Array:
    """(labels, nodes) of bool."""
    names, index = np.unique(labels, return_inverse=True)
    return np.array([[is_under(name, node) for node in nodes] for name in names])[index]


def _threshold(decision: Decision, clips: Trials) -> float:
    """The lowest at which answers are right often enough, with half a standard error to spare."""
    tree = decision.hierarchy
    nodes = decision.probabilities(clips.scores, clips.seconds) @ tree.cover(tree.answers).T
    names, index = np.unique(clips.labels, return_inverse=True)
    # An answer finer than the known label can only be judged as far as that label goes.
    agrees = (tree.cover(names.tolist()) @ tree.cover(tree.answers).T)[index]
    weights, rows = clips.weights(tree), np.arange(len(nodes))
    speakers = np.unique(clips.speakers, return_inverse=True)[1]
    for threshold in np.arange(60, 100) / 100:
        passed = nodes >= threshold
        answered = weights * passed.any(axis=1)
        if len(np.unique(speakers[answered > 0])) < 5:
            return max(float(threshold), PRECISION)
        answered /= answered.sum()
        finest = len(tree.answers) - 1 - passed[:, ::-1].argmax(axis=1)
        right = agrees[rows, finest]
        error = np.linalg.norm(np.bincount(speakers, answered * (right - answered @ right)))
        if min(answered @ right - error / 2, answered @ nodes[rows, finest]) >= PRECISION:
            return float(threshold)
    return 1.0


def _least_fit(fits: Array, speakers: int) -> float:
    """About one stretch in a hundred falls below it. Few speakers show less of what is normal."""
    lowest, low, middle = np.percentile(fits, [2, 16, 50])
    return float(min(middle - (2.6 + 12 / speakers) * (middle - low), lowest))
