"""Explains each hit's distance, measure by measure."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, StillCompiling
from likewise_server.models.model import Gaps, rescaled
from likewise_server.search import templates
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.cases import Selection
from likewise_server.search.request import Explanation, Hits
from likewise_server.search.validation import Anchor, CheckedQuery, CheckedRequest


def explained(request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Explanation:
    """Explains one query's hits.

    For a query with several examples, the numbers are means over the examples, and each query value
    is a list with one entry for each example.
    """
    distance, anchors = request.distance, query.anchors
    selection = request.cases.select(hits.positions)
    used = [distance.used_by(anchor.values, anchor.include_missing) for anchor in anchors]
    each = [
        _from_anchor(request, anchor, places, selection, hits)
        for anchor, places in zip(anchors, used, strict=True)
    ]
    (local, shares), weights, places = each[0], anchors[0].weights, used[0]
    if each[1:]:
        local, weights, shares = _means(anchors, used, each)
        places = sorted({place for own in used for place in own})
    names, measures = [*distance.measures], [*distance.measures.values()]
    read = [measures[place].attributes for place in places]
    asked = [
        [_value_in(anchor.given, attributes) if place in own else None
         for place, attributes in zip(places, read, strict=True)]
        for anchor, own in zip(anchors, used, strict=True)
    ]  # fmt: skip
    columns = selection.all_values([name for attributes in read for name in attributes])
    return Explanation(
        [names[place] for place in places],
        [*map(_listed, zip(*asked, strict=True))] if asked[1:] else asked[0],
        [_values_in(columns, attributes) for attributes in read],
        weights.take(places).tolist(),
        local.take(places, axis=1).ravel().tolist(),
        shares.take(places, axis=1).ravel().tolist(),
        read,
    )


def _from_anchor(
    request: CheckedRequest,
    anchor: Anchor,
    places: list[int],
    selection: Selection,
    hits: Hits,
) -> tuple[Floats, Floats]:
    """The local distances and the shares, each [hit, measure]."""
    gaps = _gaps(request, anchor, selection)
    shares = request.distance.shares(places, anchor.weights, gaps)
    # Such a model reports a hit's rank as its distance, so the shares must sum to that.
    if not request.distance.model.has_distance:
        shares[:, places] += 1e-12
        shares *= (hits.distances / shares.sum(axis=1))[:, None]
    return gaps.local, shares


def _gaps(request: CheckedRequest, anchor: Anchor, selection: Selection) -> Gaps:
    """Computes the local distances, in the kernel if possible: numpy is slow for a few hits."""
    distance = request.distance
    if request.is_plain and distance.has_fixed_terms and not anchor.include_missing:
        gaps = Gaps(*np.zeros((2, selection.count, len(distance.measures))))
        with suppress(StillCompiling):
            for segment, rows, at in selection.parts:
                gaps.local[at] = templates.local_distances(segment, distance, anchor.values, rows)
            return gaps
    return gaps_to(distance, request.parts(anchor), selection)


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
