"""Names for the array types that cross module borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Samples = NDArray[np.float32]
Arrays = dict[str, Array]

RATE = 16_000
"""Samples a second of all audio past the decoder."""
