"""The one way through a search: plan, check, collect, merge, sift, rerank, explain."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache, partial
from itertools import accumulate

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, StillCompiling
from likewise_server.runtime import deadlines
from likewise_server.runtime.daemons import Daemons
from likewise_server.runtime.pacing import paced
from likewise_server.runtime.processes import niceness
from likewise_server.runtime.turns import Turns
from likewise_server.search import collection, merge
from likewise_server.search.executors import scan
from likewise_server.search.explanation import explained
from likewise_server.search.planning import SearchPlan, plan_for
from likewise_server.search.queries import CheckedQueries, checked_queries, elaborate_among
from likewise_server.search.request import Hits, Options, Queries, Results, Snapshot
from likewise_server.search.sifting import sifted
from likewise_server.search.ties import with_ties

_THREAD_COUNT = os.cpu_count() or 1
# A deadline is checked only between chunks. So a chunk has about this many queries times cases at
# most, and room for this many hits. But a thread is not worth its cost for very few queries.
_MOST_SEARCHED, _MOST_HITS, _FEWEST_AT_ONCE = 20_000_000, 100_000, 50
# While the kernel is being compiled, a chunk is scanned if its queries times the cases are at most
# this many. A larger scan would take longer than to wait for the kernel.
_MOST_SCANNED = 5_000_000

Chunk = tuple[CheckedQueries, Results]
# Is called with each chunk's results and queries, before any of the hits' values are read. It may
# drop hits, or raise an error to stop the search.
Admit = Callable[[Results, CheckedQueries], None]


@cache
def _threads_of(process_id: int, niceness: int) -> tuple[Daemons, Turns]:
    """The threads for batches, and the turns that case bases take at their short queue.

    They are cached by process id, because a forked process does not inherit threads. Work that
    has given way gets threads of its own, so that it keeps its low priority.
    """
    turns = Turns(2 * _THREAD_COUNT, most_each=_THREAD_COUNT + 1)
    return Daemons(_THREAD_COUNT, "batch"), turns


def search(snapshot: Snapshot, queries: Queries, options: Options) -> Results:
    """Plans and runs a search that the server makes for itself."""
    return run(plan_for(snapshot, options), queries)


def run(plan: SearchPlan, queries: Queries, admit: Admit | None = None) -> Results:
    """Finds each query's nearest cases. A tie goes to the case that was created first."""
    parts = [results for _, results in in_chunks(plan, queries, admit)]
    if len(parts) == 1:
        return parts[0]
    return Results(
        merge.end_to_end([part.hits for part in parts]),
        [flag for part in parts for flag in part.truncated],
        sum(part.scanned for part in parts),
        any(part.approximate for part in parts),
        [explanation for part in parts for explanation in part.explanations],
        next_pages=[page for part in parts for page in part.next_pages],
        novelties=[novelty for part in parts for novelty in part.novelties],
    )


def in_chunks(plan: SearchPlan, queries: Queries, admit: Admit | None = None) -> Iterator[Chunk]:
    """Yields the results for a few queries at a time, while threads search for the next.

    So the checked queries of a large batch are never all in memory at once.
    """
    request, total = plan.request, 0
    elaborate = elaborate_among(queries, request.limits)
    plan = plan.suited_to(queries, elaborate)
    if len(queries) == 1:
        chunks: Iterable[Chunk] = [_answer(plan, queries, not elaborate, None)]
    else:
        chunks = _answer_each_chunk(plan, queries, not elaborate)
    for checked, results in chunks:
        total += len(results.hits.positions)
        request.check_hit_count(total)
        if admit:
            admit(results, checked)
        if request.options.explain:
            results.explanations = explained(request, checked, results.hits)
        yield checked, results


def _answer_each_chunk(plan: SearchPlan, queries: Queries, is_plain: bool) -> Iterator[Chunk]:
    name, count = plan.request.name, plan.request.cases.count or 1
    size = max(min(-(-len(queries) // _THREAD_COUNT), _MOST_SEARCHED // count), _FEWEST_AT_ONCE)
    size = min(size, plan.executor.queries_at_once, _MOST_HITS // min(plan.candidates, count) + 1)
    (threads, turns), queued = _threads_of(os.getpid(), niceness()), deque[Future[Chunk]]()
    for start in range(0, len(queries), size):
        deadlines.check()
        chunk = plan, queries[start : start + size], is_plain, start
        # A search for one query at a time holds the GIL, so threads would be of no use.
        if plan.executor.queries_at_once == 1 or size >= len(queries):
            yield _answer(*chunk)
            continue
        turns.take(name)
        queued.append(threads.submit(copy_context().run, _answer, *chunk))
        queued[-1].add_done_callback(lambda _: turns.give_back(name))
        if len(queued) > _THREAD_COUNT:
            yield deadlines.result_of(queued.popleft())
    yield from map(deadlines.result_of, queued)


def _answer(plan: SearchPlan, given: Queries, is_plain: bool, start: int | None) -> Chunk:
    """Takes a chunk of queries through the steps that find and order their hits."""
    request, scanned = plan.request, np.zeros(1, np.int64)
    options, k = request.options, request.k
    queries = checked_queries(request, given, is_plain, start)
    hits = _collect(plan, queries, np.array([request.radius] * len(queries)), scanned)
    for reranker in plan.rerankers:
        pairs = zip(queries, merge.split(hits), strict=True)
        hits = merge.end_to_end([reranker.rerank(request, *pair) for pair in pairs])
    has_more = [count > k for count in hits.counts.tolist()]
    results = Results(hits, has_more if request.wants_all else [False] * len(has_more))
    if options.vicinity is not None:
        collect = partial(_collect, scanned=scanned)
        results.hits, results.vicinity, results.tied = with_ties(plan, queries, hits, collect)
    elif any(has_more):
        results.hits = merge.first(hits, k)
    results.scanned = scanned.item()
    if options.after:
        ends = accumulate(results.hits.counts.tolist())
        results.next_pages = [
            (merge.rank_at(request.cases, results.hits, end - 1), query.examples)
            if more and not plan.rerankers
            else None
            for query, more, end in zip(queries, has_more, ends, strict=True)
        ]
    if not options.exact:
        results.approximate = any(map(request.may_be_approximate, queries))
    return queries, results


def _collect(plan: SearchPlan, queries: CheckedQueries, radii: Floats, scanned: Ints) -> Hits:
    """While the kernel is being compiled after an install, a scan gives the same hits."""
    needs_no_sifting = plan.request.options.distinct is None and (
        queries.is_plain or plan.executor.drops_unlike or not any(q.unlike for q in queries)
    )
    while True:
        try:
            if needs_no_sifting and len(radii) <= plan.executor.queries_at_once:
                return collection.nearest(plan, queries, radii, scanned)
            step = collection.nearest if needs_no_sifting else sifted
            places = paced(range(len(radii)))
            return merge.end_to_end(
                [step(plan, queries.only([p]), radii[[p]], scanned) for p in places]
            )
        except StillCompiling:
            if len(queries) * plan.request.cases.count <= _MOST_SCANNED:
                return _collect(plan._replace(executor=scan.EXECUTOR), queries, radii, scanned)
        deadlines.check()
        time.sleep(deadlines.POLL_SECONDS)
