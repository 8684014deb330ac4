"""Measures on sets. On text, they compare the sets of its words."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from likewise_server.cases.words import Wording
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.inner import Inner
from likewise_server.measures.measure import Aligning, measure
from likewise_server.measures.postings import Index, Postings
from likewise_server.measures.tokens import OnTokens

_TYPES = ["set", "sequence", "text"]


class OnOverlap(OnTokens):
    """A measure whose distance is 1 minus a similarity of two sets' sizes and their overlap.

    Two empty sets are at distance 0. An empty set is at distance 1 from any other set.
    """

    def similarity(self, shared: Floats, query: int, case: Floats) -> Floats:
        raise NotImplementedError

    @property
    def splits_items(self) -> bool:
        return self.wording != Wording()

    def weighted(self, postings: Postings) -> tuple[Index, Floats]:
        return postings.weighted(np.ones(postings.counts.nnz)), postings.sums()

    def index(self, prepared: tuple[Index, Floats]) -> Index:
        return prepared[0]

    def at(self, query: Any, prepared: tuple[Index, Floats], places: Ints) -> Floats:
        wanted, sizes = dict.fromkeys(self.tokens(query), 1.0), prepared[1][places]
        if not wanted:
            return np.sign(sizes)
        shared = prepared[0].scores(wanted, places)
        return 1 - self.similarity(shared, len(wanted), np.maximum(sizes, 1))


@measure("jaccard", types=_TYPES)
class Jaccard(OnOverlap):
    """1 - shared items / items in either.

    >>> Jaccard().distances({"a", "b"}, [{"a", "b"}, {"a", "c", "d"}, set()])
    array([0.  , 0.75, 1.  ])
    """

    def similarity(self, shared: Floats, query: int, case: Floats) -> Floats:
        return shared / (query + case - shared)


@measure("dice", types=_TYPES)
class Dice(OnOverlap):
    """1 - shared items / the mean of the two sizes."""

    def similarity(self, shared: Floats, query: int, case: Floats) -> Floats:
        return 2 * shared / (query + case)


@measure("overlap", types=_TYPES)
class Overlap(OnOverlap):
    """1 - shared items / the smaller size."""

    def similarity(self, shared: Floats, query: int, case: Floats) -> Floats:
        return shared / np.minimum(query, case)


@measure("containment", types=_TYPES)
class Containment(OnOverlap):
    """The share of the query's items that the case lacks."""

    def similarity(self, shared: Floats, query: int, case: Floats) -> Floats:
        return shared / query


@measure("matching", types=["set", "sequence", "series"])
class Matching(Aligning):
    """The mean distance from each query item to its match under an inner measure, at most 1 each.

    >>> Matching(items={"kind": "linear", "scale": 10}).distances({"1", "5"}, [{"2"}])
    array([0.2])
    """

    tabulated_up_to: ClassVar[float] = 0
    most_steps: ClassVar[int] = 4000**2

    items: Inner = Field(default_factory=lambda: Inner("equal"))
    # If set, each of a case's items matches at most one query item. An unmatched query item counts
    # 1.
    one_to_one: bool = False

    def distances(self, query: Any, values: Sequence[Any]) -> Floats:
        # Imported here, because it is slow to import.
        from scipy.optimize import linear_sum_assignment

        self.check_steps(len(query), max(map(len, values)))
        query = sorted(query)
        distinct = list({item for value in values for item in value})
        costs = self.items.matrix(query, distinct)
        columns = {item: column for column, item in enumerate(distinct)}
        distances = np.empty(len(values))
        for place, value in enumerate(values):
            own = costs[:, [columns[item] for item in sorted(value)]]
            if not own.size:
                distances[place] = bool(len(query) or len(value))
            elif self.one_to_one:
                matched = own[linear_sum_assignment(own)]
                distances[place] = (matched.sum() + len(query) - len(matched)) / len(query)
            else:
                distances[place] = own.min(axis=1).mean()
        return distances
