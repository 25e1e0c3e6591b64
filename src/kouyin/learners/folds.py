"""Folds that share no speaker."""

from collections import defaultdict

import numpy as np

from kouyin.arrays import Array


def speaker_folds(speakers: Array, strata: Array, count: int, seed: int) -> Array:
    """The fold of each row. A speaker's rows stay together, and each stratum is dealt evenly.

    Speakers are dealt rather than clips, so a stratum with two speakers always reaches two folds.
    A speaker in several strata is dealt with the one that has the fewest speakers.
    """
    members: dict[object, set[object]] = defaultdict(set)
    for speaker, stratum in zip(speakers.tolist(), strata.tolist(), strict=True):
        members[stratum].add(speaker)
    rng = np.random.default_rng(seed)
    fold_of: dict[object, int] = {}
    for stratum in sorted(members, key=lambda s: (len(members[s]), str(s))):
        waiting = sorted(members[stratum] - fold_of.keys(), key=str)
        for index in rng.permutation(len(waiting)):
            fold_of[waiting[index]] = len(fold_of) % count
    return np.array([fold_of[speaker] for speaker in speakers.tolist()], dtype=int)
