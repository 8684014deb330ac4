"""Answers queries that use one measure on words and nothing else, straight from its postings.

Where the best matches do not settle a query, as when few cases match, it is searched as any other.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.terms import FLAT, SET_SIZE, Term
from likewise_server.measures.text import OnWords
from likewise_server.models.forms import combine
from likewise_server.search import merge
from likewise_server.search.executors import Executor, SegmentView, single
from likewise_server.search.index.terms import packed
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest

_SPARE = 10  # matches beyond k, for ties and for cases that are gone


def serves(request: CheckedRequest) -> bool:
    measures, options = [*request.distance.measures.values()], request.options
    if (
        options.where
        or options.after
        or options.include_missing
        or not any(isinstance(m, OnWords) for m in measures)
    ):
        return False
    if not any(query.like for query in request.queries):
        named = set().union(*(query.values for query in request.queries))
        measures = [
            measure
            for measure in measures
            if named.issuperset(measure.attributes) or measure.is_preference
        ]
    return len(measures) == 1 and isinstance(measures[0], OnWords)


def _collect(
    request: CheckedRequest,
    view: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    radii: Floats,
    scanned: Ints,
) -> Hits:
    hits, bounds = _best_matches(request, view, queries, k, scanned)
    within = hits.distances <= radii.repeat(hits.counts)
    hits, limits = merge.first(merge.only(hits, within), k), radii.copy()
    merge.narrow(limits, hits, k)
    if (limits < bounds).all():
        return hits
    each = list(merge.split(hits))
    for i in np.flatnonzero(limits >= bounds).tolist():
        own = slice(i, i + 1)
        each[i] = single.EXECUTOR.collect(request, view, queries[own], k, limits[own], scanned)
    return merge.end_to_end(each)


EXECUTOR = Executor(_collect, queries_at_once=20)


def _best_matches(
    request: CheckedRequest,
    view: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    scanned: Ints,
) -> tuple[Hits, Floats]:
    """Each query's best matches, nearest first, and a lower bound for all its other cases."""
    (part,), segment = request.parts(queries[0].anchors[0]), view.segment
    measure: Any = part.measure
    (attribute,) = measure.attributes
    pool, numbers = segment.table.column(attribute).pool, np.arange(len(queries))
    if len(pool) <= SET_SIZE:
        return merge.no_hits(len(queries)), np.zeros(len(queries))
    index = measure.prepared(pool, request.distance.schema.types[attribute].unpack)
    found = [
        measure.best(query.anchors[0].values[attribute], index, k + _SPARE) for query in queries
    ]
    values, scores = zip(*found, strict=True)
    local = measure.of_scores(np.concatenate([own[:-1] for own in scores]))
    bounds = measure.of_scores(np.array([own[-1] for own in scores]))
    rows, copies = segment.table.rows_with(attribute, np.concatenate(values))
    scanned += len(rows)
    owners = numbers.repeat([*map(len, values)]).repeat(copies)
    # A case that has no text is at `missing`. The bounds go through the model as distances do.
    both = np.append(local.repeat(copies), np.minimum(bounds, measure.missing))
    form, totals = request.distance.model.form([part.place]), np.empty(len(both))
    combine(form, packed([part], [Term(FLAT)])[0], both[None], totals)
    kept = np.flatnonzero(segment.deleted_at[rows] > view.revision)
    kept = kept[np.lexsort((segment.created[rows[kept]], totals[kept], owners[kept]))]
    counts = np.bincount(owners[kept], minlength=len(queries))
    return Hits(counts, totals[kept], rows[kept]), totals[len(rows) :]
