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
from likewise_server.measures.positions import Positions
from likewise_server.measures.targets import Missing
from likewise_server.measures.terms import ARC, CONSTANT, LOOKUP, PIECEWISE, Term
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
    lookups: list[tuple[int, Positions]]  # the terms whose table is filled in for each query

    def row(self, query: Comparable) -> Sequence[float]:
        """The query's number for each term, or NaN where the query has no value.

        The longitudes of the `arcs` follow at the end, and then the positions of the `lookups`.
        """
        numbers = [query.get(attribute, nan) for attribute in self.attributes]
        for place, pool in self.pools:
            if numbers[place] is not nan:
                numbers[place] = pool.find(numbers[place].encode())
        for place, measure in self.arcs:
            numbers[place], longitude = value_of(measure, query) or (nan, nan)
            numbers.append(longitude)
        return numbers + [
            m.positions.get(query.get(self.attributes[p], ""), 0.0) for p, m in self.lookups
        ]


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
    lookups = list[tuple[int, Positions]]()
    longitude_count = sum(isinstance(each, GreatCircle) for each in distance.measures.values())
    width = len(distance.measures) + longitude_count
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
        term = measure.term(blank, table) if attribute in table.slots else None
        if isinstance(measure, Positions) and len(pool := pools[-1][1]):
            term = _lookup(measure, table.slots[attribute], pool, width + len(lookups))
            lookups.append((place, measure))
        terms.append(term or Term(CONSTANT))
    records, parameters = packed(parts, terms)
    records["size"][records["kind"] == LOOKUP] //= 2  # The kernel reads only the table.
    return Template(records, parameters, attributes, pools, arcs, lookups)


def _lookup(measure: Positions, slot: int, pool: Strings, index: int) -> Term:
    """A term with room for a distance to each label, followed by their positions and `least`.

    In place of a query, it holds the `index` of the query's position in a query's row.
    """
    positions = [measure.positions.get(label.decode(), 0.0) for label in pool.items()]
    return Term(LOOKUP, slot, index, 1.0, np.array([*positions, *positions, measure.least]))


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
    own = row[int(term.query)] if term.kind == LOOKUP else 0.0
    term.query = query = row[place]
    if query != query:
        term.kind = CONSTANT
    elif term.kind == PIECEWISE:
        term.scale = position(parameters[term.start : term.start + term.size], query)
    elif term.kind == LOOKUP:
        start, size, nearest = term.start, term.size, np.inf
        for code in range(size):
            gap = parameters[start + 2 * size] + abs(parameters[start + size + code] - own)
            parameters[start + code] = 0.0 if code == query else gap
            nearest = min(nearest, parameters[start + code])
        term.query = nearest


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
