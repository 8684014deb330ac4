"""Computes one query's distance to every case, for models under which no lower bound holds."""

from collections.abc import Sequence

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.runtime import deadlines
from likewise_server.search import merge
from likewise_server.search.executors import Executor, SegmentView
from likewise_server.search.gaps import distances_to
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest

# Together they bound the memory, and the time between looks at the deadline.
_MOST_CASES, _MOST_CELLS = 4096, 500_000


def _collect(
    request: CheckedRequest,
    view: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    radii: Floats,
    scanned: Ints,
) -> Hits:
    (query,), radius, distance = queries, radii[0], request.distance
    segment, start, revision, allowed = view
    rows = np.flatnonzero(segment.live(revision) & (allowed if len(allowed) else True))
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
