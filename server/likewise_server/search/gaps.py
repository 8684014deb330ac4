"""Local distances between chosen cases, computed without the index."""

from collections.abc import Sequence

import numpy as np

from likewise_server.models.distance import Distance, Part
from likewise_server.models.model import Gaps
from likewise_server.pacing import paced
from likewise_server.search.index.cases import Selection


def gaps_to(distance: Distance, parts: Sequence[Part], cases: Selection) -> Gaps:
    """From a query to each of the cases."""
    shape = (cases.count, len(distance.measures))
    gaps = Gaps(np.zeros(shape), np.zeros(shape))
    for place, _, measure, target, _ in paced(parts):
        columns = [cases.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = target.distances(measure, distance.schema, columns)
        if not distance.model.indexed:
            gaps.signs[:, place] = target.signs(measure, columns[0])
    return gaps
