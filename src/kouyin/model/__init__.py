"""A model: a method, what it learnt, and the decision on top."""

from kouyin.model.hearing import Hearing
from kouyin.model.model import Model, load
from kouyin.model.stream import Stream

__all__ = ["Hearing", "Model", "Stream", "load"]
