"""Models that are not monotone in the local distances.

The index cannot bound them, so every search scans all the cases.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models.model import Gaps, Model


class Scanned(Model):
    """A model whose weights only report how much each measure matters, so no boost applies."""

    indexed: ClassVar[bool] = False

    def scan(self, gaps: Gaps) -> Floats:
        raise NotImplementedError

    def margins(self, near: Gaps, far: Gaps, weights: Floats) -> Floats:
        return self.scan(far) - self.scan(near)

    def stretch_for(self, places: Sequence[int]) -> float:
        """Returns the factor on the distances of a query that uses only the measures at `places`.

        A case at 1 by every measure is then as far from this query as from a complete query, as it
        is when weights are rescaled.
        """
        local = np.ones((2, len(self.weights)))
        local[1] = np.isin(range(len(self.weights)), places)
        whole, partial = self.scan(Gaps(local, 0 * local))
        return float(whole / partial) if partial > 0 else 1.0

    def parts(self, gaps: Gaps) -> Floats:
        """Splits each distance by how far it would fall if one measure matched exactly."""
        distances, falls = self.scan(gaps), np.zeros(gaps.local.shape)
        for place in np.flatnonzero(gaps.local.any(axis=0)):
            matched = gaps.local.copy()
            matched[:, place] = 0
            falls[:, place] = np.maximum(distances - self.scan(Gaps(matched, gaps.signs)), 0)
        falls = np.where(falls.any(axis=1, keepdims=True), falls, gaps.local * self.weights)
        return falls * (distances / np.maximum(falls.sum(axis=1), 1e-300))[:, None]  # type: ignore[no-any-return]
