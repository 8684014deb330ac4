"""Joins, splits and cuts lists of hits. The hits of segments are merged here and nowhere else."""

from collections.abc import Iterator, Sequence

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.search.index.cases import Cases
from likewise_server.search.request import Hits, Rank


def no_hits(query_count: int) -> Hits:
    return Hits(np.zeros(query_count, np.int64), np.zeros(0), np.zeros(0, np.int64))


def nearest_of(cases: Cases, some: Hits, others: Hits, k: int) -> Hits:
    """Each query's k nearest among two lists of its hits."""
    if not len(others.positions):
        return some
    counts, distances, positions = end_to_end([some, others])
    queries = np.repeat(np.arange(len(counts)) % len(some.counts), counts)
    order = np.lexsort((cases.select(positions).created(), distances, queries))
    return first(Hits(some.counts + others.counts, distances[order], positions[order]), k)


def narrow(radii: Floats, hits: Hits, k: int) -> None:
    """Shrinks the radius of each query that has k hits to the distance of its last hit."""
    full = hits.counts == k
    radii[full] = hits.distances[hits.counts.cumsum()[full] - 1]


def come_after(rank: tuple[float, int], distances: Floats, created: Ints) -> Bools:
    return (distances > rank[0]) | ((distances == rank[0]) & (created > rank[1]))  # type: ignore[no-any-return]


def rank_at(cases: Cases, hits: Hits, place: int) -> Rank:
    return Rank(hits.distances.item(place), cases.created_at(hits.positions.item(place)))


def first(hits: Hits, k: int) -> Hits:
    """The first k hits of each query."""
    if len(hits.counts) == 1:
        return Hits(np.minimum(hits.counts, k), hits.distances[:k], hits.positions[:k])
    kept: Bools = ranks(hits.counts) < k
    return Hits(np.minimum(hits.counts, k), hits.distances[kept], hits.positions[kept])


def only(hits: Hits, kept: Bools) -> Hits:
    queries = np.arange(len(hits.counts)).repeat(hits.counts)
    counts = np.bincount(queries[kept], minlength=len(hits.counts))
    return Hits(counts, hits.distances[kept], hits.positions[kept])


def ranks(counts: Ints) -> Ints:
    """Each hit's place among those of its query.

    >>> ranks(np.array([2, 0, 1]))
    array([0, 1, 0])
    """
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)  # type: ignore[no-any-return]


def end_to_end(parts: Sequence[Hits]) -> Hits:
    """Joins the hits of several groups of queries, one group after the other."""
    if len(parts) == 1:
        return parts[0]
    return Hits(*map(np.concatenate, zip(no_hits(0), *parts, strict=True)))


def split(hits: Hits) -> Iterator[Hits]:
    """Yields the hits of each query separately."""
    end = 0
    for query, count in enumerate(hits.counts.tolist()):
        own = slice(end, end := end + count)
        yield Hits(hits.counts[query : query + 1], hits.distances[own], hits.positions[own])
