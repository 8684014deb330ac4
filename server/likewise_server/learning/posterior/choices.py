"""A training set in the form that the posterior takes."""

from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.chance import by_chance
from likewise_server.learning.training_set import TrainingSet


class Choices(NamedTuple):
    differences: Singles  # [measure, comparison]: a margin is the weights' product with a column
    leads: Singles  # [comparison]: as in `TrainingSet.leads`
    ends: Ints  # [choice]: the index just past the choice's last comparison
    kinds: Ints  # [choice]
    by_chance: Singles  # [choice]

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Choices":
        """The caller must first double each "about the same" with `TrainingSet.both_ways`."""
        near, far = (gaps.local for gaps in training_set.gaps())
        firsts, sizes = training_set.firsts, training_set.sizes
        to_near, to_far = (_sizes(local, training_set.starting_weights) for local in (near, far))
        means = (to_near[firsts] + np.add.reduceat(to_far, firsts)) / (sizes + 1)
        return cls(
            _over(far - near, 2 * np.repeat(means, sizes)),
            training_set.leads.astype(np.float32),
            firsts + sizes,
            training_set.kinds[firsts],
            by_chance(training_set).astype(np.float32),
        )

    @property
    def firsts(self) -> Ints:
        return np.append(0, self.ends)[:-1]

    def part(self, start: int, stop: int) -> "Choices":
        """Returns the choices from index `start` up to `stop`."""
        ends, first = self.ends[start:stop], self.ends[start - 1] if start else 0
        rows = slice(first, ends[-1] if len(ends) else first)
        return Choices(
            np.ascontiguousarray(self.differences[:, rows]),
            self.leads[rows],
            ends - first,
            self.kinds[start:stop],
            self.by_chance[start:stop],
        )

    def begins_with(self, other: "Choices") -> bool:
        return all(
            np.array_equal(ours[..., : theirs.shape[-1]], theirs)
            for ours, theirs in zip(reversed(self), reversed(other), strict=True)
        )


def relative_differences(near: Floats, far: Floats, start: Floats) -> Singles:
    """far - near as a share of their sum, [measure, comparison].

    People notice relative differences, and this way neither units nor an outlier can dominate.
    """
    return _over(np.nan_to_num(far - near), _sizes(np.nan_to_num(near + far), start))


def _sizes(local: Floats, start: Floats) -> Floats:
    """Returns each pair's distance under weights halfway between the starting weights and equal
    weights, since the true weights may be near either.
    """
    return (np.abs(local) * (start + 1 / len(start)) / 2).sum(axis=1)  # type: ignore[no-any-return]


def _over(differences: Floats, sizes: Floats) -> Singles:
    return np.ascontiguousarray(differences.T / np.where(sizes > 0, sizes, 1), np.float32)
