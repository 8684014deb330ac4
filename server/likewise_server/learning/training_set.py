"""What a learner is given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.models.model import Gaps, Model, rescaled

GROUPS = 5


class Pairs(NamedTuple):
    gaps: Gaps
    similar: Bools
    groups: Ints  # [pair, end]: cases fall into groups, which are held out in turn

    def folds(self) -> Iterator[tuple["Pairs", "Pairs"]]:
        for group in range(GROUPS):
            # As in retrieval, a held-out pair has a new case at one end, or both.
            held_out = (self.groups[:, 0] == group) | (self.groups[:, 1] == group)
            yield self._only(~held_out), self._only(held_out)

    def _only(self, chosen: Bools) -> "Pairs":
        gaps = Gaps(self.gaps.local[chosen], self.gaps.signs[chosen])
        return Pairs(gaps, self.similar[chosen], self.groups[chosen])


@dataclass(frozen=True)
class TrainingSet:
    """Feedback as comparisons, oldest first: the pair `near[i]` is closer than the pair `far[i]`.

    Both hold local distances, a column for each measure, and NaN where the anchor has no value.
    """

    near: Floats
    far: Floats
    same: Bools  # the two pairs are about as close instead
    items: Ints  # the feedback item that each comparison comes from
    start: Model
    constraints: Constraints
    signs: Floats | None = None  # [comparison, near or far, measure]: as in `Gaps`
    solved: Pairs | None = None  # pairs of cases that their solutions make similar or not

    def __len__(self) -> int:
        return len(self.items)

    def only(self, chosen: Bools | Ints | slice) -> "TrainingSet":
        near, far = self.near[chosen], self.far[chosen]
        same, items = self.same[chosen], self.items[chosen]
        signs = None if self.signs is None else self.signs[chosen]
        return replace(self, near=near, far=far, same=same, items=items, signs=signs)

    @property
    def starting_weights(self) -> Floats:
        return self.constraints.enforced(np.array(self.start.weights))

    @property
    def differences(self) -> Floats:
        """far - near. Weights agree with a comparison if their product with it is above 0."""
        return np.nan_to_num(self.far - self.near)

    def gaps(self) -> tuple[Gaps, Gaps]:
        """The near and the far pairs, with 0 for a measure that the anchor does not use."""
        used = ~np.isnan(self.far - self.near)
        signs = np.zeros((len(self), 2, used.shape[1])) if self.signs is None else self.signs
        near, far = np.where(used, self.near, 0.0), np.where(used, self.far, 0.0)
        return Gaps(near, signs[:, 0]), Gaps(far, signs[:, 1])

    def margins(self, model: Model) -> Floats:
        """How much farther the model puts each far pair than its near pair, as search would."""
        weights = rescaled(np.array(model.weights), ~np.isnan(self.far - self.near))
        return model.margins(*self.gaps(), weights)

    def as_pairs(self) -> Pairs:
        """The pairs from the solutions, or else each near pair as similar and far one as not."""
        if self.solved is not None:
            return self.solved
        training_set = self.only(~self.same)
        gaps = Gaps(*map(np.vstack, zip(*training_set.gaps(), strict=True)))
        groups = np.unique(training_set.items, return_inverse=True)[1] % GROUPS
        return Pairs(gaps, np.repeat([True, False], len(training_set)), np.tile(groups, (2, 2)).T)
