"""Computes one query's distance to every case, for models under which no lower bound holds."""

import numpy as np

from likewise_server.runtime import deadlines
from likewise_server.search import merge
from likewise_server.search.executors import Executor, SegmentSearch
from likewise_server.search.gaps import distances_to
from likewise_server.search.index.terms import each_keeps_to
from likewise_server.search.request import Hits

# A chunk has at most so many cases and local distances. That limits its memory, and the time
# between two checks of the deadline.
_MOST_CASES, _MOST_CELLS = 4096, 500_000


def _collect(search: SegmentSearch) -> Hits:
    request, (segment, start, revision, allowed), (query,), k, radii, scanned = search
    radius, distance = radii[0], request.distance
    rows = np.flatnonzero(segment.live(revision) & (allowed if len(allowed) else True))
    if request.rules:
        rows = rows[each_keeps_to(segment.rows, rows, search.rules())]
    scanned += len(rows)
    distances = np.empty(len(rows))
    size = min(_MOST_CASES, _MOST_CELLS // len(distance.measures) + 1)
    for first in range(0, len(rows), size):
        deadlines.check()
        chunk = slice(first, first + size)
        cases = request.cases.select(rows[chunk] + start)
        distances[chunk] = distances_to(request, query.anchors, cases)
    later = merge.come_after(request.after, distances, segment.created[rows])
    distances, rows = distances[later], rows[later]
    if k < len(rows):
        radius = min(radius, np.partition(distances, k - 1)[k - 1])
    near = np.flatnonzero(distances <= radius)
    near = near[np.lexsort((segment.created[rows[near]], distances[near]))[:k]]
    return Hits(np.array([len(near)]), distances[near], rows[near])


EXECUTOR = Executor(_collect)
