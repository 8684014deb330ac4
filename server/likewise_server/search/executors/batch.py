"""Searches the index for many queries in one call of the kernel, without the GIL.

It can be used when the distance `has_fixed_terms`, so that one template suits all the queries.
"""

from collections.abc import Sequence

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints, compiled_meanwhile
from likewise_server.models.distance import Distance
from likewise_server.models.forms import Form
from likewise_server.search.executors import Executor, SegmentSearch
from likewise_server.search.index.kernel import Rivals, nearest
from likewise_server.search.index.terms import Rules, SegmentArrays, Terms
from likewise_server.search.index.tree import Tree
from likewise_server.search.queries import columns_of
from likewise_server.search.request import Hits, Query
from likewise_server.search.templates import NO_RANGES, fill_in, template_of

_ONE_EACH = np.zeros(0, np.int64)


def serves(distance: Distance, elaborate: Sequence[Query]) -> bool:
    """Whether the queries that are not plain have nothing more than `unlike` and ranges."""
    for query in elaborate:
        soft = {name: value for name, value in query.values.items() if type(value) is dict}
        if query.like[1:] or any("$in" in value for value in soft.values()):
            return False
        for measure in distance.measures.values() if soft else ():
            is_pooled = distance.schema.types[measure.attributes[0]].unpack
            if (is_pooled or measure.cycle) and measure.attributes[0] in soft:
                return False
    return True


def _collect(search: SegmentSearch) -> Hits:
    request, (segment, _, revision, allowed), queries, k, radii, scanned = search
    template, ranges, sizes = template_of(segment, request.distance), NO_RANGES, _ONE_EACH
    if queries.is_plain:
        columns, weights = queries.columns(template.attributes), queries.weights()
    else:
        anchors = [anchor for query in queries for anchor in (*query.anchors, *query.unlike)]
        columns, ranges = template.without_ranges(columns_of(anchors, template.attributes))
        weights = np.array([anchor.weights for anchor in anchors])
        sizes = np.array([1 + len(query.unlike) for query in queries])
    found = _nearest_to_each(
        segment.tree, segment.rows, revision, allowed, request.distance.model.form(()),
        template.terms, template.parameters, template.numbers(columns), ranges, weights, sizes,
        search.rules(), request.after, radii, min(k, len(segment)), scanned,
    )  # fmt: skip
    return Hits(*found)


EXECUTOR = Executor(_collect, queries_at_once=250, drops_unlike=True)


@compiled_meanwhile
def _nearest_to_each(
    tree: Tree,
    rows: SegmentArrays,
    revision: int,
    allowed: Bools,
    form: Form,
    template: Terms,
    blank: Floats,
    numbers: Floats,
    ranges: Floats,
    weights: Floats,
    sizes: Ints,
    rules: Rules,
    after: tuple[float, int],
    radii: Floats,
    k: int,
    scanned: Ints,
) -> tuple[Ints, Floats, Ints]:
    """Returns each query's number of hits, then the distances and the rows of all hits.

    `numbers`, `ranges` and `weights` are for anchors: each query's own and then its `unlike`
    cases. `sizes` has each query's number of anchors, or is empty if all have one.
    """
    most, rule_count = 1, len(rules.terms) // len(radii)
    for size in sizes:
        most = max(most, size)
    counts, ends = np.empty(len(radii), np.int64), np.empty(most, np.int64)
    terms, parameters = np.empty(most * len(template), template.dtype), np.empty(most * len(blank))
    for place in range(len(parameters)):
        parameters[place] = blank[place % len(blank)]
    distances, found = np.empty(len(radii) * k), np.empty(len(radii) * k, np.int64)
    filled, anchor = 0, 0
    for number, radius in enumerate(radii):
        used, size = 0, sizes[number] if len(sizes) else 1
        for turn in range(size):
            for place in range(len(template)):
                if weights[anchor, place] > 0:
                    terms[used] = template[place]
                    term, used = terms[used], used + 1
                    term.weight = weights[anchor, place]
                    term.start += turn * len(blank)
                    fill_in(term, parameters, numbers, ranges, place, anchor)
            ends[turn], anchor = used, anchor + 1
        own = rules.terms[number * rule_count : (number + 1) * rule_count]
        hits = nearest(
            tree, rows, revision, allowed, after, form, terms[: ends[0]], parameters,
            Rules(own, rules.parameters), Rivals(terms[:used], ends[:size]), k, radius, scanned,
        )  # fmt: skip
        counts[number] = len(hits[0])
        for hit in range(len(hits[0])):
            distances[filled], found[filled] = hits[0][hit], hits[1][hit]
            filled += 1
    return counts, distances[:filled], found[:filled]
