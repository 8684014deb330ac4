"""Computes one query's distance to every case, for models under which no lower bound holds."""

from collections.abc import Sequence

import numpy as np

from likewise_server import deadlines
from likewise_server.arrays import Floats, Ints
from likewise_server.search.executors import Executor, SegmentView
from likewise_server.search.gaps import gaps_to
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_CHUNK = 4096  # cases, which bounds the memory and the time between looks at the deadline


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
    rows = rows[rows != query.left_out - start]
    scanned += len(rows)
    parts, distances = request.parts(query), np.empty(len(rows))
    for first in range(0, len(rows), _CHUNK):
        deadlines.check()
        chunk = slice(first, first + _CHUNK)
        gaps = gaps_to(distance, parts, request.cases.select(rows[chunk] + start))
        distances[chunk] = distance.totals(parts, gaps)
    if request.options.rounded:
        distances = distances.round(12)
    if k < len(rows):
        radius = min(radius, np.partition(distances, k - 1)[k - 1])
    near = np.flatnonzero(distances <= radius)
    near = near[np.lexsort((segment.created[rows[near]], distances[near]))[:k]]
    return Hits(np.array([len(near)]), distances[near], rows[near])


EXECUTOR = Executor(_collect)
