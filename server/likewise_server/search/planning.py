"""The planner: chooses how a search runs. One plan serves any number of calls."""

from collections.abc import Sequence
from typing import NamedTuple

from likewise_server.runtime.limits import Limits
from likewise_server.search.executors import Executor, SegmentView, batch, keywords, scan, single
from likewise_server.search.request import Options, Queries, Query, Snapshot
from likewise_server.search.rerankers import RERANKERS, Reranker
from likewise_server.search.validation import CheckedRequest, checked_request


class SearchPlan(NamedTuple):
    request: CheckedRequest
    executor: Executor  # for plain queries, until the plan is `suited_to` others
    segments: Sequence[SegmentView]
    rerankers: Sequence[Reranker]
    candidates: int  # the hits to collect for each query, of which k are kept

    def suited_to(self, queries: Queries, elaborate: Sequence[Query]) -> "SearchPlan":
        """`elaborate` are those of the queries that are not plain."""
        for reranker in self.rerankers:
            reranker.check(self.request, elaborate)
        if self.executor is batch.EXECUTOR:
            if elaborate and not batch.serves(self.request.distance, elaborate):
                return self._replace(executor=single.EXECUTOR)
        elif (
            self.executor is single.EXECUTOR
            and not elaborate
            and keywords.serves(self.request, queries)
        ):
            return self._replace(executor=keywords.EXECUTOR)
        return self


def plan_for(snapshot: Snapshot, options: Options, limits: Limits | None = None) -> SearchPlan:
    """A search for a user has `limits`."""
    request = checked_request(snapshot, options, limits)
    rerankers = [reranker for reranker in RERANKERS if reranker.applies_to(request)]
    # One hit more shows whether the result is truncated, has a next page, or ends in a tie.
    candidates = request.k + (request.wants_all or options.after is not None)
    if options.vicinity is not None:
        candidates = max(request.k, options.vicinity) + 1
    for reranker in rerankers:
        candidates = max(candidates, reranker.candidates(request))
    executor = batch.EXECUTOR if request.distance.has_fixed_terms else single.EXECUTOR
    if not request.distance.model.indexed:
        executor = scan.EXECUTOR
    segments = SegmentView.of_each(request.cases, request.where)
    return SearchPlan(request, executor, segments, rerankers, candidates)
