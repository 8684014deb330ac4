"""Collects each query's nearest cases from all the segments."""

import time
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, StillCompiling
from likewise_server.runtime import deadlines
from likewise_server.search import merge
from likewise_server.search.executors import SegmentView, scan
from likewise_server.search.planning import SearchPlan
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery

_MOST_SCANNED = 5_000_000  # cases, over a batch's queries: more would take longer than compiling


def nearest(plan: SearchPlan, queries: Sequence[CheckedQuery], scanned: Ints) -> Hits:
    """As many as the plan has candidates. No example is among them."""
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
        hits = _from_segment(plan, segment, queries, k, radii, scanned)
        if segment.start:
            hits = hits._replace(positions=hits.positions + segment.start)
        best = hits if best is None else merge.nearest_of(plan.request.cases, best, hits, k)
    return merge.no_hits(len(queries)) if best is None else best


def _from_segment(
    plan: SearchPlan,
    segment: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    radii: Floats,
    scanned: Ints,
) -> Hits:
    """While the kernel is compiled, after an install, a scan gives the same hits more slowly."""
    request = plan.request
    while True:
        try:
            return plan.executor.collect(request, segment, queries, k, radii, scanned)
        except StillCompiling:
            if len(request.queries) * request.cases.count <= _MOST_SCANNED:
                break
        deadlines.check()
        time.sleep(deadlines.POLL_SECONDS)
    return merge.end_to_end(
        [
            scan.EXECUTOR.collect(request, segment, [query], k, radii[place:], scanned)
            for place, query in enumerate(queries)
        ]
    )
