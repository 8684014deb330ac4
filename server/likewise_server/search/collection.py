"""Collects each query's nearest cases from all the segments."""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.search import merge
from likewise_server.search.executors import SegmentSearch
from likewise_server.search.planning import SearchPlan
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Hits


def nearest(plan: SearchPlan, queries: CheckedQueries, radii: Floats, scanned: Ints) -> Hits:
    """Finds `plan.candidates` hits for each query, without the cases that it has as examples."""
    left_out = queries.left_out()
    hits = _from_segments(plan, queries, plan.candidates + len(left_out), radii, scanned)
    if not left_out:
        return hits
    is_hit = (np.repeat(left_out, hits.counts, axis=1) != hits.positions).all(axis=0)
    return merge.first(merge.only(hits, is_hit), plan.candidates)


def _from_segments(
    plan: SearchPlan, queries: CheckedQueries, k: int, radii: Floats, scanned: Ints
) -> Hits:
    """Each segment's hits narrow the radius within which the next is searched."""
    best = None
    for segment in plan.segments:
        if best is not None:
            radii = merge.narrowed(radii, best, k)
        search = SegmentSearch(plan.request, segment, queries, k, radii, scanned)
        hits = plan.executor.collect(search)
        if segment.start:
            hits = hits._replace(positions=hits.positions + segment.start)
        best = hits if best is None else merge.nearest_of(plan.request.cases, best, hits, k)
    return merge.no_hits(len(queries)) if best is None else best
