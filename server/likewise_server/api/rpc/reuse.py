"""The calls that put retrieval to use: dialogue, evaluation and clustering."""

from typing import Any

from likewise.v1 import reuse_pb2 as pb
from likewise_server.api.rpc.feedback import source_message
from likewise_server.api.rpc.retrieval import read_queries
from likewise_server.api.values import (
    optional,
    read_batch,
    read_json,
    read_values,
    write_columns,
    write_value,
)
from likewise_server.cases.batches import as_list
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument
from likewise_server.reuse.report import Report
from likewise_server.search.request import Options, Query
from likewise_server.service.monitoring.shifts import moved_attributes
from likewise_server.service.queries.clustering import cluster
from likewise_server.service.queries.dialogue import next_attributes
from likewise_server.service.queries.given_cases import on_given
from likewise_server.service.queries.prediction import solution_of
from likewise_server.service.queries.reads import as_rows
from likewise_server.service.queries.relevance import on_queries
from likewise_server.service.service import Service
from likewise_server.service.training import verdicts
from likewise_server.service.training.sources import Sources

_DEFAULT_COVERAGE = 0.9
_MOST_SOURCES = 1000


class ReuseCalls:
    def __init__(self, service: Service) -> None:
        self._journal, self._evaluator = service.journal, service.evaluator
        self._comparer = service.comparer

    def NextAttributes(self, request: pb.NextAttributesRequest) -> pb.NextAttributesResponse:
        state, query = self._journal.state, Query.of(read_values(request.query))
        names = next_attributes(
            state.case_base(request.case_base), query, _filter_and_model(request)
        )
        return pb.NextAttributesResponse(attributes=names, revision=state.revision)

    def Evaluate(self, request: pb.EvaluateRequest) -> pb.EvaluateResponse:
        queries, state = read_queries(request), self._journal.state
        base, model = state.case_base(request.case_base), optional(request, "model")
        if queries or request.relevant:
            if request.cases or request.by:
                raise InvalidArgument(
                    "cases and by are not for an evaluation on queries.", "queries"
                )
            options = _filter_and_model(request, optional(request, "k"))
            relevant = [each.ids for each in request.relevant]
            version, found, starting = on_queries(base, queries, relevant, options)
            scores = found._asdict() | {f"starting_{n}": s for n, s in starting._asdict().items()}
            return pb.EvaluateResponse(
                **scores, count=len(queries), model_version=version, revision=state.revision
            )
        if request.HasField("k") or request.where:
            raise InvalidArgument(
                "k and where are for an evaluation on queries. Give those too.", "queries"
            )
        coverage = optional(request, "coverage", _DEFAULT_COVERAGE)
        response = pb.EvaluateResponse(revision=state.revision)
        has_answers = base.profile(request.profile).answer_count > 0
        if base.schema.solution or request.cases or request.by or not has_answers:
            solution_of(base)
            scored = base.version(request.profile, model)
            if request.cases:
                columns = {name: as_list(each) for name, each in read_batch(request.cases).items()}
                report = on_given(base, scored, as_rows(columns), coverage, request.by)
            else:
                report = self._evaluator.on_held_out(base, scored, coverage, request.by)
            _write_report(response, report, request.with_predictions)
            if not request.cases:
                _write_live(response, base)
        if has_answers:
            sources = self._comparer.sources(base, request.profile)
            _write_feedback(response, base, base.version(request.profile, model), sources)
        return response

    def Cluster(self, request: pb.ClusterRequest) -> pb.ClusterResponse:
        state = self._journal.state
        base, where = state.case_base(request.case_base), read_json(request.where, "where")
        model = optional(request, "model")
        fields = cluster(base, request.count, request.profile, model, where)._asdict()
        medoids = fields.pop("medoids")
        response = pb.ClusterResponse(**fields, revision=state.revision)
        write_columns(response.medoids, medoids)
        return response


def _filter_and_model(request: Any, k: int | None = None) -> Options:
    where, model = read_json(request.where, "where"), optional(request, "model")
    return Options(k=k, where=where, profile=request.profile, model=model)


def _write_report(response: pb.EvaluateResponse, report: Report, with_predictions: bool) -> None:
    (verdict, summary), ratios = report.verdict, report.ratios
    figures = pb.EvaluateResponse(
        model_version=report.model_version,
        count=len(report.ids),
        split=report.split,
        split_summary=verdicts.ON_SPLITS.get(report.split or ""),
        metric=report.live.metric,
        error=report.live.error,
        starting_error=report.start.error,
        baseline_error=report.baseline.error,
        relative_error=report.relative_error,
        ratios=ratios and pb.Ratios(**ratios._asdict()),
        leaks=report.leaks,
        error_without_leaks=report.without_leaks.error if report.without_leaks else None,
        by_k=[pb.ErrorAtK(k=k, error=error) for k, error in report.by_k.items()],
        coverage=report.coverage,
        verdict=verdict,
        summary=" ".join([summary, *report.remarks]),
    )
    response.MergeFrom(figures)
    for value, coverage in report.coverage_by_class:
        write_value(response.coverage_by_class.add(coverage=coverage).value, value)
    listed = report.predictions if with_predictions else []
    for messages, cases in ((response.worst, report.worst), (response.predictions, listed)):
        for case_id, solution, predicted in cases:
            message = messages.add(id=case_id)
            write_value(message.solution, solution)
            write_value(message.predicted, predicted)
    for value, own in report.segments:
        segment = response.segments.add()
        write_value(segment.value, value)
        _write_report(segment.report, own, False)


def _write_live(response: pb.EvaluateResponse, base: CaseBase) -> None:
    live = base.live
    figures = pb.Live(
        count=len(live.scores),
        error=live.mean("error"),
        baseline_error=live.mean("baseline_error"),
        coverage=live.mean("held"),
        expected_error=live.mean("expected"),
        is_high=live.is_high,
    )
    for run in live.runs():
        figures.history.add(
            time=run.scores[-1].time,
            count=len(run.scores),
            error=run.mean("error"),
            expected_error=run.mean("expected"),
        )
    response.live.CopyFrom(figures)
    for name, shift in moved_attributes(base).items():
        response.moved.add(attribute=name, shift=shift)
    if live.is_high:
        response.summary += " But on the latest solved cases, the error was clearly higher."


def _write_feedback(
    response: pb.EvaluateResponse, base: CaseBase, version: Version, sources: Sources
) -> None:
    """Adds what the feedback shows. It gives the verdict only if the solutions gave none."""
    if not response.verdict:
        response.verdict, response.summary = verdicts.on_feedback(base, version)
        response.model_version, response.count = version.number, version.feedback_count
    response.summary = f"{response.summary} {verdicts.on_sources(sources)}".strip()
    response.evidence = sources.evidence
    worst_first = sorted(sources.each, key=lambda source: source.reliability)
    response.sources.extend(map(source_message, worst_first[:_MOST_SOURCES]))
