"""Distances without the index: for explanations, and for models that are not monotone."""

from collections.abc import Sequence

import numpy as np

from likewise_server import deadlines
from likewise_server.arrays import Floats, Ints
from likewise_server.cases.schema import Schema
from likewise_server.measures.declared import Measures
from likewise_server.measures.local import distances_between, local_distances, signs_of
from likewise_server.models.distance import Distance, Part
from likewise_server.models.model import Gaps
from likewise_server.search.cases import Cases, Selection

_RUN = 4096  # cases at a time, which bounds the memory and the time between looks at the deadline


def gaps_to(distance: Distance, parts: Sequence[Part], cases: Cases, positions: Ints) -> Gaps:
    selection, shape = cases.select(positions), (len(positions), len(distance.measures))
    gaps = Gaps(np.zeros(shape), np.zeros(shape))
    for place, _, measure, query, _ in parts:
        columns = [selection.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = local_distances(measure, distance.schema, query, columns)
        if not distance.model.indexed:
            gaps.signs[:, place] = signs_of(measure, query, columns[0].numbers())
    return gaps


def distances_to(
    distance: Distance, parts: Sequence[Part], cases: Cases, positions: Ints
) -> Floats:
    distances = np.empty(len(positions))
    for start in range(0, len(positions), _RUN):
        deadlines.check()
        run = slice(start, start + _RUN)
        distances[run] = distance.totals(parts, gaps_to(distance, parts, cases, positions[run]))
    return distances.round(12)


def gaps_between(
    schema: Schema, measures: Measures, cases: Selection, firsts: Ints, seconds: Ints
) -> Gaps:
    gaps = Gaps(*np.zeros((2, len(measures), len(firsts))).transpose(0, 2, 1))
    for place, measure in enumerate(measures.values()):
        columns = [cases.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = distances_between(measure, schema, columns, firsts, seconds)
        if measure.signed:
            numbers = columns[0].numbers()
            gaps.signs[:, place] = signs_of(measure, numbers[firsts], numbers[seconds])
    return gaps
