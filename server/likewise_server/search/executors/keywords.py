"""Answers queries that use only one measure on words, straight from its inverted index.

If the best matches do not settle a query, as when few cases match, `single` searches for it.
"""

from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.measures.terms import FLAT, SET_SIZE, Term
from likewise_server.measures.text import OnWords
from likewise_server.models.forms import combine
from likewise_server.search import merge
from likewise_server.search.executors import Executor, SegmentSearch, single
from likewise_server.search.index.terms import packed
from likewise_server.search.request import FIRST_PAGE, Hits, Queries
from likewise_server.search.validation import CheckedRequest

_SPARE = 10  # So many matches more than k are fetched, to allow for ties and deleted cases.


def serves(request: CheckedRequest, queries: Queries) -> bool:
    measures = [*request.distance.measures.values()]
    if request.where or request.rules or request.options.distinct or request.after != FIRST_PAGE:
        return False
    has_words = any(isinstance(measure, OnWords) for measure in measures)
    if not has_words or any(query.include_missing for query in queries):
        return False
    if not any(query.like for query in queries):
        named = set().union(*(query.values for query in queries))
        measures = [
            measure
            for measure in measures
            if named.issuperset(measure.attributes) or measure.is_preference
        ]
    return len(measures) == 1 and isinstance(measures[0], OnWords)


def _collect(search: SegmentSearch) -> Hits:
    (hits, bounds), k, radii = _best_matches(search), search.k, search.radii
    within = hits.distances <= radii.repeat(hits.counts)
    hits = merge.first(merge.only(hits, within), k)
    limits = merge.narrowed(radii, hits, k)
    if (limits < bounds).all():
        return hits
    each = list(merge.split(hits))
    for i in np.flatnonzero(limits >= bounds).tolist():
        each[i] = single.EXECUTOR.collect(search._replace(radii=limits).of_query(i))
    return merge.end_to_end(each)


EXECUTOR = Executor(_collect, queries_at_once=20)


def _best_matches(search: SegmentSearch) -> tuple[Hits, Floats]:
    """Each query's best matches, nearest first, and a lower bound for all its other cases."""
    request, view, queries, k, _, scanned = search
    (part,), segment = request.parts(queries.each[0].anchors[0]), view.segment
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
    # A case without text has the local distance `missing`, so no bound may exceed that. The model
    # then turns the local distances and the bounds into distances, in one call.
    both = np.append(local.repeat(copies), np.minimum(bounds, measure.missing))
    form, totals = request.distance.model.form([part.place]), np.empty(len(both))
    combine(form, packed([part], [Term(FLAT)])[0], both[None], totals)
    kept = np.flatnonzero(segment.deleted_at[rows] > view.revision)
    kept = kept[np.lexsort((segment.created[rows[kept]], totals[kept], owners[kept]))]
    counts = np.bincount(owners[kept], minlength=len(queries))
    return Hits(counts, totals[kept], rows[kept]), totals[len(rows) :]
