"""What a learner is given."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints, Texts
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.pairs import GROUPS, Pairs, solved_pairs
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.models.mean import Mean
from likewise_server.models.model import Gaps, Model, normalised, rescaled

# The kinds of comparison: a deliberate answer, a part of a pick, and "about the same".
ANSWER, PICK, SAME = range(3)
_OF_EACH_COMPARISON = ("near", "far", "signs", "kinds", "items", "choices", "sources", "places")


@dataclass(frozen=True)
class TrainingSet:
    """Feedback as comparisons, oldest first: the pair `near[i]` is closer than the pair `far[i]`.

    `near` and `far` hold local distances, with a column for each measure and NaN where the anchor
    has no value. Comparisons are grouped into choices. A triplet is a choice with one comparison. A
    pick is a choice that compares the chosen hit with each hit that was not chosen.
    """

    near: Floats
    far: Floats
    signs: Floats  # [comparison, near or far, measure]: as in `Gaps`
    kinds: Ints
    items: Ints  # the feedback item that each comparison comes from
    choices: Ints  # numbers each comparison's choice; the rows of a choice are adjacent
    sources: Texts
    # [comparison, near or far]: the rank at which the case was shown, counted from 1. Both ranks
    # are 1 if the cases were not shown in a list.
    places: Ints
    start: Model
    constraints: Constraints
    solved: SolvedCases | None = None  # set if pairs of solved cases replace the feedback
    # Whether the model is only for cross-validation, so that a faster, rougher fit will do.
    is_rough: bool = False
    # `screening.py` sets `trust` and `position_effect`.
    trust: float = 1.0  # how far a model may move from the start, from 0 to 1
    position_effect: float = 0.0  # the odds that a hit is picked fall as rank ^ -position_effect

    @classmethod
    def of_triplets(cls, near: Floats, far: Floats) -> "TrainingSet":
        """Builds a training set of triplets from one source, with equal starting weights."""
        (count, measures), start = near.shape, Mean(weights=normalised(np.ones(near.shape[1])))
        numbers, zeros = np.arange(count), np.zeros(count, np.int64)
        return cls(
            near,
            far,
            signs=np.zeros((count, 2, measures)),
            kinds=zeros + ANSWER,
            items=numbers,
            choices=numbers,
            sources=np.full(count, "", object),
            places=np.ones((count, 2), np.int64),
            start=start,
            constraints=Constraints.none(measures),
        )

    def __len__(self) -> int:
        return len(self.items)

    def only(self, chosen: Bools | Ints | slice) -> "TrainingSet":
        return replace(self, **{name: getattr(self, name)[chosen] for name in _OF_EACH_COMPARISON})

    @property
    def same(self) -> Bools:
        """Marks the comparisons in which the user found the two pairs about equally close."""
        return self.kinds == SAME  # type: ignore[no-any-return]

    @property
    def firsts(self) -> Ints:
        """The first comparison of each choice."""
        return np.flatnonzero(np.diff(self.choices, prepend=-1))

    @property
    def sizes(self) -> Ints:
        """The number of comparisons in each choice."""
        return np.diff(self.firsts, append=len(self))

    @property
    def leads(self) -> Floats:
        """log(far rank / near rank): above 0 if the near case was shown above the far case."""
        return np.log(self.places[:, 1] / self.places[:, 0])

    @property
    def merits(self) -> Floats:
        """How much each comparison counts: less than 1 where position alone favours the near case.

        With these weights, picks that follow position alone count as much against the shown order
        as for it, and so cancel out.
        """
        return np.exp(-np.maximum(self.position_effect * self.leads, 0))

    @property
    def starting_weights(self) -> Floats:
        return self.constraints.enforced(np.array(self.start.weights))

    @property
    def differences(self) -> Floats:
        """far - near. Weights agree with a comparison if their product with it is above 0."""
        return np.nan_to_num(self.far - self.near)

    def both_ways(self) -> "TrainingSet":
        """Turns each "about the same" into two opposite choices, which together favour a tie."""
        if not self.same.any():
            return self
        doubled = self.only(np.repeat(np.arange(len(self)), 1 + self.same))
        mirrored = np.zeros(len(doubled), np.bool_)
        mirrored[np.flatnonzero(doubled.same)[1::2]] = True
        near, far, swap = doubled.near, doubled.far, mirrored[:, None]
        return replace(
            doubled,
            near=np.where(swap, far, near),
            far=np.where(swap, near, far),
            choices=2 * doubled.choices + mirrored,
        )

    def trusted(self, *, by_merit: bool = False) -> "TrainingSet":
        """Keeps a seeded random share of the comparisons. The share is `trust`.

        A learner that has no model of position bias passes `by_merit`, so that each comparison is
        kept in proportion to its `merits`.
        """
        chances = self.trust * (self.merits if by_merit else 1)
        return self.only(np.random.default_rng(0).random(len(self)) < chances)

    def gaps(self) -> tuple[Gaps, Gaps]:
        """The near and the far pairs, with 0 for a measure that the anchor does not use."""
        used = ~np.isnan(self.far - self.near)
        near, far = np.where(used, self.near, 0.0), np.where(used, self.far, 0.0)
        return Gaps(near, self.signs[:, 0]), Gaps(far, self.signs[:, 1])

    def margins(self, model: Model) -> Floats:
        """How much farther the model puts each far pair than its near pair, as search would."""
        weights = rescaled(np.array(model.weights), ~np.isnan(self.far - self.near))
        return model.margins(*self.gaps(), weights)

    def as_pairs(self) -> Pairs:
        """Returns pairs made from the solved cases, if they are set.

        Otherwise each near pair of the feedback counts as similar, and each far pair as dissimilar.
        """
        if self.solved is not None:
            return solved_pairs(self.solved)
        training_set = self.only(~self.same).trusted(by_merit=True)
        gaps = Gaps(*map(np.vstack, zip(*training_set.gaps(), strict=True)))
        groups = np.unique(training_set.items, return_inverse=True)[1] % GROUPS
        return Pairs(gaps, np.repeat([True, False], len(training_set)), np.tile(groups, (2, 2)).T)
