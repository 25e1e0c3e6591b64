"""Tables and folders in, clips out. Nothing here opens audio."""

from kouyin.corpus.clip import Clip
from kouyin.corpus.layout import Layout
from kouyin.corpus.reading import read_corpora, read_corpus, read_inputs

__all__ = ["Clip", "Layout", "read_corpora", "read_corpus", "read_inputs"]
