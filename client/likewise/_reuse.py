"""Plans that predict a solution and that cluster cases, and their results."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from likewise import _columns, _rows
from likewise._hits import Batch, Hit, hits_in
from likewise._lazy import lazy
from likewise._plans import Plan, Scope, rpc_on
from likewise._retrieval import examples_of, options_of, queries_of, rules_of
from likewise._values import Ids, Values, decode, json_text
from likewise.v1 import reuse_pb2 as pb

Method = Literal["vote", "mean", "median", "nearest", "weighted_vote", "learned"]


@lazy("hits")
@dataclass(frozen=True, slots=True)
class Prediction:
    """The solution that the nearest solved cases, `hits`, suggest; None if there are none.

    A vote gives each solution's `shares` (a list or dict as its JSON text). A mean or a median
    gives the `spread` of the solutions around it.

    With a `coverage`, a number has an `interval` and a vote has `candidates`, which hold the truth
    that often. `novelty` is the share of the solved cases that lie nearer to their own nearest.
    With too few solved cases to tell, the three are None.

    `tied` cases are as near as the last hit. They all count, so there may be more than k hits.
    `outliers` has the ids of the hits that count little, for being far off the others.
    `time` is when it is for: the query's time or, under a learned model, else the latest case's.
    """

    value: Any
    method: str
    shares: dict[Any, float]
    spread: float | None
    hits: list[Hit]
    model_version: int
    revision: int
    interval: tuple[float, float] | None = None
    candidates: list[Any] | None = None
    novelty: float | None = None
    tied: int = 0
    outliers: list[str] = field(default_factory=list)
    time: Any = None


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
    method: Method | None = None,
    like: Ids | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    where: Values | None = None,
    earlier: bool = False,
    within: Values | None = None,
    exclude: Ids | None = None,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    explain: bool = False,
    coverage: float | None = None,
    timeout: float | None = None,
) -> Plan[Prediction]:
    """The solution of the k nearest cases that have one. The options are those of `retrieve`.

    A model from `train("solutions")` has its own k, weights and adjustments. Under any other,
    numbers give their mean weighted by 1 / distance, classes a vote weighted so, and prose comes
    from the nearest case. `coverage`, such as 0.9, asks for an interval or for candidates.
    """
    call = rpc_on(
        self,
        "Predict",
        timeout,
        **examples_of(like, unlike),
        k=k,
        radius=radius,
        model=model,
        method=method,
        explain=explain,
        coverage=coverage,
        **options_of(where, boost, weights, None),
        **rules_of(earlier, within, exclude),
    )
    call.query = query
    reply = yield call
    return reply if isinstance(reply, Prediction) else prediction_in(reply)


def predict_many(
    self: Scope,
    queries: _rows.Rows = None,
    k: int | None = None,
    *,
    method: Method | None = None,
    like: Ids | Iterable[Ids] | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    where: Values | None = None,
    earlier: bool = False,
    within: Values | None = None,
    exclude: Ids | None = None,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    explain: bool = False,
    coverage: float | None = None,
    hits: bool = True,
    timeout: float | None = None,
) -> Plan[list[Prediction]]:
    """One prediction for each query, or for each id in `like`, from one snapshot and one model.

    The queries take any form that rows do. The options are those of `predict`. With `hits=False`
    the predictions have no hits, which is much quicker.
    """
    call = rpc_on(
        self,
        "BatchPredict",
        timeout,
        **queries_of(queries, like, unlike),
        hits=None if hits else False,
        k=k,
        radius=radius,
        model=model,
        method=method,
        explain=explain,
        coverage=coverage,
        **options_of(where, boost, weights, None),
        **rules_of(earlier, within, exclude),
    )
    reply = yield call
    return reply.results if isinstance(reply, Batch) else [*map(prediction_in, reply.predictions)]


def prediction_in(reply: pb.PredictResponse) -> Prediction:
    return Prediction(
        value=decode(reply.value),
        method=reply.method,
        time=decode(reply.time),
        shares={as_key(decode(vote.value)): vote.share for vote in reply.votes},
        spread=reply.spread if reply.HasField("spread") else None,
        hits=[*hits_in(columns)] if (columns := reply.hits).ids else [],
        model_version=reply.model_version,
        revision=reply.revision,
        interval=(reply.interval.low, reply.interval.high) if reply.HasField("interval") else None,
        candidates=[decode(one) for one in reply.candidates] or None,
        novelty=reply.novelty if reply.HasField("novelty") else None,
        tied=reply.tied,
        outliers=reply.outliers[:],
    )


def as_key(value: Any) -> Any:
    """A value for use as a key. A list or a dict becomes its JSON text."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def next_attributes(
    self: Scope,
    query: Values | None = None,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[list[str]]:
    """The compared attributes that `query` does not name, the most useful one to ask for first.

    Give None for one that was asked for in vain.
    """
    call = rpc_on(self, "NextAttributes", timeout, model=model, where=json_text(where, "where"))
    call.query = query
    return list((yield call).attributes)


def cluster(
    self: Scope,
    count: int,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[Clustering]:
    """Groups the cases that pass the filter into so many clusters, under the live model."""
    call = rpc_on(
        self, "Cluster", timeout, count=count, model=model, where=json_text(where, "where")
    )
    reply = yield call
    return Clustering(
        labels=dict(zip(reply.ids, reply.labels, strict=True)),
        medoids=reply.medoids[0].texts[:],
        typical=_columns.decode_cases(reply.medoids),
        sizes=reply.sizes[:],
        spreads=reply.spreads[:],
        model_version=reply.model_version,
        revision=reply.revision,
    )
