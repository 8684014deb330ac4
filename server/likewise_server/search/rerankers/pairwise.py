"""Under a pairwise model, its classifier orders the cases that its weights find nearest."""

from collections.abc import Sequence
from itertools import compress
from typing import cast

import numpy as np

from likewise_server.errors import FailedPrecondition
from likewise_server.models.machines import Pairwise
from likewise_server.search.gaps import gaps_to
from likewise_server.search.request import Hits, Query
from likewise_server.search.rerankers import reranker
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_CANDIDATES = 100


@reranker
class PairwiseOrder:
    stage = 0  # This is the model's own order, so it comes before every other reranker.

    def applies_to(self, request: CheckedRequest) -> bool:
        return type(request.distance.model) is Pairwise

    def check(self, request: CheckedRequest, elaborate: Sequence[Query]) -> None:
        options = request.options
        needs_distances = {
            "radius": options.radius is not None,
            "max_novelty": options.max_novelty is not None,
            "distinct": options.distinct is not None,
            "diversity": options.diversity,
            "unlike": any(query.unlike for query in elaborate),
            "like": any(query.like[1:] for query in elaborate),
        }
        if field := next(compress(needs_distances, needs_distances.values()), None):
            asked = "like with several cases" if field == "like" else field
            raise FailedPrecondition(
                f"A pairwise model only puts cases in order, so {asked} means nothing under it. "
                "Leave that out, or use another model.",
                field,
            )

    def candidates(self, request: CheckedRequest) -> int:
        return _CANDIDATES

    def rerank(self, request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Hits:
        """Orders the hits by the classifier. It gives no distances, so ranks stand in for them."""
        head, rest = np.split(hits.positions, [_CANDIDATES])
        gaps = gaps_to(
            request.distance, request.parts(query.anchors[0]), request.cases.select(head)
        )
        order = cast(Pairwise, request.distance.model).order(gaps.local)
        places = np.arange(len(hits.positions)) / _CANDIDATES
        return Hits(hits.counts, places, np.append(head[order], rest))
