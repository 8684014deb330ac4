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

    def narrowed(self, filters: Sequence[Filter]) -> "SegmentView":
        allowed = np.logical_and.reduce([each(self.segment.table) for each in filters])
        return self._replace(allowed=allowed & self.allowed if len(self.allowed) else allowed)


class SegmentSearch(NamedTuple):
    """One job for an executor: to find each query's k nearest cases in one segment.

    A hit must come after `request.after`, and lie within its query's entry of `radii`.
    """

    request: CheckedRequest
    view: SegmentView
    queries: Sequence[CheckedQuery]
    k: int
    radii: Floats
    scanned: Ints  # The executor adds the number of rows that it reads to the one entry.

    def of_query(self, place: int) -> "SegmentSearch":
        """The same job for one of the queries alone."""
        own = slice(place, place + 1)
        return self._replace(queries=self.queries[own], radii=self.radii[own])


class Executor(NamedTuple):
    """A way to search a segment. The positions of its hits are rows of that segment."""

    collect: Callable[[SegmentSearch], Hits]
    queries_at_once: int = 1  # If this is more than 1, a large batch is spread over threads.
