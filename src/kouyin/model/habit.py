"""A sound change that a neural model can listen for. It has no part in the verdict."""

from dataclasses import dataclass

import numpy as np

from kouyin.arrays import Array, Arrays, named_under


@dataclass(frozen=True, eq=False)
class Habit:
    name: str
    direction: Array
    """How the change moves a segment's embedding. Its strength is the product of the two."""
    usual: Arrays
    """For each broad label, evenly spaced quantiles of the strength in its clips."""

    def ranks(self, strength: float) -> dict[str, float]:
        """For each broad label, the share of its clips that show less of the habit."""
        return {
            label: float(np.interp(strength, quantiles, np.linspace(0, 1, len(quantiles))))
            for label, quantiles in sorted(self.usual.items())
        }

    def to_arrays(self) -> Arrays:
        usual = {f"usual|{self.name}|{label}": values for label, values in self.usual.items()}
        return {f"habit|{self.name}": self.direction} | usual

    @classmethod
    def all_in(cls, arrays: Arrays) -> list["Habit"]:
        return [
            cls(name, direction, named_under(f"usual|{name}|", arrays))
            for name, direction in sorted(named_under("habit|", arrays).items())
        ]
