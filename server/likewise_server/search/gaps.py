"""Distances to chosen cases, computed without the index."""

from collections.abc import Sequence

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models.distance import Distance, Part
from likewise_server.models.model import Gaps
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import Selection
from likewise_server.search.validation import Anchor, CheckedRequest


def gaps_to(distance: Distance, parts: Sequence[Part], cases: Selection) -> Gaps:
    """Computes the local distances from one query to each of the cases."""
    shape = (cases.count, len(distance.measures))
    gaps = Gaps(np.zeros(shape), np.zeros(shape))
    for place, _, measure, target, _ in paced(parts):
        columns = [cases.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = target.distances(measure, distance.schema, columns)
        if not distance.model.indexed:
            gaps.signs[:, place] = target.signs(measure, columns[0])
    return gaps


def distances_to(request: CheckedRequest, anchors: Sequence[Anchor], cases: Selection) -> Floats:
    """Computes each case's mean distance from the anchors.

    The result is rounded as in the kernel, so that cases tie here if they tie there.
    """
    distance, each = request.distance, map(request.parts, anchors)
    totals = [distance.totals(parts, gaps_to(distance, parts, cases)) for parts in each]
    return np.mean(totals, axis=0).round(12)  # type: ignore[no-any-return]
