"""Searches the index for many queries in one call of the kernel, without the GIL.

It serves distances whose terms are the same for all queries, except for the query's own value. So
the terms are made once for each segment, and a query is a row of numbers.
"""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints, compiled
from likewise_server.cases.strings import Strings
from likewise_server.measures.curves import position
from likewise_server.measures.local import Comparable
from likewise_server.measures.targets import Missing
from likewise_server.measures.terms import CONSTANT, PIECEWISE, Term
from likewise_server.models.distance import Distance, Part
from likewise_server.models.forms import Form
from likewise_server.search.executors import Executor, SegmentView
from likewise_server.search.index.kernel import nearest
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import SegmentArrays, Terms, packed
from likewise_server.search.index.tree import Tree
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_MOST_TEMPLATES = 16  # for a segment; each refit brings another


class _Template(NamedTuple):
    """Each measure's term, still without a query and a weight."""

    terms: Terms
    parameters: Floats
    attributes: list[str]
    pools: list[tuple[int, Strings]]  # the terms whose query is a place in a pool of texts

    def row(self, query: Comparable) -> list[float]:
        numbers = [query.get(attribute, nan) for attribute in self.attributes]
        for place, pool in self.pools:
            if numbers[place] is not nan:
                numbers[place] = pool.find(numbers[place].encode())
        return numbers


def _collect(
    request: CheckedRequest,
    view: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    radii: Floats,
    scanned: Ints,
) -> Hits:
    segment, _, revision, allowed = view
    template = _template(segment, request.distance)
    anchors = [query.anchors[0] for query in queries]
    numbers = np.array([template.row(anchor.values) for anchor in anchors], float)
    weights = np.array([anchor.weights for anchor in anchors])
    found = _nearest_to_each(
        segment.tree, segment.rows, revision, allowed, request.distance.model.form([]),
        template.terms, template.parameters, numbers, weights, request.after, radii, k, scanned,
    )  # fmt: skip
    return Hits(*found)


EXECUTOR = Executor(_collect, queries_at_once=50)


def _template(segment: Segment, distance: Distance) -> _Template:
    measures = distance.measures
    key = distance.measure_ids
    entry = segment.derived.get(key)  # it holds the measures, so no others take their ids
    if entry is None:
        if len(segment.derived) >= _MOST_TEMPLATES:
            segment.derived.clear()
        table, parts, terms, attributes, pools = segment.table, [], [], [], []
        for place, (name, measure) in enumerate(measures.items()):
            (attribute,) = measure.attributes
            attributes.append(attribute)
            parts.append(Part(place, name, measure, Missing(), 0.0))
            terms.append((attribute in table.slots and measure.term(0.0, table)) or Term(CONSTANT))
            if distance.schema.types[attribute].unpack:
                pools.append((place, table.composed.column(attribute).pool))
        template = _Template(*packed(parts, terms), attributes, pools)
        entry = segment.derived[key] = measures, template
    return entry[1]


@compiled
def _nearest_to_each(
    tree: Tree,
    rows: SegmentArrays,
    revision: int,
    allowed: Bools,
    form: Form,
    template: Terms,
    parameters: Floats,
    queries: Floats,
    weights: Floats,
    after: tuple[float, int],
    radii: Floats,
    k: int,
    scanned: Ints,
) -> tuple[Ints, Floats, Ints]:
    """Each query's number of hits, then the distances and rows of them all. NaN is missing."""
    counts, terms = np.empty(len(queries), np.int64), np.empty_like(template)
    distances, found = np.empty(len(queries) * k), np.empty(len(queries) * k, np.int64)
    filled = 0
    for number, query in enumerate(queries):
        used = 0
        for place in range(len(query)):
            if weights[number, place] > 0:
                terms[used] = template[place]
                terms[used].query, terms[used].weight = query[place], weights[number, place]
                if query[place] != query[place]:
                    terms[used].kind = CONSTANT
                elif terms[used].kind == PIECEWISE:
                    start, size = terms[used].start, terms[used].size
                    terms[used].scale = position(parameters[start : start + size], query[place])
                used += 1
        own = nearest(
            tree, rows, revision, allowed, after,
            form, terms[:used], parameters, k, radii[number], scanned,
        )  # fmt: skip
        counts[number] = len(own[0])
        for hit in range(len(own[0])):
            distances[filled], found[filled] = own[0][hit], own[1][hit]
            filled += 1
    return counts, distances[:filled], found[:filled]
