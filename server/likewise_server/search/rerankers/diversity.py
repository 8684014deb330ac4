"""Picks hits that are near the query and far from each other, by maximal marginal relevance."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.declared import attributes_of
from likewise_server.runtime.pacing import paced
from likewise_server.search.gaps import distances_to
from likewise_server.search.index.cases import Selection
from likewise_server.search.request import Hits, Query
from likewise_server.search.rerankers import reranker
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_FEWEST_CANDIDATES, _CANDIDATES_A_HIT = 100, 5


@reranker
class Diversity:
    stage = 1

    def applies_to(self, request: CheckedRequest) -> bool:
        return request.options.diversity > 0

    def check(self, request: CheckedRequest, elaborate: Sequence[Query]) -> None:
        if request.wants_all:
            raise InvalidArgument(
                "diversity chooses some hits, but a radius alone asks for all. Give k too.",
                "diversity",
            )

    def candidates(self, request: CheckedRequest) -> int:
        return max(_FEWEST_CANDIDATES, _CANDIDATES_A_HIT * request.k)

    def rerank(self, request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Hits:
        """Picks hits one by one, starting with the nearest. Of two equal picks, the nearer wins."""
        if not len(hits.positions):
            return hits
        cases, diversity = request.cases.select(hits.positions), request.options.diversity
        columns = cases.all_values(attributes_of(request.distance.measures))
        chosen, apart = [0], np.full(cases.count, np.inf)
        request = request._replace(distance=request.distance.of_likeness)
        for _ in paced(range(min(request.k, cases.count) - 1)):
            latest = {name: values[chosen[-1]] for name, values in columns.items()}
            apart = np.minimum(apart, _from_case(request, latest, cases))
            costs = ((1 - diversity) * hits.distances - diversity * apart).round(12)
            costs[chosen] = np.inf
            chosen.append(int(costs.argmin()))
        return Hits(np.array([len(chosen)]), hits.distances[chosen], hits.positions[chosen])


def _from_case(request: CheckedRequest, values: dict[str, object], cases: Selection) -> Floats:
    """The distances from one hit, whose `values` are given, to each of the cases.

    If that hit has nothing to compare, all its values count as missing.
    """
    with suppress(InvalidArgument):
        return distances_to(request, [request.anchor(values)], cases)
    return distances_to(request, [request.anchor({}, include_missing=True)], cases)
