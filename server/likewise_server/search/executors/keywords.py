"""Answers queries with one measure on words straight from its inverted index.

A filter, rules, and measures with fixed terms are applied to each good match as it is found. If the
best matches do not settle a query, as when few cases match, `single` searches for it.
"""

from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.measures.terms import SET_SIZE
from likewise_server.measures.text import OnWords
from likewise_server.models.distance import Distance
from likewise_server.models.mean import Mean
from likewise_server.search import merge, templates
from likewise_server.search.executors import Executor, SegmentSearch, single
from likewise_server.search.index.matches import Holders, best_matches
from likewise_server.search.index.terms import NO_TERMS, Rules
from likewise_server.search.request import FIRST_PAGE, Hits, Queries
from likewise_server.search.validation import CheckedRequest

_SPARE = 10  # So many matches more than k are fetched, to allow for ties.


def serves(request: CheckedRequest, queries: Queries) -> bool:
    distance = request.distance
    if (
        request.options.distinct
        or request.after != FIRST_PAGE
        or not isinstance(distance.model, Mean)
    ):
        return False
    measures = [each for each in distance.measures.values() if not distance.is_fixed(each)]
    if not any(isinstance(measure, OnWords) for measure in measures):
        return False
    each = [*queries]
    if any(query.include_missing for query in each):
        return False
    if not any(query.like for query in each):
        named = set().union(*(query.values for query in each))
        measures = [m for m in measures if named.issuperset(m.attributes) or m.is_preference]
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
    request, (segment, _, revision, allowed), queries, k, _, scanned = search
    distance, weights = request.distance, queries.weights()
    place, measure = _on_words(distance, weights)
    (attribute,), own_weights = measure.attributes, weights[:, place]
    pool = segment.table.column(attribute).pool
    if len(pool) <= SET_SIZE or not own_weights.any():
        return merge.no_hits(len(queries)), np.zeros(len(queries))
    index = measure.prepared(pool, distance.schema.types[attribute].unpack)
    holders, (rules, parameters) = Holders.of(segment, attribute, revision, allowed), search.rules()
    others = np.flatnonzero(weights.any(axis=0) & (np.arange(weights.shape[1]) != place))
    template, found, rule_count = templates.template_of(segment, distance), [], len(request.rules)
    numbers = template.numbers(queries.columns(template.attributes)) if len(others) else None
    for number, (query, weight) in enumerate(zip(queries, own_weights.tolist(), strict=True)):
        text, costs = query.anchors[0].values[attribute] if weight else "", (NO_TERMS, parameters)
        if numbers is not None and weight:
            costs = template.filled(numbers, number, others, weights[number] / weight)
        own = Rules(rules[number * rule_count : (number + 1) * rule_count], parameters)
        found.append(best_matches(measure, text, index, holders, k + _SPARE, own, costs))
    each_rows, scores, merits = zip(*found, strict=True)
    rows, counts = np.concatenate(each_rows), np.array([*map(len, each_rows)])
    owners, local = merge.owners(counts), np.zeros((len(rows), weights.shape[1]))
    scanned += len(rows)
    if len(others):
        local = templates.local_distances_of(segment, distance, queries, owners, rows)
    local[:, place] = measure.of_scores(np.concatenate(scores))
    # The sums are made and rounded as in the kernel, so that cases tie here if they tie there.
    totals = (local * weights[owners]).cumsum(axis=1)[:, -1].round(12)
    # A case without text has the local distance `missing`, so no bound may exceed that.
    bounds = own_weights * np.minimum(measure.of_scores(np.array(merits)), measure.missing)
    order = np.lexsort((segment.created[rows], totals, owners))
    return Hits(counts, totals[order], rows[order]), bounds.round(12)


def _on_words(distance: Distance, weights: Floats) -> tuple[int, Any]:
    """The measure on words that the queries use, and its place."""
    found = [each for each in enumerate(distance.measures.values()) if isinstance(each[1], OnWords)]
    return max(found, key=lambda each: weights[:, each[0]].any()) if found[1:] else found[0]
