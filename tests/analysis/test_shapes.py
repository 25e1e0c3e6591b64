import numpy as np
import pytest
import voices

from kouyin.analysis.shapes import FORMS, forms_of, typical_shapes
from kouyin.methods.classic.features import MfccFrames
from kouyin.training.extraction import FeatureSpec
from kouyin.training.options import DataOptions


def test_curves_are_named_by_their_largest_movement():
    x = np.linspace(-1, 1, 13)
    assert tuple(forms_of(np.array([0.3 * x, 2 * x, -2 * x, 3 * x**2, -3 * x**2]))) == FORMS


def test_planted_tones_are_found_in_semitones(make_corpus):
    accents = {"up": voices.Accent(((-2, 0, 2),)), "down": voices.Accent(((4, 0, -4),))}
    options = DataOptions()
    clips = options.clips(make_corpus(accents, speakers=2, clips=1))
    with options.dataset(clips, [FeatureSpec(MfccFrames())]) as dataset:
        shapes = typical_shapes(dataset, list(accents))
    for label, form, change in (("up", "rising", 4), ("down", "falling", -8)):
        curve = shapes[label].curves[form]
        assert shapes[label].shares[form] > 0.8
        assert curve[-1] - curve[0] == pytest.approx(change, rel=0.25)
