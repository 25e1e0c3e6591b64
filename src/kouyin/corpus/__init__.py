"""Tables and folders in, clips out. Nothing here decodes audio."""

from kouyin.corpus.clip import Clip
from kouyin.corpus.layout import Layout
from kouyin.corpus.reading import (
    Source,
    Sources,
    as_given,
    corpus_names,
    read_corpora,
    read_corpus,
    read_inputs,
    several,
)

__all__ = [
    "Clip", "Layout", "Source", "Sources", "as_given", "corpus_names", "read_corpora",
    "read_corpus", "read_inputs", "several",
]  # fmt: skip
