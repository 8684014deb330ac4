"""Searches the index for many queries in one call of the kernel, without the GIL.

It can be used when the distance `has_fixed_terms`, so that one template suits all the queries.
"""

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints, compiled_meanwhile
from likewise_server.models.forms import Form
from likewise_server.search.executors import Executor, SegmentSearch
from likewise_server.search.index.kernel import nearest
from likewise_server.search.index.terms import SegmentArrays, Terms
from likewise_server.search.index.tree import Tree
from likewise_server.search.request import Hits
from likewise_server.search.templates import fill_in, template_of


def _collect(search: SegmentSearch) -> Hits:
    request, (segment, _, revision, allowed), queries, k, radii, scanned = search
    template = template_of(segment, request.distance)
    anchors = [query.anchors[0] for query in queries]
    numbers = np.array([template.row(anchor.values) for anchor in anchors], float)
    weights = np.array([anchor.weights for anchor in anchors])
    found = _nearest_to_each(
        segment.tree, segment.rows, revision, allowed, request.distance.model.form([]),
        template.terms, template.parameters, numbers, weights, request.after, radii, k, scanned,
    )  # fmt: skip
    return Hits(*found)


EXECUTOR = Executor(_collect, queries_at_once=50)


@compiled_meanwhile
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
    """Returns each query's number of hits, then the distances and the rows of all hits.

    NaN in `queries` is a missing value.
    """
    counts, terms = np.empty(len(queries), np.int64), np.empty_like(template)
    distances, found = np.empty(len(queries) * k), np.empty(len(queries) * k, np.int64)
    filled, parameters = 0, parameters.copy()
    for number, query in enumerate(queries):
        used = 0
        for place in range(len(template)):
            if weights[number, place] > 0:
                terms[used] = template[place]
                terms[used].weight = weights[number, place]
                fill_in(terms[used], parameters, query, place)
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
