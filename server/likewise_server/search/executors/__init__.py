"""The ways to collect the nearest cases of one segment. The planner chooses among them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likewise_server.cases.filters import Filter
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import NO_RULES, Rules
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Hits
from likewise_server.search.rules import terms_of
from likewise_server.search.validation import CheckedRequest

EVERY_ROW = np.zeros(0, np.bool_)


class SegmentView(NamedTuple):
    """A segment, as one search sees it."""

    segment: Segment
    start: int  # the position of its first row
    revision: int
    allowed: Bools  # the rows that pass the filter; empty if all do

    @classmethod
    def of_each(cls, cases: Cases, where: Filter | None) -> list["SegmentView"]:
        masks = (where(each.table) if where else EVERY_ROW for each in cases.segments)
        return [
            cls(segment, start, cases.revision, EVERY_ROW if mask.all() else mask)
            for segment, start, mask in zip(cases.segments, cases.starts, masks, strict=False)
        ]


class SegmentSearch(NamedTuple):
    """One job for an executor: to find each query's k nearest cases in one segment.

    A hit must come after `request.after`, and lie within its query's entry of `radii`.
    """

    request: CheckedRequest
    view: SegmentView
    queries: CheckedQueries
    k: int
    radii: Floats
    scanned: Ints  # The executor adds the number of rows that it reads to the one entry.

    def of_query(self, place: int) -> "SegmentSearch":
        """The same job for one of the queries alone."""
        return self._replace(queries=self.queries.only([place]), radii=self.radii[[place]])

    def rules(self) -> Rules:
        """The terms for `earlier` and `within`, one query's after another's."""
        if not self.request.rules:
            return NO_RULES
        asked = [each for query in self.queries for each in query.ruled]
        return terms_of(self.request.rules, asked, self.view.segment.table)


class Executor(NamedTuple):
    """A way to search a segment. The positions of its hits are rows of that segment."""

    collect: Callable[[SegmentSearch], Hits]
    queries_at_once: int = 1  # If this is more than 1, a large batch is spread over threads.
    drops_unlike: bool = False  # Otherwise the hits are sifted afterwards.
