"""Adds the cases that tie with a query's last hit, so that the cases' order decides nothing."""

from collections.abc import Callable, Sequence

import numpy as np

from likewise_server.search import merge
from likewise_server.search.planning import SearchPlan
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery

MOST_TIED = 500  # If more cases tie, a sample of this many stands for them.

Collect = Callable[[SearchPlan, Sequence[CheckedQuery]], Hits]


def with_ties(
    plan: SearchPlan, queries: Sequence[CheckedQuery], hits: Hits, collect: Collect
) -> tuple[Hits, Hits, list[int]]:
    """Returns the hits, the vicinity, and for each query how many cases tie with its last hit.

    `hits` has at least one candidate more than is wanted, which shows whether a tie goes on.
    """
    k, widest = plan.request.k, max(plan.request.k, plan.request.options.vicinity or 0)
    firsts, vicinities, counts = [], [], []
    for query, own in zip(queries, merge.split(hits), strict=True):
        distances = own.distances
        goes_on = len(distances) > widest and distances[widest] == distances[widest - 1]
        if goes_on and not plan.rerankers:  # A reranker's distances are ranks, not a radius.
            request = plan.request._replace(radius=distances.item(widest))
            own = collect(plan._replace(request=request, candidates=request.cases.count), [query])
        first, count = _first(plan, own, k)
        firsts.append(first)
        vicinities.append(first if widest == k else _first(plan, own, widest)[0])
        counts.append(count)
    return merge.end_to_end(firsts), merge.end_to_end(vicinities), counts


def _first(plan: SearchPlan, hits: Hits, k: int) -> tuple[Hits, int]:
    """Returns one query's first k hits with their ties, and the size of the last tie."""
    _, distances, positions = hits
    if not len(distances):
        return hits, 0
    last = distances[min(k, len(distances)) - 1]
    start, end = int(distances.searchsorted(last)), int(distances.searchsorted(last, "right"))
    size = max(MOST_TIED, k - start)
    if end - start <= size:
        return merge.first(hits, end), end - start
    digests = plan.request.cases.select(positions[start:end]).id_digests()
    kept = np.append(np.arange(start), start + np.sort(np.argpartition(digests, size)[:size]))
    return Hits(np.array([len(kept)]), distances[kept], positions[kept]), end - start
