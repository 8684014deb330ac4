"""`unlike` and `distinct` drop hits. So ever more are collected, until enough are left."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases.filters import compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.runtime import deadlines
from likewise_server.search import collection, merge
from likewise_server.search.executors import SegmentView
from likewise_server.search.gaps import distances_to
from likewise_server.search.index.cases import Selection
from likewise_server.search.planning import SearchPlan
from likewise_server.search.request import Hits, Rank
from likewise_server.search.validation import Anchor, CheckedQuery, CheckedRequest

_GROWTH = 4
_MOST_AT_ONCE = 20_000  # more, unless so many are wanted, would take long between deadlines


def sifted(plan: SearchPlan, query: CheckedQuery, scanned: Ints) -> Hits:
    request, wanted, kept = plan.request, plan.candidates, [merge.no_hits(1)]
    name = request.options.distinct
    taken = None if name is None else _Taken(request.distance.schema, name)
    # A page of distinct hits has to know the values of all the pages before it.
    step, size = _after(plan, None) if taken else plan, wanted
    while True:
        deadlines.check()
        size = min(_GROWTH * size, max(_MOST_AT_ONCE, wanted))
        hits = found = collection.nearest(step._replace(candidates=size), [query], scanned)
        if query.unlike:
            hits = merge.only(hits, _are_nearer_to_like(request, query, hits))
        if taken:
            hits = merge.only(hits, taken.take(request.cases.select(hits.positions)))
        created = request.cases.select(hits.positions).created()
        kept.append(merge.only(hits, merge.come_after(request.after, hits.distances, created)))
        if len(found.positions) < size or sum(len(each.positions) for each in kept) >= wanted:
            counts, distances, positions = merge.end_to_end(kept)
            return merge.first(Hits(counts.sum(keepdims=True), distances, positions), wanted)
        step = _after(step, merge.rank_at(request.cases, found, -1))
        if taken:
            step = step._replace(segments=[*map(taken.without, plan.segments)])


def _after(plan: SearchPlan, rank: Rank | None) -> SearchPlan:
    options = plan.request.options._replace(after=rank)
    return plan._replace(request=plan.request._replace(options=options))


def _are_nearer_to_like(request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Bools:
    """A tie keeps the hit."""
    cases = request.cases.select(hits.positions)
    request = request._replace(distance=request.distance.of_likeness)

    def from_nearest(anchors: Sequence[Anchor]) -> Any:
        return np.min([distances_to(request, [anchor], cases) for anchor in anchors], axis=0)

    return from_nearest(query.anchors) <= from_nearest(query.unlike)  # type: ignore[no-any-return]


class _Taken:
    """The values of one attribute that hits have had. To have none counts as one of them."""

    def __init__(self, schema: Schema, name: str) -> None:
        self._schema, self._name, self._type = schema, name, schema.types[name]
        self._values: dict[Any, Any] = {}  # by how they are compared

    def take(self, cases: Selection) -> Bools:
        """Whether each case is the first with its value."""
        is_first = np.zeros(cases.count, np.bool_)
        for place, value in enumerate(cases.values(self._name)):
            if (key := None if value is None else self._type.compared(value)) not in self._values:
                self._values[key], is_first[place] = value, True
        return is_first

    def without(self, view: SegmentView) -> SegmentView:
        test: dict[str, Any] = {"$nin": [v for v in self._values.values() if v is not None]}
        if None in self._values:
            test["$exists"] = True
        allowed = compile_filter({self._name: test}, self._schema)(view.segment.table)
        return view._replace(allowed=allowed & view.allowed if len(view.allowed) else allowed)
