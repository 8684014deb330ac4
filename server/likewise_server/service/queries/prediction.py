"""Reuse: the solution that the nearest solved cases suggest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show, suggest
from likewise_server.search.request import Query
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, retrieve

METHODS = ("vote", "mean", "median", "nearest")


class Prediction(NamedTuple):
    method: str
    hits: Retrieved
    value: Any = None  # None if no solved case matches
    shares: Sequence[tuple[Any, float]] = ()  # vote: each solution's, the greatest first
    spread: float | None = None  # mean: the weighted deviation; median: the median one


def predict(base: CaseBase, query: Query, retrieval: Retrieval, method: str) -> Prediction:
    solution = base.schema.solution
    if solution is None or not base.fits:
        raise FailedPrecondition(
            f"Case base {show(base.name)} has no solution attribute. Name one in its schema."
        )
    numeric = base.schema.attributes[solution] == "number"
    method = method or ("mean" if numeric else "vote")
    if method not in METHODS:
        hint = suggest(method, METHODS) or f" The methods are {', '.join(METHODS)}."
        raise InvalidArgument(f"There is no method {show(method)}.{hint}", "method")
    if method in ("mean", "median") and not numeric:
        raise InvalidArgument(
            f"The {method} needs numbers, which {show(solution)} is not.", "method"
        )
    solved = {solution: {"$exists": True}}
    where = solved if retrieval.where is None else {"$and": [solved, retrieval.where]}
    hits = retrieve(base, [query], retrieval._replace(where=where, fields=None))
    values = hits.cases[solution]
    if not values:
        return Prediction(method, hits)
    if method == "nearest":
        return Prediction(method, hits, values[0])
    if method == "vote":
        shares = _shares(values, [base.schema.types[solution].encode(v)[1] for v in values])
        return Prediction(method, hits, shares[0][0], shares)
    numbers, distances = np.array(values, float), hits.results.hits.distances
    if method == "median":
        middle = float(np.median(numbers))
        return Prediction(method, hits, middle, spread=float(np.median(np.abs(numbers - middle))))
    weights = 1 / distances if distances.all() else distances == 0  # exact matches decide alone
    if (
        retrieval.options.weights is None
        and not base.version(retrieval.profile, retrieval.model).model.has_distance
    ):
        weights = np.ones(len(numbers))
    mean = float(np.average(numbers, weights=weights))
    return Prediction(
        method, hits, mean, spread=float(np.average((numbers - mean) ** 2, weights=weights)) ** 0.5
    )


def _shares(values: list[Any], keys: list[Any]) -> list[tuple[Any, float]]:
    """A tie goes to the solution of the nearer case."""
    votes: dict[Any, list[Any]] = {}
    for key, value in zip(keys, values, strict=True):
        votes.setdefault(key, []).append(value)
    return [
        (own[0], len(own) / len(values)) for own in sorted(votes.values(), key=len, reverse=True)
    ]
