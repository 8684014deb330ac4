"""Adds the cases that tie with a query's last hit, so that the cases' order decides nothing."""

from collections.abc import Callable

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.search import merge
from likewise_server.search.index.cases import Cases
from likewise_server.search.planning import SearchPlan
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Hits

MOST_TIED = 500  # If more cases tie, a sample of this many stands for them.

Collect = Callable[[SearchPlan, CheckedQueries, Floats], Hits]


def with_ties(
    plan: SearchPlan, queries: CheckedQueries, hits: Hits, collect: Collect
) -> tuple[Hits, Hits, list[int]]:
    """Returns the hits, the vicinity, and for each query how many cases tie with its last hit.

    `hits` has at least one candidate more than is wanted, which shows whether a tie goes on.
    """
    cases, k = plan.request.cases, plan.request.k
    widest, most = max(k, plan.request.options.vicinity or 0), cases.count + 1
    counts, tied, radii = counts_with_ties(hits.counts, hits.distances, widest)
    # A reranker's distances are ranks, not a radius.
    if len(places := (counts > widest).nonzero()[0]) and not plan.rerankers:
        most = widest + MOST_TIED
        more = collect(plan._replace(candidates=most), queries.only(places), radii[places])
        hits = merge.replaced(hits, places, more)
        counts, tied, _ = counts_with_ties(hits.counts, hits.distances, widest)
    firsts = vicinity = merge.first(hits, counts)
    if k < widest:
        counts, tied, _ = counts_with_ties(hits.counts, hits.distances, k)
        firsts = merge.first(hits, counts)
    if len(vicinity.positions) <= MOST_TIED or vicinity.counts.max() <= MOST_TIED:
        return firsts, vicinity, tied.tolist()
    each = [*zip(merge.split(firsts), merge.split(vicinity), strict=True)]
    for place in np.flatnonzero(vicinity.counts > MOST_TIED).tolist():
        if len((own := each[place][1]).positions) == most:
            own = collect(
                plan._replace(candidates=cases.count), queries.only([place]), radii[[place]]
            )
        first, tied[place] = _sampled(cases, own, k)
        each[place] = first, first if widest == k else _sampled(cases, own, widest)[0]
    firsts, vicinity = map(merge.end_to_end, zip(*each, strict=True))
    return firsts, vicinity, tied.tolist()


@compiled
def counts_with_ties(counts: Ints, distances: Floats, k: int) -> tuple[Ints, Ints, Floats]:
    """For each query, how many hits are no farther than its k-th, how many of them are just as far,
    and that distance.
    """
    kept, tied, last = np.zeros_like(counts), np.zeros_like(counts), np.zeros(len(counts))
    start = 0
    for query, count in enumerate(counts):
        if count:
            last[query] = distances[start + min(k, count) - 1]
        for distance in distances[start : start + count]:
            kept[query] += distance <= last[query]
            tied[query] += distance == last[query]
        start += count
    return kept, tied, last


def _sampled(cases: Cases, hits: Hits, k: int) -> tuple[Hits, int]:
    """One query's first k hits with a sample of their ties, and the size of the last tie."""
    counts, distances, positions = hits
    end, tied, _ = (int(each[0]) for each in counts_with_ties(counts, distances, k))
    start = end - tied
    if tied <= (size := max(MOST_TIED, k - start)):
        return merge.first(hits, end), tied
    digests = cases.select(positions[start:end]).id_digests()
    kept = np.append(np.arange(start), start + np.sort(np.argpartition(digests, size)[:size]))
    return Hits(np.array([len(kept)]), distances[kept], positions[kept]), tied
