"""The planner: chooses how a search runs, before any of it does."""

from collections.abc import Sequence
from typing import NamedTuple

from likewise_server.search.executors import Executor, SegmentView, batch, keywords, scan, single
from likewise_server.search.rerankers import RERANKERS, Reranker
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_MOST_BATCHED_HITS = 2000  # the batch executor makes room for all of each query's candidates


class SearchPlan(NamedTuple):
    request: CheckedRequest
    executor: Executor
    segments: Sequence[SegmentView]
    rerankers: Sequence[Reranker]
    candidates: int  # the hits to collect for each query, of which k are kept

    def under_rules(self, query: CheckedQuery) -> "SearchPlan":
        """The plan for one query alone, with its own filters in place of the rules."""
        segments = [view.narrowed(query.filters) for view in self.segments]
        return self._replace(request=self.request._replace(rules=()), segments=segments)


def plan_for(request: CheckedRequest, executor: Executor | None = None) -> SearchPlan:
    rerankers = [reranker for reranker in RERANKERS if reranker.applies_to(request)]
    # One hit more shows whether the result is truncated, has a next page, or ends in a tie.
    candidates = request.k + (request.wants_all or request.options.after is not None)
    if request.options.vicinity is not None:
        candidates = max(request.k, request.options.vicinity) + 1
    for reranker in rerankers:
        candidates = max(candidates, reranker.candidates(request))
    segments = SegmentView.of_each(request.cases, request.where)
    executor = executor or _executor(request, candidates)
    return SearchPlan(request, executor, segments, rerankers, candidates)


def _executor(request: CheckedRequest, candidates: int) -> Executor:
    if not request.distance.model.indexed:
        return scan.EXECUTOR
    if candidates <= _MOST_BATCHED_HITS and request.is_plain:
        if request.distance.has_fixed_terms:
            return batch.EXECUTOR
        if request.options.distinct is None and keywords.serves(request):
            return keywords.EXECUTOR
    return single.EXECUTOR
