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

    Both hold local distances, a column for each measure, and NaN where the anchor has no value.
    A triplet is a choice of one comparison. A pick is one of many: of the hit that was chosen with
    each that was not.
    """

    near: Floats
    far: Floats
    signs: Floats  # [comparison, near or far, measure]: as in `Gaps`
    kinds: Ints
    items: Ints  # the feedback item that each comparison comes from
    choices: Ints  # a number that the comparisons of one choice share; they follow each other
    sources: Texts
    places: Ints  # [comparison, near or far]: where it was shown, from 1; both 1 if not in a list
    start: Model
    constraints: Constraints
    solved: SolvedCases | None = None  # if pairs of them are to stand in for the feedback
    is_rough: bool = False  # the model is only to be scored, and cross-validation needs ten
    # Screening sets these two.
    trust: float = 1.0  # how far a model may move from the start, from 0 to 1
    position_effect: float = 0.0  # a hit's chance of a pick falls as its place to this power

    @classmethod
    def of_triplets(cls, near: Floats, far: Floats) -> "TrainingSet":
        """From one source, with equal starting weights."""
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
        """Where the two pairs are about as close instead."""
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
        """How far above the far case the near one was shown, in log places."""
        return np.log(self.places[:, 1] / self.places[:, 0])

    @property
    def merits(self) -> Floats:
        """How much each comparison counts: less than 1 where position alone favours the near case.

        Weighed so, picks by position alone speak as much against the shown order as for it.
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
        """With each "about the same" as one choice each way, which is likeliest at a tie."""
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
        """As large a share of the comparisons as the trust, by a seeded draw.

        A learner that takes each comparison on its own, not as part of a choice, draws by merit.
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
        """The pairs from the solutions, or else each near pair as similar and far one as not."""
        if self.solved is not None:
            return solved_pairs(self.solved)
        training_set = self.only(~self.same).trusted(by_merit=True)
        gaps = Gaps(*map(np.vstack, zip(*training_set.gaps(), strict=True)))
        groups = np.unique(training_set.items, return_inverse=True)[1] % GROUPS
        return Pairs(gaps, np.repeat([True, False], len(training_set)), np.tile(groups, (2, 2)).T)
