"""Colours for labels, which follow their hierarchy and show on both light and dark."""

from collections.abc import Iterable

import numpy as np

from kouyin.decision.hierarchy import Hierarchy, is_under

# Hues and lightnesses in Oklch, where equal steps look equal. The first few hues stay apart for
# colour-blind readers.
_HUES = (255, 50, 165, 335)
_MIDDLE, _DARKEST, _LIGHTEST = 0.64, 0.5, 0.82
_CONES = [[1, 0.39634, 0.2158], [1, -0.10556, -0.06385], [1, -0.08948, -1.29149]]
_RGB = [[4.07674, -3.30771, 0.23097], [-1.26844, 2.60976, -0.34132], [-0.0042, -0.70342, 1.70761]]


def label_colours(labels: Iterable[str]) -> dict[str, str]:
    """For the labels and their parents: a hue for each broad label, and shades of it below."""
    tree = Hierarchy(labels)
    found = {}
    for index, top in enumerate(tops := tree.broadest):
        hue, lightness = _place(index, len(tops))
        found[top] = _hex(hue, lightness)
        if (leaves := [leaf for leaf in tree.leaves if is_under(leaf, top)])[1:]:
            arc = min(60, 150 / len(tops))
            shades = np.linspace(_DARKEST, _LIGHTEST, min(len(leaves), 4))
            for at, leaf in enumerate(leaves):
                turn = arc * (at / (len(leaves) - 1) - 0.5)
                found[leaf] = _hex(hue + turn, shades[at % len(shades)])
    parents = {
        n: next((found[top] for top in tops if is_under(n, top)), "#888") for n in tree.nodes
    }
    return parents | found


def colours(names: Iterable[str]) -> dict[str, str]:
    """For things that have no hierarchy, in their order."""
    names = list(names)
    return {name: _hex(*_place(index, len(names))) for index, name in enumerate(names)}


def _place(index: int, count: int) -> tuple[float, float]:
    if count <= len(_HUES):
        return _HUES[index], _MIDDLE
    return _HUES[0] + 360 * index / count, (_MIDDLE, _LIGHTEST, _DARKEST)[index % 3]


def _hex(hue: float, lightness: float) -> str:
    lab = [lightness, 0.14 * np.cos(np.radians(hue)), 0.14 * np.sin(np.radians(hue))]
    linear = np.dot(_RGB, np.dot(_CONES, lab) ** 3).clip(0, 1)
    return "#" + bytes(round(255 * light ** (1 / 2.2)) for light in linear).hex()
