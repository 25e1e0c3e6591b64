"""Speech in other languages, from which a model learns what to refuse."""

import re
from dataclasses import replace

import numpy as np

from kouyin.audio.listening import Listening
from kouyin.corpus import Clip, Layout
from kouyin.corpus.columns import NoSuchLabelError
from kouyin.errors import UsageError
from kouyin.methods.contract import Examples, Method
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import feature_specs
from kouyin.training.options import Corpora, DataOptions
from kouyin.words import notice

_CANTONESE = re.compile(r"cantonese|yue\b|zh.hk|[粤粵][语語]|[广廣][东東州][话話]", re.IGNORECASE)
_MOST_CLIPS = 1000  # of each kind: only their mean is learnt


def outside_clips(corpora: Corpora, method: Method, seed: int) -> list[Clip]:
    """Labelled `cantonese` or `other_language`, by a `language` column or else by their labels."""
    if not method.screens:
        raise UsageError(notice("outside_unused", method=method.name))
    try:
        clips = DataOptions(layout=Layout(label="language")).clips(corpora)
    except NoSuchLabelError:
        clips = DataOptions().clips(corpora)
    kinds: dict[str, list[Clip]] = {"cantonese": [], "other_language": []}
    for index in np.random.default_rng(seed).permutation(len(clips)):
        kind = "cantonese" if _CANTONESE.match(clips[index].label or "") else "other_language"
        kinds[kind].append(replace(clips[index], label=kind))
    return [clip for own in kinds.values() for clip in own[:_MOST_CLIPS]]


def outside_examples(clips: list[Clip], method: Method, options: DataOptions) -> Examples:
    """With their degraded copies, so that damage does not pass for another language."""
    specs = feature_specs([method], options.seed)
    wanted = [(clip, Listening(max_speech=20)) for clip in clips]
    dataset = Dataset(options.extract(wanted, specs, "Listening to other languages"))
    return dataset.examples(method, dataset.labelled, dataset.labelled, options.seed)
