"""Tables and folders in, clips out. Nothing here decodes audio."""

from kouyin.corpus.clip import Clip
from kouyin.corpus.layout import Layout
from kouyin.corpus.reading import corpus_names, read_corpora, read_corpus, read_inputs

__all__ = ["Clip", "Layout", "corpus_names", "read_corpora", "read_corpus", "read_inputs"]
