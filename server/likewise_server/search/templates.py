"""Templates: the kernel's terms for a distance, with the query's values left open.

A template is made once for each segment. A query is then only some numbers to fill in.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Floats, Ints, compiled, compiled_meanwhile, compiled_step
from likewise_server.measures.curves import position
from likewise_server.measures.places import GreatCircle
from likewise_server.measures.positions import Positions
from likewise_server.measures.targets import Missing
from likewise_server.measures.terms import ARC, CONSTANT, LOOKUP, PIECEWISE, Term
from likewise_server.models.distance import Distance, Part
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance, packed
from likewise_server.search.queries import CheckedQueries

# A segment caches at most so many templates. Each refit of the measures adds one.
_MOST_TEMPLATES = 16


NO_RANGES = np.zeros((0, 0, 3))
_RANGE_SIZE = 8  # the parameters of a range: see `TERM`


class Template(NamedTuple):
    """Each measure's term, still without a query and a weight.

    A query has a number for each of `attributes`. Those of the terms come first, and then the
    longitudes of places and the positions of labels, to which a term's `query` points.
    """

    terms: Terms
    parameters: Floats
    attributes: list[str]
    labels: list[tuple[int, Callable[[str], float]]]  # which are labels, and how to number them

    def numbers(self, columns: Sequence[Sequence[Any]]) -> Floats:
        """[attribute, query], with NaN for a missing value."""
        columns = [*columns]
        for place, number_of in self.labels:
            columns[place] = [
                label if label is None else number_of(label) for label in columns[place]
            ]
        return np.array(columns, float)

    def filled(
        self, numbers: Floats, query: int, places: Ints, weights: Floats
    ) -> tuple[Terms, Floats]:
        """One query's terms for the measures at `places`, and their parameters."""
        terms, parameters = self.terms[places], self.parameters.copy()
        terms["weight"] = weights[places]
        _fill_each(terms, parameters, numbers, NO_RANGES, places, query)
        return terms, parameters

    def without_ranges(self, columns: Sequence[Sequence[Any]]) -> tuple[list[list[Any]], Floats]:
        """Puts each range's first end in its place.

        Also returns, by [attribute, query], the last end, the low and the high, or NaN.
        """
        plain = [[*column] for column in columns]
        ranges = np.full((len(plain), len(plain[0]), 3), np.nan)
        for place, column in enumerate(plain):
            for query, asked in enumerate(column):
                if type(asked) is SoftConstraint:
                    column[query] = asked.values[0]
                    ranges[place, query] = asked.values[-1], asked.low, asked.high
        return plain, ranges


def template_of(segment: Segment, distance: Distance) -> Template:
    """The segment's cached template. A measure that is not fixed counts as not asked for."""
    entry = segment.templates.get(distance.measure_ids)
    if entry is None:
        if len(segment.templates) >= _MOST_TEMPLATES:
            segment.templates.clear()
        template = _template(segment.table, distance)
        # The key is made of the measures' `id()`, so the entry keeps them alive. Otherwise new
        # measures could get the same ids.
        entry = segment.templates[distance.measure_ids] = distance.measures, template
    return entry[1]


def _template(table: Table, distance: Distance) -> Template:
    attributes = [measure.attributes[0] for measure in distance.measures.values()]
    parts, terms, labels = [], [], list[tuple[int, Callable[[str], float]]]()
    for place, (name, measure) in enumerate(distance.measures.items()):
        attribute, pool = attributes[place], table.composed.column(attributes[place]).pool
        parts.append(Part(place, name, measure, Missing(), 0.0))
        blank: Any = 0.0
        if not (is_fixed := distance.is_fixed(measure)):
            labels.append((place, lambda _: nan))
        elif isinstance(measure, GreatCircle):
            blank = len(attributes), 0.0
            attributes.append(measure.attributes[1])
        elif distance.schema.types[attribute].unpack:
            labels.append((place, partial(_code, pool)))
        term = measure.term(blank, table) if is_fixed and attribute in table.slots else None
        if isinstance(measure, Positions) and len(pool):
            term = _lookup(measure, table.slots[attribute], pool, len(attributes))
            labels.append((len(attributes), partial(_position, measure.positions)))
            attributes.append(attribute)
        term = term or Term(CONSTANT)
        own = np.append([] if term.parameters is None else term.parameters, [0.0] * _RANGE_SIZE)
        terms.append(term._replace(parameters=own))
    records, parameters = packed(parts, terms)
    records["size"] -= _RANGE_SIZE
    records["size"][records["kind"] == LOOKUP] //= 2  # The kernel reads only the table.
    return Template(records, parameters, attributes, labels)


