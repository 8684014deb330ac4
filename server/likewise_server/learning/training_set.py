"""What a learner is given."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.pairs import GROUPS, Pairs, solved_pairs
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.models.model import Gaps, Model, rescaled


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
    solved: SolvedCases | None = None  # if they are to be learned from
    earlier: Model | None = None  # the live model, if what it took from solved cases still holds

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
            return solved_pairs(self.solved)
        training_set = self.only(~self.same)
        gaps = Gaps(*map(np.vstack, zip(*training_set.gaps(), strict=True)))
        groups = np.unique(training_set.items, return_inverse=True)[1] % GROUPS
        return Pairs(gaps, np.repeat([True, False], len(training_set)), np.tile(groups, (2, 2)).T)
