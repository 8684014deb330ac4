"""Adds an amount to the distances of a few cases, such as those that do not help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints

NAME = "$outcomes"  # of a penalty in an explanation; no attribute's name starts so


class Penalties(NamedTuple):
    positions: Ints  # in ascending order
    amounts: Floats
    notes: Sequence[str]  # what an explanation says of each

    def at(self, positions: Ints) -> Floats:
        places = self._places(positions)
        return np.where(places >= 0, self.amounts[places], 0.0)

    def notes_at(self, positions: Ints) -> list[str | None]:
        return [self.notes[place] if place >= 0 else None for place in self._places(positions)]

    def _places(self, positions: Ints) -> Ints:
        places = self.positions.searchsorted(positions).clip(max=len(self.positions) - 1)
        return np.where(self.positions[places] == positions, places, -1)
