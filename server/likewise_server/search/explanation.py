"""Explains each hit's distance, measure by measure."""

from collections.abc import Sequence
from typing import Any

from likewise_server.search.gaps import gaps_to
from likewise_server.search.request import Contribution, Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest


def explained(request: CheckedRequest, query: CheckedQuery, hits: Hits) -> list[list[Contribution]]:
    distance, parts = request.distance, request.parts(query)
    selection = request.cases.select(hits.positions)
    gaps = gaps_to(distance, parts, selection)
    shares = distance.shares(parts, gaps)
    if not distance.model.has_distance:  # its hits report their place, so split that instead
        shares[:, [part.place for part in parts]] += 1e-12
        shares *= (hits.distances / shares.sum(axis=1))[:, None]
    explanations: list[list[Contribution]] = [[] for _ in hits.positions]
    for place, name, measure, _, weight in parts:
        asked = _one_or_list([query.given.get(attribute) for attribute in measure.attributes])
        rows = zip(*map(selection.values, measure.attributes), strict=True)
        for hit, values in enumerate(rows):
            local, share = float(gaps.local[hit, place]), float(shares[hit, place])
            explanations[hit].append(
                Contribution(name, asked, _one_or_list(values), local, weight, share)
            )
    return explanations


def _one_or_list(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else list(values)
