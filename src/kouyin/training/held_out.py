"""What a model said of speakers whom it had not heard: all that `summarize` knows of its errors."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kouyin.arrays import Arrays
from kouyin.decision.calibration import trial_weights
from kouyin.decision.decision import Decision
from kouyin.decision.scores import Trial, by_speaker

_MOST_SPEAKERS, _MOST_CLIPS = 500, 20  # of a label in a corpus, and of a speaker


def held_out(decision: Decision, trials: Sequence[Trial]) -> Arrays:
    """A row for each clip and for each speaker's pooled clips. Speakers are only numbers.

    `labels` count along the hierarchy's nodes, and `weights` balance them within each corpus.
    """
    groups: dict[tuple[str, str], dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for index in np.random.default_rng(0).permutation(len(trials)):
        if not (trial := trials[index]).condition:
            groups[trial.corpus, trial.label][trial.speaker].append(trial)
    speakers = [own for group in groups.values() for own in [*group.values()][:_MOST_SPEAKERS]]
    clips = [trial for own in speakers for trial in own[:_MOST_CLIPS]]
    tree, rows = decision.hierarchy, []
    for pooled, part in enumerate([clips, by_speaker(clips)]):
        results = [(trial, decision.decide(trial.segments)) for trial in part]
        if not (heard := [(t, r) for t, r in results if r.status in ("ok", "uncertain")]):
            return {}
        weights = trial_weights(tree, [trial for trial, _ in heard])
        rows += [(*pair, weight, pooled) for pair, weight in zip(heard, weights, strict=True)]
    tried, said, weights, kinds = zip(*rows, strict=True)
    return {
        "probabilities": np.array([[r.probabilities[x] for x in tree.leaves] for r in said], "f4"),
        "seconds": np.array([result.speech_seconds for result in said], "f4"),
        "labels": np.array([tree.nodes.index(trial.label) for trial in tried], "i2"),
        "speakers": np.unique([t.speaker for t in tried], return_inverse=True)[1].astype("i4"),
        "corpora": np.unique([t.corpus for t in tried], return_inverse=True)[1].astype("i2"),
        "weights": np.array(weights, "f4"),
        "pooled": np.array(kinds, bool),
    }
