"""Samples in, arrays out."""

from kouyin.features.cepstra import mfcc
from kouyin.features.pitch_track import PitchTrack, pitch
from kouyin.features.tone_contours import Contours, contours

__all__ = ["Contours", "PitchTrack", "contours", "mfcc", "pitch"]
