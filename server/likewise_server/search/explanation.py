"""Explains each hit's distance, measure by measure."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from likewise_server.search.gaps import gaps_to
from likewise_server.search.request import Contribution, Hits
from likewise_server.search.validation import Anchor, CheckedQuery, CheckedRequest


def explained(request: CheckedRequest, query: CheckedQuery, hits: Hits) -> list[list[Contribution]]:
    each = [_from_anchor(request, anchor, hits) for anchor in query.anchors]
    if len(each) == 1:
        return each[0]
    return [_mean(request, explanations) for explanations in zip(*each, strict=True)]


def _from_anchor(request: CheckedRequest, anchor: Anchor, hits: Hits) -> list[list[Contribution]]:
    distance, parts = request.distance, request.parts(anchor)
    selection = request.cases.select(hits.positions)
    gaps = gaps_to(distance, parts, selection)
    shares = distance.shares(parts, gaps)
    if not distance.model.has_distance:  # its hits report their place, so split that instead
        shares[:, [part.place for part in parts]] += 1e-12
        shares *= (hits.distances / shares.sum(axis=1))[:, None]
    explanations: list[list[Contribution]] = [[] for _ in hits.positions]
    for place, name, measure, _, weight in parts:
        asked = _one_or_list([anchor.given.get(attribute) for attribute in measure.attributes])
        rows = zip(*map(selection.values, measure.attributes), strict=True)
        for hit, values in enumerate(rows):
            local, share = float(gaps.local[hit, place]), float(shares[hit, place])
            explanations[hit].append(
                Contribution(name, asked, _one_or_list(values), local, weight, share)
            )
    return explanations


def _mean(request: CheckedRequest, each: Sequence[list[Contribution]]) -> list[Contribution]:
    """Of one hit's explanations. The query's value becomes a list, with one for each example."""
    by_measure = [{part.measure: part for part in explanation} for explanation in each]
    means = []
    for name in request.distance.measures:
        if parts := [own[name] for own in by_measure if name in own]:
            asked = [own[name].query_value if name in own else None for own in by_measure]
            weights, share = [part.weight for part in parts], sum(part.share for part in parts)
            local = fmean([part.distance for part in parts], weights if any(weights) else None)
            weight, share = sum(weights) / len(each), share / len(each)
            means.append(Contribution(name, asked, parts[0].case_value, local, weight, share))
    return means


def _one_or_list(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else list(values)
