"""A model: the producer of scored segments, the decision on top, its file and its live stream."""

from kouyin.model.model import Model, load
from kouyin.model.stream import Stream

__all__ = ["Model", "Stream", "load"]
