"""Templates: the kernel's terms for a distance, with the query's values left open.

A template is made once for each segment. A query is then only a row of numbers to fill in.
"""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Floats, Ints, compiled_inline, compiled_meanwhile
from likewise_server.measures.curves import position
from likewise_server.measures.local import Comparable, value_of
from likewise_server.measures.measure import Measure
from likewise_server.measures.places import GreatCircle
from likewise_server.measures.targets import Missing
from likewise_server.measures.terms import ARC, CONSTANT, PIECEWISE, Term
from likewise_server.models.distance import Distance, Part
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance, packed

# A segment caches at most so many templates. Each refit of the measures adds one.
_MOST_TEMPLATES = 16


class Template(NamedTuple):
    """Each measure's term, still without a query and a weight."""

    terms: Terms
    parameters: Floats
    attributes: list[str]
    pools: list[tuple[int, Strings]]  # the terms whose query is a place in a pool of texts
    arcs: list[tuple[int, Measure]]  # the terms whose query is a latitude and a longitude

    def row(self, query: Comparable) -> Sequence[float]:
        """The query's number for each term, or NaN where the query has no value.

        The longitudes of the `arcs` follow at the end.
        """
        numbers = [query.get(attribute, nan) for attribute in self.attributes]
        for place, pool in self.pools:
            if numbers[place] is not nan:
                numbers[place] = pool.find(numbers[place].encode())
        for place, measure in self.arcs:
            numbers[place], longitude = value_of(measure, query) or (nan, nan)
            numbers.append(longitude)
        return numbers


def template_of(segment: Segment, distance: Distance) -> Template:
    """The segment's cached template for a distance that `has_fixed_terms`."""
    entry = segment.derived.get(distance.measure_ids)
    if entry is None:
        if len(segment.derived) >= _MOST_TEMPLATES:
            segment.derived.clear()
        template = _template(segment.table, distance)
        # The key is made of the measures' `id()`, so the entry keeps them alive. Otherwise new
        # measures could get the same ids.
        entry = segment.derived[distance.measure_ids] = distance.measures, template
    return entry[1]


def _template(table: Table, distance: Distance) -> Template:
    parts, terms, attributes, pools, arcs = [], [], [], [], list[tuple[int, Measure]]()
    for place, (name, measure) in enumerate(distance.measures.items()):
        attributes.append(attribute := measure.attributes[0])
        parts.append(Part(place, name, measure, Missing(), 0.0))
        blank: Any = 0.0
        if isinstance(measure, GreatCircle):
            # In place of a latitude, the term holds the index of its longitude in a query's row.
            blank = len(distance.measures) + len(arcs), 0.0
            arcs.append((place, measure))
        elif distance.schema.types[attribute].unpack:
            pools.append((place, table.composed.column(attribute).pool))
        terms.append((attribute in table.slots and measure.term(blank, table)) or Term(CONSTANT))
    return Template(*packed(parts, terms), attributes, pools, arcs)


def local_distances(segment: Segment, distance: Distance, query: Comparable, rows: Ints) -> Floats:
    """The local distances [row, measure]. A measure that the query lacks gives 0."""
    template = template_of(segment, distance)
    numbers = np.array(template.row(query), float)
    return _local_distances(segment.rows, rows, template.terms, template.parameters, numbers)


@compiled_inline
def fill_in(term: Any, parameters: Floats, row: Floats, place: int) -> None:
    """Puts a query's values into copies of the template's term and parameters."""
    if term.kind == ARC:
        parameters[term.start + 1] = row[int(term.query)]
    term.query = query = row[place]
    if query != query:
        term.kind = CONSTANT
    elif term.kind == PIECEWISE:
        term.scale = position(parameters[term.start : term.start + term.size], query)


@compiled_meanwhile
def _local_distances(
    rows: SegmentArrays, chosen: Ints, template: Terms, parameters: Floats, query: Floats
) -> Floats:
    local, terms = np.zeros((len(chosen), len(template))), template.copy()
    parameters = parameters.copy()
    for t, term in enumerate(terms):
        fill_in(term, parameters, query, t)
        for i in range(len(chosen) if query[t] == query[t] else 0):
            local[i, t] = local_distance(rows, chosen[i], term, parameters)
    return local