def _code(pool: Strings, label: str) -> int:
    return pool.find(label.encode())


def _position(positions: Mapping[str, float], label: str) -> float:
    return positions.get(label, 0.0)


def _lookup(measure: Positions, slot: int, pool: Strings, index: int) -> Term:
    """A term with room for a distance to each label, followed by their positions and `least`."""
    positions = [_position(measure.positions, label.decode()) for label in pool.items()]
    return Term(LOOKUP, slot, index, 1.0, np.array([*positions, *positions, measure.least]))


def local_distances_of(
    segment: Segment, distance: Distance, queries: CheckedQueries, owners: Ints, rows: Ints
) -> Floats:
    """The local distances [row, measure] of each row from its owner among the plain queries.

    A measure that the query lacks gives 0.
    """
    template = template_of(segment, distance)
    numbers = template.numbers(queries.columns(template.attributes))
    return _local_distances(
        segment.rows, rows, owners, template.terms, template.parameters, numbers, NO_RANGES
    )


@compiled_step
def fill_in(
    term: Any, parameters: Floats, numbers: Floats, ranges: Floats, place: int, query: int
) -> bool:
    """Puts a query's values into copies of the template's term and parameters.

    Returns whether the query has the values.
    """
    start, size, own = term.start, term.size, numbers[place, query]
    other = numbers[int(term.query), query] if term.kind == ARC or term.kind == LOOKUP else 0.0
    term.query = own
    if own != own or other != other:
        term.kind = CONSTANT
        return False
    if term.kind == ARC:
        parameters[start + 1] = other
    elif term.kind == PIECEWISE:
        term.scale = position(parameters[start : start + size], own)
    elif term.kind == LOOKUP:
        term.query = np.inf
        for code in range(size):
            gap = parameters[start + 2 * size] + abs(parameters[start + size + code] - other)
            parameters[start + code] = 0.0 if code == own else gap
            term.query = min(term.query, parameters[start + code])
    if len(ranges) and not np.isnan(ranges[place, query, 0]):
        last, scale = ranges[place, query, 0], term.scale
        if term.kind == PIECEWISE:
            scale = position(parameters[start : start + size], last)
        term.choices, term.choices_start, spare = 2, start + size, parameters[start + size :]
        spare[0], spare[1] = ranges[place, query, 1], ranges[place, query, 2]
        spare[2], spare[3], spare[4] = own, term.scale, start
        spare[5], spare[6], spare[7] = last, scale, start
    return True


@compiled
def _fill_each(
    terms: Terms, parameters: Floats, numbers: Floats, ranges: Floats, places: Ints, query: int
) -> None:
    for number, place in enumerate(places):
        fill_in(terms[number], parameters, numbers, ranges, place, query)


@compiled_meanwhile
def _local_distances(
    rows: SegmentArrays,
    chosen: Ints,
    owners: Ints,
    template: Terms,
    parameters: Floats,
    numbers: Floats,
    ranges: Floats,
) -> Floats:
    local, terms = np.zeros((len(chosen), len(template))), np.empty_like(template)
    parameters = parameters.copy()
    for t in range(len(terms)):
        is_asked = False
        for i, row in enumerate(chosen):
            if not i or owners[i] != owners[i - 1]:
                terms[t] = template[t]
                is_asked = fill_in(terms[t], parameters, numbers, ranges, t, owners[i])
            if is_asked:
                local[i, t] = local_distance(rows, row, terms[t], parameters)
    return local
