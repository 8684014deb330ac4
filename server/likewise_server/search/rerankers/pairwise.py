"""Under a pairwise model, its classifier orders the cases that its weights find nearest."""

from typing import cast

import numpy as np

from likewise_server.errors import FailedPrecondition
from likewise_server.models.machines import Pairwise
from likewise_server.search.gaps import gaps_to
from likewise_server.search.request import Hits
from likewise_server.search.rerankers import reranker
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_CANDIDATES = 100


@reranker
class PairwiseOrder:
    stage = 0  # it is the model's own order, on which any other builds

    def applies_to(self, request: CheckedRequest) -> bool:
        return type(request.distance.model) is Pairwise

    def candidates(self, request: CheckedRequest) -> int:
        if request.options.radius is not None:
            raise FailedPrecondition(
                "A pairwise model only puts cases in order, so a radius means nothing under it. "
                "Use k, or another model.",
                "radius",
            )
        return _CANDIDATES

    def rerank(self, request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Hits:
        """It has no distances, so each hit reports its place."""
        head, rest = np.split(hits.positions, [_CANDIDATES])
        gaps = gaps_to(request.distance, request.parts(query), request.cases.select(head))
        order = cast(Pairwise, request.distance.model).order(gaps.local)
        places = np.arange(len(hits.positions)) / _CANDIDATES
        return Hits(hits.counts, places, np.append(head[order], rest))
