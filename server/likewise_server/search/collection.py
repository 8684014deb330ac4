"""Collects each query's nearest cases from all the segments."""

import time
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from likewise_server.kernels.arrays import Ints, StillCompiling
from likewise_server.runtime import deadlines
from likewise_server.search import merge
from likewise_server.search.executors import Executor, SegmentSearch, scan
from likewise_server.search.planning import SearchPlan
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery

# While the kernel is being compiled, a search scans if its queries times its cases are at most this
# many. A larger scan would take longer than to wait for the kernel.
_MOST_SCANNED = 5_000_000


def nearest(plan: SearchPlan, queries: Sequence[CheckedQuery], scanned: Ints) -> Hits:
    """Finds `plan.candidates` hits for each query, without the cases that it has as examples."""
    left_out = [*zip_longest(*[query.left_out for query in queries], fillvalue=-1)]
    hits = _from_segments(plan, queries, plan.candidates + len(left_out), scanned)
    if not left_out:
        return hits
    is_hit = (np.repeat(left_out, hits.counts, axis=1) != hits.positions).all(axis=0)
    return merge.first(merge.only(hits, is_hit), plan.candidates)


def _from_segments(
    plan: SearchPlan, queries: Sequence[CheckedQuery], k: int, scanned: Ints
) -> Hits:
    """Each segment's hits narrow the radius within which the next is searched."""
    radii, best = np.array([plan.request.radius] * len(queries)), None
    for segment in plan.segments:
        if best is not None:
            merge.narrow(radii, best, k)
        hits = _from_segment(
            plan.executor, SegmentSearch(plan.request, segment, queries, k, radii, scanned)
        )
        if segment.start:
            hits = hits._replace(positions=hits.positions + segment.start)
        best = hits if best is None else merge.nearest_of(plan.request.cases, best, hits, k)
    return merge.no_hits(len(queries)) if best is None else best


def _from_segment(executor: Executor, search: SegmentSearch) -> Hits:
    """Runs the executor, or a scan while the kernel is still being compiled after an install.

    A scan gives the same hits more slowly.
    """
    request = search.request
    while True:
        try:
            return executor.collect(search)
        except StillCompiling:
            if len(request.queries) * request.cases.count <= _MOST_SCANNED:
                break
        deadlines.check()
        time.sleep(deadlines.POLL_SECONDS)
    each = map(search.of_query, range(len(search.queries)))
    return merge.end_to_end([*map(scan.EXECUTOR.collect, each)])
