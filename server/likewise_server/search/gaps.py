"""Local distances between chosen cases, computed without the index."""

from collections.abc import Sequence

import numpy as np

from likewise_server.arrays import Ints
from likewise_server.cases.schema import Schema
from likewise_server.measures.declared import Measures
from likewise_server.measures.local import distances_between, signs_of
from likewise_server.models.distance import Distance, Part
from likewise_server.models.model import Gaps
from likewise_server.search.index.cases import Selection


def gaps_to(distance: Distance, parts: Sequence[Part], cases: Selection) -> Gaps:
    """From a query to each of the cases."""
    shape = (cases.count, len(distance.measures))
    gaps = Gaps(np.zeros(shape), np.zeros(shape))
    for place, _, measure, target, _ in parts:
        columns = [cases.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = target.distances(measure, distance.schema, columns)
        if not distance.model.indexed:
            gaps.signs[:, place] = target.signs(measure, columns[0])
    return gaps


def gaps_between(
    schema: Schema, measures: Measures, cases: Selection, firsts: Ints, seconds: Ints
) -> Gaps:
    """Between the pairs of cases at those places in the selection."""
    gaps = Gaps(*np.zeros((2, len(measures), len(firsts))).transpose(0, 2, 1))
    for place, measure in enumerate(measures.values()):
        columns = [cases.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = distances_between(measure, schema, columns, firsts, seconds)
        if measure.signed:
            numbers = columns[0].numbers()
            gaps.signs[:, place] = signs_of(measure, numbers[firsts], numbers[seconds])
    return gaps
