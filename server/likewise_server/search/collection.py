"""Collects each query's nearest cases from all the segments."""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.search import merge
from likewise_server.search.executors import SegmentSearch
from likewise_server.search.planning import SearchPlan
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import FIRST_PAGE, Hits


def nearest(plan: SearchPlan, queries: CheckedQueries, radii: Floats, scanned: Ints) -> Hits:
    """Finds `plan.candidates` hits for each query, without the cases that it has as examples."""
    left_out = queries.left_out()
    collect = _with_penalties if plan.request.penalties else _from_segments
    hits = collect(plan, queries, plan.candidates + len(left_out), radii, scanned)
    if not left_out:
        return hits
    is_hit = (np.repeat(left_out, hits.counts, axis=1) != hits.positions).all(axis=0)
    return merge.first(merge.only(hits, is_hit), plan.candidates)


def _with_penalties(
    plan: SearchPlan, queries: CheckedQueries, k: int, radii: Floats, scanned: Ints, spare: int = 8
) -> Hits:
    """Collects `spare` hits more, and then more again until no other case can be among the first k.

    A penalty only adds to a distance, so no case beyond those that were collected can come nearer.
    """
    request, size = plan.request, k + spare
    assert request.penalties
    # A case from before the page may have been moved into it.
    start = (
        max(request.after[0] - 2 * float(request.penalties.amounts.max()), FIRST_PAGE.distance),
        0,
    )
    plain = _from_segments(
        plan._replace(request=request._replace(after=start)), queries, size, radii, scanned
    )
    owners, created = merge.owners(plain.counts), request.cases.select(plain.positions).created()
    amounts = request.penalties.at(plain.positions)
    distances = np.where(amounts > 0, (plain.distances + amounts).round(12), plain.distances)
    is_hit = (distances <= radii[owners]) & merge.come_after(request.after, distances, created)
    lasts, is_full = (plain.counts.cumsum() - 1)[owners], plain.counts == size
    is_hit &= ~(
        is_full[owners]
        & merge.come_after((plain.distances[lasts], created[lasts]), distances, created)
    )
    order = np.lexsort((created, distances, owners))
    hits = merge.only(Hits(plain.counts, distances[order], plain.positions[order]), is_hit[order])
    if len(places := np.flatnonzero(is_full & (hits.counts < k))):
        more = _with_penalties(plan, queries.only(places), k, radii[places], scanned, 4 * size)
        hits = merge.replaced(hits, places, more)
    return merge.first(hits, k)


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
