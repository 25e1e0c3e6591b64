"""A few clips that stand for a corpus."""

from collections import defaultdict

import numpy as np

from kouyin.decision.hierarchy import is_under
from kouyin.training.extraction import Source
from kouyin.training.material import Material


def speakers_of(material: Material, label: str) -> list[list[Source]]:
    """The clips of each named speaker under a label, shuffled the same way every time."""
    own = defaultdict(list)
    chosen = [name for name in set(material.labels.tolist()) if is_under(name, label)]
    clips = np.flatnonzero(np.isin(material.labels, chosen) & material.named)
    for clip in np.random.default_rng(0).permutation(clips):
        own[material.speakers[clip]].append(material.sources[clip])
    return list(own.values())
