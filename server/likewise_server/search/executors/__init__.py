"""The ways to collect the nearest cases of one segment. The planner chooses among them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.cases.filters import Filter
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.segment import Segment
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest

EVERY_ROW = np.zeros(0, np.bool_)


class SegmentView(NamedTuple):
    """A segment, as one search sees it."""

    segment: Segment
    start: int  # the position of its first row
    revision: int
    allowed: Bools  # the rows that pass the filter; empty if there is no filter

    @classmethod
    def of_each(cls, cases: Cases, where: Filter | None) -> list["SegmentView"]:
        return [
            cls(segment, start, cases.revision, where(segment.table) if where else EVERY_ROW)
            for segment, start in zip(cases.segments, cases.starts, strict=False)
        ]


class Executor(NamedTuple):
    """`collect(request, view, queries, k, radii, scanned)` gives each query's k nearest cases
    after `request.after` and within its radius, as rows of the segment. It adds the rows that it
    reads to `scanned[0]`."""

    collect: Callable[
        [CheckedRequest, SegmentView, Sequence[CheckedQuery], int, Floats, Ints], Hits
    ]
    queries_at_once: int = 1  # with more, a batch is spread over threads
