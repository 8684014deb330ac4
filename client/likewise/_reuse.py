"""Plans that predict a solution and that cluster cases, and their results."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from likewise import _columns
from likewise._plans import Plan, Rpc, Scope, message
from likewise._retrieval import Hit, hits_of, options_of
from likewise._values import Id, Values, decode, encode_map, id_text
from likewise.v1 import reuse_pb2 as pb


@dataclass(frozen=True, slots=True)
class Prediction:
    """The solution that the nearest solved cases, `hits`, suggest; None if there are none.

    A vote gives each solution's `shares` (a list or dict as its JSON text). A mean or a median
    gives the `spread` of the solutions around it.
    """

    value: Any
    method: str
    shares: dict[Any, float]
    spread: float | None
    hits: list[Hit]
    model_version: int
    revision: int


@dataclass(frozen=True, slots=True)
class Clustering:
    """`labels` gives each case's id its cluster's number: from 0, the largest first.

    For each cluster, `medoids` has the id of its most typical case and `typical` that whole case,
    `sizes` its number of cases, and `spreads` their mean distance from it.
    """

    labels: dict[str, int]
    medoids: list[str]
    typical: list[dict[str, Any]]
    sizes: list[int]
    spreads: list[float]
    model_version: int
    revision: int


def predict(
    self: Scope,
    query: Values | None = None,
    k: int | None = None,
    *,
    method: Literal["vote", "mean", "median", "nearest"] | None = None,
    like: Id | None = None,
    radius: float | None = None,
    where: Values | None = None,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    explain: bool = False,
    timeout: float | None = None,
) -> Plan[Prediction]:
    """The solution of the k nearest cases that have one. The options are those of `retrieve`.

    By default, numbers give their mean weighted by 1 / distance, and other solutions a vote.
    """
    request = message(
        pb.PredictRequest,
        case_base=self.name,
        profile=self._profile,
        like=None if like is None else id_text(like),
        k=k,
        radius=radius,
        model=model,
        method=method,
        explain=explain,
        **options_of(where, boost, weights, None),
    )
    if query is not None:
        encode_map(query, request.query, "The query")
    reply = yield Rpc("Predict", request, timeout)
    return Prediction(
        value=decode(reply.value),
        method=reply.method,
        shares={_key(decode(vote.value)): vote.share for vote in reply.votes},
        spread=reply.spread if reply.HasField("spread") else None,
        hits=list(hits_of(reply.hits)),
        model_version=reply.model_version,
        revision=reply.revision,
    )


def _key(value: Any) -> Hashable:
    return value if isinstance(value, Hashable) else json.dumps(value)


def cluster(
    self: Scope,
    count: int,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[Clustering]:
    """Groups the cases that pass the filter into so many clusters, under the live model."""
    request = message(
        pb.ClusterRequest,
        case_base=self.name,
        profile=self._profile,
        count=count,
        model=model,
        **options_of(where, None, None, None),
    )
    reply = yield Rpc("Cluster", request, timeout)
    return Clustering(
        labels=dict(zip(reply.ids, reply.labels, strict=True)),
        medoids=reply.medoids[0].texts[:],
        typical=_columns.decode_cases(reply.medoids),
        sizes=reply.sizes[:],
        spreads=reply.spreads[:],
        model_version=reply.model_version,
        revision=reply.revision,
    )
