"""Models that are not monotone in the local distances, so that no bound holds and search scans."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models.model import Gaps, Model


class Scanned(Model):
    """Its weights only tell how much each measure matters to it, so they cannot be boosted."""

    indexed: ClassVar[bool] = False

    def scan(self, gaps: Gaps) -> Floats:
        raise NotImplementedError

    def margins(self, near: Gaps, far: Gaps, weights: Floats) -> Floats:
        return self.scan(far) - self.scan(near)

    def stretch_for(self, places: Sequence[int]) -> float:
        """As with weights, an empty case is as far from a partial query as from a whole one."""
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
