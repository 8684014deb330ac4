"""What a learner is given."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.models.model import Model


@dataclass(frozen=True)
class Lesson:
    """Feedback as comparisons, oldest first: the pair `near[i]` is closer than the pair `far[i]`.

    Both hold local distances, a column for each measure, and NaN where the anchor has no value.
    """

    near: Floats
    far: Floats
    same: Bools  # the two pairs are about as close instead
    items: Ints  # the feedback item that each comparison comes from
    start: Model
    constraints: Constraints

    def __len__(self) -> int:
        return len(self.items)

    def only(self, chosen: Bools | Ints | slice) -> "Lesson":
        near, far = self.near[chosen], self.far[chosen]
        return replace(self, near=near, far=far, same=self.same[chosen], items=self.items[chosen])

    @property
    def starting_weights(self) -> Floats:
        return self.constraints.enforced(np.array(self.start.weights))

    @property
    def differences(self) -> Floats:
        """far - near. Weights agree with a comparison if their product with it is above 0."""
        return np.nan_to_num(self.far - self.near)

    def margins(self, model: Model) -> Floats:
        """How much farther the model puts each far pair than its near pair, as search would."""
        used = ~np.isnan(self.far - self.near)
        weights = used * np.array(model.weights)
        weights = np.where(weights.any(axis=1, keepdims=True), weights, used)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        near, far = (np.where(used, local, 0.0) for local in (self.near, self.far))
        return model.distances(far, weights) - model.distances(near, weights)
