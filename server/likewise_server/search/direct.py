"""The short way from queries to the kernel, for distances whose measures all have plain terms.

A plain term depends on the query by one number. So the terms are made once for each segment, a
query is a row of numbers, and a batch of queries runs in one call without the GIL.
"""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints, compiled
from likewise_server.cases.strings import Strings
from likewise_server.measures.declared import Measures
from likewise_server.measures.local import Comparable
from likewise_server.measures.terms import CONSTANT, Term
from likewise_server.models.distance import Part
from likewise_server.models.forms import Form
from likewise_server.search.kernel import nearest
from likewise_server.search.segment import Segment
from likewise_server.search.terms import SegmentArrays, Terms, packed
from likewise_server.search.tree import Tree

_MOST_TEMPLATES = 16  # for a segment; each refit brings another


class Template(NamedTuple):
    terms: Terms
    parameters: Floats
    attributes: list[str]
    pools: list[tuple[int, Strings]]  # the terms that take a place in a pool as their query

    def row(self, query: Comparable) -> list[float]:
        numbers = [query.get(attribute, nan) for attribute in self.attributes]
        for place, pool in self.pools:
            if numbers[place] is not nan:
                numbers[place] = pool.find(numbers[place].encode())
        return numbers


def template(segment: Segment, measures: Measures, pooled: Sequence[bool]) -> Template:
    entry = segment.derived.get(id(measures))  # it holds the measures, so the id stays theirs
    if entry is None:
        if len(segment.derived) >= _MOST_TEMPLATES:
            segment.derived.clear()
        table, parts, terms = segment.table, [], []
        for place, (name, measure) in enumerate(measures.items()):
            known = measure.attributes[0] in table.slots
            parts.append(Part(place, name, measure, None, 0.0))
            terms.append((known and measure.term(0.0, table)) or Term(CONSTANT))
        attributes = [part.measure.attributes[0] for part in parts]
        pools = [(p, table.column(name).pool) for p, name in enumerate(attributes) if pooled[p]]
        entry = segment.derived[id(measures)] = (
            measures,
            Template(*packed(parts, terms), attributes, pools),
        )
    return entry[1]


@compiled
def nearest_to_each(
    tree: Tree,
    rows: SegmentArrays,
    revision: int,
    allowed: Bools,
    left_out: int,
    form: Form,
    template: Terms,
    parameters: Floats,
    weights: Floats,
    queries: Floats,
    radii: Floats,
    k: int,
    scanned: Ints,
) -> tuple[Ints, Floats, Ints]:
    """Each query's number of hits, then the distances and rows of them all.

    NaN in a query leaves a measure out. If that leaves no weight, the number of hits is -1.
    """
    counts, terms = np.full(len(queries), -1), np.empty_like(template)
    distances, found = np.empty(len(queries) * k), np.empty(len(queries) * k, np.int64)
    filled = 0
    for number, query in enumerate(queries):
        used, total = 0, 0.0
        for place in range(len(query)):
            if query[place] == query[place] and weights[place] > 0:
                terms[used] = template[place]
                terms[used].query, terms[used].weight = query[place], weights[place]
                used, total = used + 1, total + weights[place]
        for place in range(used):
            terms[place].weight /= total
        if used:
            own = nearest(
                tree,
                rows,
                revision,
                allowed,
                left_out,
                form,
                terms[:used],
                parameters,
                k,
                radii[number],
                scanned,
            )
            counts[number] = len(own[0])
            for hit in range(len(own[0])):
                distances[filled], found[filled] = own[0][hit], own[1][hit]
                filled += 1
    return counts, distances[:filled], found[:filled]
