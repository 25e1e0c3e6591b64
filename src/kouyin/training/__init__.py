"""Corpus to model, and the parts of that which evaluation shares."""
