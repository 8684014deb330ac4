"""The one way through a search: validate, plan, collect, merge, sift, rerank, explain."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache, partial
from itertools import accumulate

import numpy as np

from likewise_server.kernels.arrays import Ints
from likewise_server.runtime import deadlines
from likewise_server.runtime.daemons import Daemons
from likewise_server.runtime.limits import Limits
from likewise_server.runtime.pacing import paced
from likewise_server.runtime.processes import niceness
from likewise_server.runtime.turns import Turns
from likewise_server.search import collection, merge, validation
from likewise_server.search.executors import Executor
from likewise_server.search.explanation import explained
from likewise_server.search.planning import SearchPlan, plan_for
from likewise_server.search.request import Hits, Options, Query, Results, Snapshot
from likewise_server.search.sifting import sifted
from likewise_server.search.ties import with_ties
from likewise_server.search.validation import Admit, CheckedQuery

_THREAD_COUNT = os.cpu_count() or 1


@cache
def _threads_of(process_id: int, niceness: int) -> tuple[Daemons, Turns]:
    """The threads for batches, and the turns that case bases take at their short queue.

    They are cached by process id, because a forked process does not inherit threads. Work that
    has given way gets threads of its own, so that it keeps its low priority.
    """
    turns = Turns(2 * _THREAD_COUNT, most_each=_THREAD_COUNT + 1)
    return Daemons(_THREAD_COUNT, "batch"), turns


def search(
    snapshot: Snapshot,
    queries: Sequence[Query],
    options: Options,
    limits: Limits | None = None,
    admit: Admit | None = None,
    executor: Executor | None = None,
    keep_queries: bool = False,
) -> Results:
    """Finds each query's nearest cases. A tie goes to the case that was created first.

    A search for a user has `limits`, and may be stopped by `admit`. `executor` overrides the
    planner's choice. `keep_queries` fills `Results.queries`, which costs memory in a large batch.
    """
    plan = plan_for(validation.checked_request(snapshot, queries, options, limits), executor)
    answer = partial(_answer, plan, admit, keep_queries)
    if 0 < len(queries) <= plan.executor.queries_at_once:
        return answer(0)
    parts, total = [], 0
    for part in _answer_in_chunks(plan, answer):
        deadlines.check()
        parts.append(part)
        total += len(part.hits.positions)
        plan.request.check_hit_count(total)
    return Results(
        merge.end_to_end([part.hits for part in parts]),
        [flag for part in parts for flag in part.truncated],
        sum(part.scanned for part in parts),
        any(part.approximate for part in parts),
        [explanation for part in parts for explanation in part.explanations],
        plan.request.distance,
        [query for part in parts for query in part.queries],
        merge.end_to_end([part.vicinity for part in parts if part.vicinity]),
        [count for part in parts for count in part.tied],
        [page for part in parts for page in part.next_pages],
    )


def _answer_in_chunks(plan: SearchPlan, answer: Callable[[int], Results]) -> Iterator[Results]:
    size, name, queued = plan.executor.queries_at_once, plan.request.name, deque[Future[Results]]()
    threads, turns = _threads_of(os.getpid(), niceness())
    for start in range(0, len(plan.request.queries), size):
        if size == 1 or plan.request.options.explain:  # Such work holds the GIL: no use in threads.
            yield answer(start)
            continue
        turns.take(name)
        queued.append(threads.submit(copy_context().run, answer, start))
        queued[-1].add_done_callback(lambda _: turns.give_back(name))
        if len(queued) > _THREAD_COUNT:
            yield deadlines.result_of(queued.popleft())
    yield from map(deadlines.result_of, queued)


def _answer(plan: SearchPlan, admit: Admit | None, keep_queries: bool, start: int) -> Results:
    """Takes the chunk of queries that begins at `start` through all the steps.

    So the checked queries of a large batch are never all in memory at once.
    """
    request, scanned = plan.request, np.zeros(1, np.int64)
    given = request.queries[start : start + plan.executor.queries_at_once]
    queries = validation.checked_queries(request, given, start)
    hits = _collect(plan, queries, scanned)
    for reranker in plan.rerankers:
        pairs = zip(queries, merge.split(hits), strict=True)
        hits = merge.end_to_end([reranker.rerank(request, *pair) for pair in pairs])
    has_more = [count > request.k for count in hits.counts.tolist()]
    vicinity, tied = None, list[int]()
    if request.options.vicinity is not None:
        hits, vicinity, tied = with_ties(plan, queries, hits, partial(_collect, scanned=scanned))
    elif any(has_more):
        hits = merge.first(hits, request.k)
    truncated = has_more if request.wants_all else [False] * len(queries)
    request.check_hit_count(len(hits.positions))
    if admit:
        admit(hits, ([a.given for a in query.anchors] for query in queries))
    results = Results(hits, truncated, scanned.item(), distance=request.distance)
    results.vicinity, results.tied = vicinity, tied
    if keep_queries:
        results.queries = [[anchor.values for anchor in query.anchors] for query in queries]
    if request.options.after:
        ends = accumulate(hits.counts.tolist())
        results.next_pages = [
            (merge.rank_at(request.cases, hits, end - 1), query.examples)
            if more and not plan.rerankers
            else None
            for query, more, end in zip(queries, has_more, ends, strict=True)
        ]
    if not request.options.exact:
        results.approximate = any(map(request.may_be_approximate, queries))
    if request.options.explain:
        for query, own in paced(zip(queries, merge.split(hits), strict=True)):
            results.explanations.append(explained(request, query, own))
    return results


def _collect(plan: SearchPlan, queries: Sequence[CheckedQuery], scanned: Ints) -> Hits:
    if plan.request.rules:
        return merge.end_to_end([_collect(plan.under_rules(q), [q], scanned) for q in queries])
    if plan.request.options.distinct is None and (
        plan.request.is_plain or not any(query.unlike for query in queries)
    ):
        return collection.nearest(plan, queries, scanned)
    return merge.end_to_end([sifted(plan, query, scanned) for query in queries])
