"""Explains each hit's distance, measure by measure."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import chain
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, StillCompiling
from likewise_server.models.model import rescaled
from likewise_server.runtime.pacing import paced
from likewise_server.search import merge, penalties, templates
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.cases import Selection
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Explanation, Hits
from likewise_server.search.validation import Anchor, CheckedRequest


def explained(request: CheckedRequest, queries: CheckedQueries, hits: Hits) -> list[Explanation]:
    """Explains each query's hits.

    For a query with several examples, the numbers are means over the examples, and each query value
    is a list with one entry for each example.
    """
    distance, found, end = request.distance, [], 0
    names, measures = [*distance.measures], [*distance.measures.values()]
    used = [[distance.used_by(a.values, a.include_missing) for a in q.anchors] for q in queries]
    selection = request.cases.select(hits.positions)
    read = {p: measures[p].attributes for p in {*chain.from_iterable(chain.from_iterable(used))}}
    columns = selection.all_values([*{*chain.from_iterable(read.values())}])
    values = {place: _values_in(columns, attributes) for place, attributes in read.items()}
    together = _by_kernel(request, queries, selection, hits)
    for query, each, count in paced(zip(queries, used, hits.counts.tolist(), strict=True)):
        own, anchors = slice(end, end := end + count), query.anchors
        places = sorted({*chain.from_iterable(each)}) if each[1:] else each[0]
        if together:
            local, weights, shares = together[0][own], anchors[0].weights, together[1][own]
        else:
            lone = Hits(np.array([count]), hits.distances[own], hits.positions[own])
            local, weights, shares = _by_numpy(request, anchors, each, lone)
        if len(places) < len(names):
            local, weights, shares = local[:, places], weights[places], shares[:, places]
        asked = [
            [_value_in(anchor.given, read[place]) for place in its]
            if len(its) == len(places)
            else [_value_in(anchor.given, read[p]) if p in its else None for p in places]
            for anchor, its in zip(anchors, each, strict=True)
        ]
        explanation = Explanation(
            [*map(names.__getitem__, places)],
            [*map(_listed, zip(*asked, strict=True))] if asked[1:] else asked[0],
            [values[place][own] for place in places],
            weights.tolist(),
            local,
            shares,
            [*map(read.__getitem__, places)],
        )
        found.append(
            _with_penalties(explanation, request, hits.positions[own])
            if request.penalties
            else explanation
        )
    return found


def _with_penalties(plain: Explanation, request: CheckedRequest, positions: Ints) -> Explanation:
    """If any of the hits has a penalty, adds that as one more measure, which has no weight."""
    assert request.penalties
    if not (amounts := request.penalties.at(positions)).any():
        return plain
    return Explanation(
        [*plain.measures, penalties.NAME],
        [*plain.query_values, None],
        [*plain.case_values, request.penalties.notes_at(positions)],
        [*plain.weights, 0.0],
        np.column_stack([plain.distances, amounts]),
        np.column_stack([plain.shares, amounts]),
        [*plain.attributes, [penalties.NAME]],
    )


def _by_kernel(
    request: CheckedRequest, queries: CheckedQueries, selection: Selection, hits: Hits
) -> tuple[Floats, Floats] | None:
    """All the hits' local distances and shares, as [hit, measure], if the kernel gives them."""
    distance = request.distance
    is_simple = queries.is_plain and distance.has_fixed_terms and distance.model.has_distance
    if not is_simple or any(query.anchors[0].include_missing for query in queries):
        return None
    local, owners = np.zeros((selection.count, len(distance.measures))), merge.owners(hits.counts)
    try:
        for segment, rows, at in selection.parts:
            local[at] = templates.local_distances_of(segment, distance, queries, owners[at], rows)
    except StillCompiling:
        return None
    weights = queries.weights()[owners]
    return local, distance.model.shares(local * (weights > 0), weights)


def _by_numpy(
    request: CheckedRequest, anchors: Sequence[Anchor], used: list[list[int]], hits: Hits
) -> tuple[Floats, Floats, Floats]:
    """One query's local distances, weights and shares."""
    distance, selection, each = request.distance, request.cases.select(hits.positions), []
    for anchor, places in zip(anchors, used, strict=True):
        gaps = gaps_to(distance, request.parts(anchor), selection)
        shares = distance.shares(places, anchor.weights, gaps)
        # Such a model reports a hit's rank as its distance, so the shares must sum to that.
        if not distance.model.has_distance:
            shares[:, places] += 1e-12
            shares *= (hits.distances / shares.sum(axis=1))[:, None]
        each.append((gaps.local, shares))
    return _means(anchors, used, each) if each[1:] else (gaps.local, anchor.weights, shares)


def _means(
    anchors: Sequence[Anchor], used: list[list[int]], each: list[tuple[Floats, Floats]]
) -> tuple[Floats, Floats, Floats]:
    """Averages the local distances, the weights and the shares over a query's examples.

    A measure's local distances count by its weight for each example, or equally if those are all 0.
    """
    local, shares = map(np.array, zip(*each, strict=True))
    weights = np.array([anchor.weights for anchor in anchors])
    is_used = [np.isin(np.arange(weights.shape[1]), places) for places in used]
    counts = rescaled(weights.T, np.transpose(is_used)).T
    return (local * counts[:, None]).sum(axis=0), weights.mean(axis=0), shares.mean(axis=0)


def _value_in(values: Mapping[str, Any], attributes: Sequence[str]) -> Any:
    return _listed(map(values.get, attributes)) if attributes[1:] else values.get(attributes[0])


def _values_in(columns: Mapping[str, list[Any]], attributes: Sequence[str]) -> list[Any]:
    if attributes[1:]:
        return [*map(_listed, zip(*map(columns.__getitem__, attributes), strict=True))]
    return columns[attributes[0]]


def _listed(values: Iterable[Any]) -> list[Any]:
    """Makes a list of values. A list travels as JSON, so dates become text."""
    return [value.isoformat() if isinstance(value, date) else value for value in values]
