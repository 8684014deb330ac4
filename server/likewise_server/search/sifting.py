"""Applies `unlike` and `distinct`, which drop hits, and collects more until enough are left."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases.filters import compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.runtime import deadlines
from likewise_server.search import collection, merge
from likewise_server.search.executors import SegmentView
from likewise_server.search.gaps import distances_to
from likewise_server.search.index.cases import Selection
from likewise_server.search.planning import SearchPlan
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import FIRST_PAGE, Hits, Rank
from likewise_server.search.validation import Anchor, CheckedQuery, CheckedRequest

_GROWTH = 4
# No more hits are collected in one step, unless more are wanted. The deadline is checked only
# between steps.
_MOST_AT_ONCE = 20_000


def sifted(plan: SearchPlan, lone: CheckedQueries, radii: Floats, scanned: Ints) -> Hits:
    (query,) = lone
    request, wanted, kept = plan.request, plan.candidates, [merge.no_hits(1)]
    name = request.options.distinct
    seen = None if name is None else _SeenValues(request.distance.schema, name)
    # With `distinct`, a page starts from the top, to see the values of the earlier pages.
    step, size = _after(plan, FIRST_PAGE) if seen else plan, wanted
    while True:
        deadlines.check()
        size = min(_GROWTH * size, max(_MOST_AT_ONCE, wanted))
        hits = found = collection.nearest(step._replace(candidates=size), lone, radii, scanned)
        if query.unlike and not plan.executor.drops_unlike:
            hits = merge.only(hits, _are_nearer_to_like(request, query, hits))
        if seen:
            hits = merge.only(hits, seen.take(request.cases.select(hits.positions)))
        created = request.cases.select(hits.positions).created()
        kept.append(merge.only(hits, merge.come_after(request.after, hits.distances, created)))
        if len(found.positions) < size or sum(len(each.positions) for each in kept) >= wanted:
            counts, distances, positions = merge.end_to_end(kept)
            return merge.first(Hits(counts.sum(keepdims=True), distances, positions), wanted)
        step = _after(step, merge.rank_at(request.cases, found, -1))
        if seen:
            step = step._replace(segments=[*map(seen.without, plan.segments)])


def _after(plan: SearchPlan, rank: Rank) -> SearchPlan:
    return plan._replace(request=plan.request._replace(after=(*rank,)))


def _are_nearer_to_like(request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Bools:
    """Whether each hit is at least as near to the query as to every `unlike` case."""
    cases = request.cases.select(hits.positions)
    request = request._replace(distance=request.distance.of_likeness)

    def from_nearest(anchors: Sequence[Anchor]) -> Any:
        return np.min([distances_to(request, [anchor], cases) for anchor in anchors], axis=0)

    return from_nearest(query.anchors) <= from_nearest(query.unlike)  # type: ignore[no-any-return]


class _SeenValues:
    """The values that earlier hits had for one attribute. A missing value counts as a value."""

    def __init__(self, schema: Schema, name: str) -> None:
        self._schema, self._name, self._type = schema, name, schema.types[name]
        self._values: dict[Any, Any] = {}  # keyed by the form in which values are compared

    def take(self, cases: Selection) -> Bools:
        """Notes the cases' values, and returns whether each case is the first with its value."""
        is_first = np.zeros(cases.count, np.bool_)
        for place, value in enumerate(cases.values(self._name)):
            if (key := None if value is None else self._type.compared(value)) not in self._values:
                self._values[key], is_first[place] = value, True
        return is_first

    def without(self, view: SegmentView) -> SegmentView:
        """Narrows the view to the cases whose value has not been seen yet."""
        test: dict[str, Any] = {"$nin": [v for v in self._values.values() if v is not None]}
        if None in self._values:
            test["$exists"] = True
        allowed = compile_filter({self._name: test}, self._schema)(view.segment.table)
        return view._replace(allowed=allowed & view.allowed if len(view.allowed) else allowed)
