"""Joins, splits and cuts lists of hits. The hits of segments are merged here and nowhere else."""

from collections.abc import Iterator, Sequence
from typing import Any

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


def narrowed(radii: Floats, hits: Hits, k: int) -> Floats:
    """Shrinks the radius of each query that has k hits to the distance of its last hit."""
    full, radii = hits.counts == k, radii.copy()
    radii[full] = hits.distances[hits.counts.cumsum()[full] - 1]
    return radii


def come_after(rank: tuple[Any, Any], distances: Floats, created: Ints) -> Bools:
    return (distances > rank[0]) | ((distances == rank[0]) & (created > rank[1]))  # type: ignore[no-any-return]


def rank_at(cases: Cases, hits: Hits, place: int) -> Rank:
    return Rank(hits.distances.item(place), cases.created_at(hits.positions.item(place)))


def first(hits: Hits, k: int | Ints) -> Hits:
    """The first k hits of each query. `k` may differ from query to query."""
    counts = np.minimum(hits.counts, k)
    kept = firsts(hits.counts, counts)
    return Hits(counts, hits.distances[kept], hits.positions[kept])


def firsts(counts: Ints, wanted: Ints) -> Bools | slice:
    """Picks from the hits of queries with `counts` hits the first of each, as many as `wanted`."""
    return slice(wanted.item()) if len(counts) == 1 else ranks(counts) < wanted.repeat(counts)


def only(hits: Hits, kept: Bools) -> Hits:
    counts = np.bincount(owners(hits.counts)[kept], minlength=len(hits.counts))
    return Hits(counts, hits.distances[kept], hits.positions[kept])


def replaced(hits: Hits, places: Ints, others: Hits) -> Hits:
    """Gives the queries at `places`, which ascend, the `others` in place of their hits."""
    counts, is_new = hits.counts.copy(), np.zeros(len(hits.counts), np.bool_)
    counts[places], is_new[places] = others.counts, True
    kept, new = ~is_new.repeat(hits.counts), is_new.repeat(counts)
    found = Hits(counts, np.empty(len(new)), np.empty(len(new), np.int64))
    found.distances[new], found.distances[~new] = others.distances, hits.distances[kept]
    found.positions[new], found.positions[~new] = others.positions, hits.positions[kept]
    return found


def owners(counts: Ints) -> Ints:
    """Each hit's query."""
    return np.arange(len(counts)).repeat(counts)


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
