"""The plan that scores a model, and its report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from likewise import _rows
from likewise._errors import InvalidArgument
from likewise._plans import Plan, Scope, as_dataclass, message, rpc_on
from likewise._retrieval import queries_of
from likewise._reuse import as_key
from likewise._sources import Source
from likewise._values import Ids, Values, decode, id_texts, json_text
from likewise.v1 import reuse_pb2 as pb


@dataclass(frozen=True, slots=True)
class Miss:
    """A solved case that was predicted badly from the others."""

    id: str
    solution: Any
    predicted: Any


@dataclass(frozen=True, slots=True)
class Ratios:
    """An assessor's ratio study, of the predicted over the true values.

    `cod` is the mean deviation from the `median` ratio, in percent of it. A `prd` above 1, or a
    `prb` below 0, says that dear cases are valued too low beside cheap ones. `within_10` is the
    share of the predictions that are within 10% of the truth.
    """

    median: float
    cod: float
    prd: float
    prb: float
    within_10: float


@dataclass(frozen=True, slots=True)
class LiveRun:
    """The scores of `count` cases that arrived one after another, up to `time` in Unix seconds."""

    time: float
    count: int
    error: float
    expected_error: float


@dataclass(frozen=True, slots=True)
class Live:
    """The scores of the latest `count` solved cases, each predicted just before it was stored.

    `expected_error` is that of the same models on held-out cases, and `is_high` says that `error`
    is clearly above it. `coverage` is that of the 90% intervals or candidates. `history` has
    the same cases in up to 20 runs, the oldest first.
    """

    count: int
    error: float | None
    baseline_error: float | None
    coverage: float | None
    expected_error: float | None
    is_high: bool
    history: list[LiveRun]


@dataclass(frozen=True, slots=True)
class Report:
    """A model's scores on `count` solved cases or queries. Those of the other kind are None.

    On solved cases, `metric` is "mae" or "error_rate". `error` is the model's, `starting_error` the
    first model's, and `baseline_error` that of always answering the median or the commonest
    solution. `by_k` has the error for each k, `coverage` is the share of the truths that intervals
    or candidates held, and `worst` are the worst misses. `verdict` is "nothing" if nothing was
    learned that beats the baseline, and otherwise "better" or "worse" than the first model, or
    "unclear"; `summary` says so in a sentence.

    `split` says how the cases were held out: "time", "group" or "random"; `split_summary` says
    so in a sentence. `leaks` are attributes that seem to give the solution away, and
    `error_without_leaks` is the error if they are ignored.
    If all solutions are positive, there are `ratios`, and `relative_error` is the mean of
    |error| / truth. Classes have `coverage_by_class`. With `by`, `segments` has a report for each
    value. Held-out cases come with the `live` scores, and with the attributes that have `moved` in
    the latest cases or queries, each with its shift from 0 to 1.

    On queries, there are `recall`, `mrr` and `ndcg` at k, and the first model's beside them.

    With feedback, and not on queries, `evidence` is how sure it is that this is more than chance,
    and `sources` has the least reliable first. Without a solution, the verdict is on the feedback.
    """

    model_version: int
    count: int
    metric: str | None = None
    error: float | None = None
    starting_error: float | None = None
    baseline_error: float | None = None
    by_k: dict[int, float] = field(default_factory=dict)
    coverage: float | None = None
    worst: list[Miss] = field(default_factory=list)
    verdict: str | None = None
    summary: str | None = None
    recall: float | None = None
    mrr: float | None = None
    ndcg: float | None = None
    starting_recall: float | None = None
    starting_mrr: float | None = None
    starting_ndcg: float | None = None
    evidence: float | None = None
    sources: list[Source] = field(default_factory=list)
    split: str | None = None
    relative_error: float | None = None
    leaks: list[str] = field(default_factory=list)
    error_without_leaks: float | None = None
    ratios: Ratios | None = None
    coverage_by_class: dict[Any, float] = field(default_factory=dict)
    segments: dict[Any, "Report"] = field(default_factory=dict)
    live: Live | None = None
    moved: dict[str, float] = field(default_factory=dict)
    split_summary: str | None = None


def evaluate(
    self: Scope,
    queries: _rows.Rows = None,
    relevant: Iterable[Ids] | None = None,
    k: int | None = None,
    *,
    cases: _rows.Rows = None,
    by: str | None = None,
    like: Ids | None = None,
    where: Values | None = None,
    coverage: float | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[Report]:
    """Scores the live model, or the version `model`, on solved cases that it did not learn from.

    Those are held out, or else the given `cases`, which are not stored. `by` names an attribute, to
    get the figures for each of its values or months too. Without a solution, it judges the model by
    the feedback.

    With `queries` or `like`, and the ids of the `relevant` cases for each, it scores their top k.
    """
    on_queries = queries is not None or like is not None
    lists = [] if relevant is None else [message(pb.Relevant, ids=id_texts(r)) for r in relevant]
    if on_queries != bool(lists):
        raise InvalidArgument("Give queries and, as relevant, a list of ids for each; or neither.")
    columns = [] if cases is None else _rows.all_columns(cases)
    if cases is not None and not columns:
        raise InvalidArgument("cases is empty. Give one or more solved cases.")
    call = rpc_on(
        self,
        "Evaluate",
        timeout,
        **(queries_of(queries, like) if on_queries else {}),
        relevant=lists,
        cases=columns,
        by=by,
        k=k,
        coverage=coverage,
        model=model,
        where=json_text(where, "where"),
    )
    return _report((yield call))


def _report(reply: pb.EvaluateResponse) -> Report:
    scores = {field.name: value for field, value in reply.ListFields() if field.has_presence}
    if "ratios" in scores:
        scores["ratios"] = as_dataclass(Ratios, reply.ratios)
    if "live" in scores:
        history = [as_dataclass(LiveRun, run) for run in reply.live.history]
        scores["live"] = as_dataclass(Live, reply.live, history=history)
    return Report(
        model_version=reply.model_version,
        count=reply.count,
        by_k={one.k: one.error for one in reply.by_k},
        worst=[Miss(one.id, decode(one.solution), decode(one.predicted)) for one in reply.worst],
        sources=[as_dataclass(Source, one) for one in reply.sources],
        leaks=reply.leaks[:],
        coverage_by_class={
            as_key(decode(one.value)): one.coverage for one in reply.coverage_by_class
        },
        segments={as_key(decode(one.value)): _report(one.report) for one in reply.segments},
        moved={one.attribute: one.shift for one in reply.moved},
        **scores,
    )
