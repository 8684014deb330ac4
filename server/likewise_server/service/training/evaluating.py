"""Reports how well a model predicts solved cases: held-out ones, or those that a caller gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likewise_server.cases.batches import batch_of, encode, is_blank
from likewise_server.cases.table import Table
from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show
from likewise_server.learning.leaks import leaks_in
from likewise_server.learning.learner import registration_of
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import holds
from likewise_server.reuse.evaluation import CASES, KS, Evaluation
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, bytes_needed, fold_distances
from likewise_server.reuse.methods import default_k, is_numeric
from likewise_server.reuse.report import Report
from likewise_server.reuse.scores import Scores, baseline_of
from likewise_server.reuse.segments import attribute_for, segments_of
from likewise_server.runtime.limits import current_limits
from likewise_server.search.request import Options, Query, Snapshot
from likewise_server.service.queries.prediction import check_coverage, predict, solution_of
from likewise_server.service.training import jobs
from likewise_server.service.training.jobs import Job
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, solved_cases
from likewise_server.service.writes.fitting import starting_model

_GIVEN_AT_ONCE = 500


class Evaluator:
    def __init__(self, training_sets: TrainingSets, processes: TrainingProcesses) -> None:
        self._training_sets, self._processes = training_sets, processes

    def on_held_out(self, base: CaseBase, version: Version, coverage: float, by: str) -> Report:
        solution_of(base)
        check_coverage(coverage)
        name = by and attribute_for(by, base.schema)
        key = "evaluation", base.cases.revision, id(base.schema), id(version), coverage
        report = base.shared.result(key, lambda: self._report(base, version, coverage))
        if not name:
            return report
        positions = base.cases.positions_of(report.ids, base.name, "by")
        return _in_segments(report, base.cases.select(positions).values(name), name, base)

    def fold_distances(self, base: CaseBase, version: Version) -> list[Distance]:
        """Returns a distance for each fold, whose model did not learn from that fold.

        A model that learned from pairs of solved cases stores no fold models, so they are trained
        now.
        """
        if version.learner and registration_of(version.learner).solved_cases == "pairs":
            sets, profile = self._training_sets, base.profile(version.profile)
            if version.solved_count or sets.solved_for(base, profile, version.learner) is not None:
                job = Job(version.learner, sets.without_feedback(base), solved_cases(base))
                models, _ = self._processes.run(base.name, jobs.fold_models, job)
                return fold_distances(base.starting_distance, models)
        return fold_distances(base.distance(base.predicting(version)))

    def _report(self, base: CaseBase, version: Version, coverage: float) -> Report:
        solution, distances = solution_of(base), self.fold_distances(base, version)
        evaluation = evaluation_of(base, distances)
        if evaluation is None:
            raise FailedPrecondition(
                f"An evaluation takes {FEWEST_CASES} different cases that have a {show(solution)}, "
                f"and case base {show(base.name)} has fewer."
            )
        held_out, k = evaluation.held_out, default_k(distances[0])
        by_k, predictions = evaluation.by_k(distances, {*KS, k})
        report = Report(
            version.number,
            solution,
            base.schema.types[solution],
            held_out.solved.split.kind,
            held_out.ids,
            held_out.truths,
            by_k[k],
            by_k[k] if _is_start(base, version) else evaluation.scores([base.starting_distance]),
            evaluation.baseline,
            evaluation.held(predictions, coverage),
            {k: scores.error for k, scores in by_k.items()},
            remarks=[*_on_nominal_solutions(base)],
        )
        cases = solved_cases(base, held_out.solved)
        if cases is None or not (leaks := leaks_in(cases)):
            return report
        names = [name for leak in leaks for name in leak.attributes]
        scores = self._without(names, base, cases, evaluation, distances[0].has_learned_solution)
        formulas, them = ", and from ".join(leak.formula for leak in leaks), listing(names)
        errors = (_spelt(each) for each in (scores, report.live))
        remark = (
            f"But {show(solution)} can be all but read off from {formulas}. If a new case will not "
            f"have {them}, expect an error of {' and not '.join(errors)}."
        )
        return replace(report, leaks=names, without_leaks=scores, remarks=[remark, *report.remarks])

    def _without(
        self,
        names: Sequence[str],
        base: CaseBase,
        cases: SolvedCases,
        evaluation: Evaluation,
        is_learned: bool,
    ) -> Scores:
        """Scores the model that the user would get by ignoring those attributes."""
        measures = {n: m for n, m in cases.measures.items() if not {*m.attributes} & {*names}}
        if not measures:
            return evaluation.baseline
        start, models = starting_model(base.schema, measures), None
        if is_learned:
            rest = replace(cases, measures=measures, start=start)
            models = self._processes.run(base.name, jobs.base_fold_models, rest)
        return evaluation.scores(fold_distances(Distance(base.schema, measures, start), models))


def on_given(
    base: CaseBase, version: Version, rows: Sequence[Mapping[str, Any]], coverage: float, by: str
) -> Report:
    """Scores the predictions that a caller would get for solved cases, which are not stored."""
    solution, schema = solution_of(base), base.schema
    check_coverage(coverage)
    current_limits().check("batch_queries", len(rows), "There are {} cases to score")
    name, kind = by and attribute_for(by, schema), schema.types[solution]
    table = encode(schema, [batch_of([{**row, schema.id_column: None} for row in rows])])
    places = np.flatnonzero(table.column(solution).present)
    if not len(places) or not base.solved_count:
        lacking = "None of the given cases" if base.solved_count else "No stored case"
        raise InvalidArgument(f"{lacking} has a {show(solution)}.", "cases")
    table, stored = table.take(places), base.cases.solved(solution)
    truths, queries = table.column(solution).values(), _queries(table, base)
    guess = baseline_of(
        base.cases.select(stored[:: len(stored) // CASES + 1]).values(solution), kind
    )

    def scored(each: Version, coverage: float | None) -> tuple[Scores, list[bool | None], int]:
        estimates, matched = [guess] * len(truths), 0
        held: list[bool | None] = [None] * len(truths)
        askable = [place for place, query in enumerate(queries) if _can_ask(base, each, query)]
        for start in range(0, len(askable), _GIVEN_AT_ONCE):
            some = askable[start : start + _GIVEN_AT_ONCE]
            found = predict(base, [queries[p] for p in some], Options(), "", coverage, each)
            for place, (_, hits, _, estimate, offered, _) in zip(some, found, strict=True):
                if estimate.value is not None:
                    estimates[place] = estimate._replace(weights=np.zeros(0))
                    matched += not hits.results.hits.distances[0]
                if offered.interval or offered.candidates:
                    held[place] = holds(offered, truths[place], kind)
        return Scores.of(estimates, truths, kind), held, matched

    live, held, matched = scored(version, coverage)
    ids = [rows[place].get(schema.id_column) for place in places.tolist()]
    remarks = [*_on_nominal_solutions(base)]
    if matched > len(truths) / 2:
        remarks.append(
            f"{matched:,} of these cases equal a stored case, so they say little about new ones."
        )
    report = Report(
        version.number,
        solution,
        kind,
        None,
        [str(p + 1 if is_blank(id_) else id_) for p, id_ in zip(places, ids, strict=True)],
        truths,
        live,
        live if _is_start(base, version) else scored(base.starting_version, None)[0],
        Scores.of([guess] * len(truths), truths, kind),
        [*map(bool, held)] if {*held} != {None} else [],
        {default_k(base.distance(base.predicting(version))): live.error},
        remarks=remarks,
    )
    return _in_segments(report, table.column(name).values(), name, base) if name else report


def evaluation_of(
    base: CaseBase, distances: Sequence[Distance], most: int = CASES
) -> Evaluation | None:
    """Holds out as many cases as the slowest of the distances allows. None if they are too few."""
    snapshot = Snapshot(base.name, base.cases, distances[0])
    count = affordable(most, base.cases, [base.starting_distance, *distances])
    reserve(bytes_needed(snapshot, count, [*KS, default_k(distances[0])]), "The evaluation")
    held_out = HeldOut.of(snapshot, Solved.of(base.cases, base.starting_distance), count)
    return Evaluation(held_out) if len(held_out) >= FEWEST_CASES else None


def _queries(table: Table, base: CaseBase) -> list[Query]:
    columns = {
        n: table.column(n).values() for n in base.schema.attributes if n != base.schema.solution
    }
    rows = zip(*columns.values(), strict=True)
    return [
        Query({n: v for n, v in zip(columns, row, strict=True) if v is not None}) for row in rows
    ]


def _can_ask(base: CaseBase, version: Version, query: Query) -> bool:
    measures = base.fits[version.fit].measures.values()
    return any(query.values.keys() >= {*measure.attributes} for measure in measures)


def _in_segments(report: Report, values: Sequence[Any], name: str, base: CaseBase) -> Report:
    segments = segments_of(values, name, base.schema)
    return replace(report, segments=[(value, report.only(rows)) for value, rows in segments])


def _is_start(base: CaseBase, version: Version) -> bool:
    """Whether the version predicts with the schema's own model, apart from rounding errors."""
    model, start = base.predicting(version).model, base.fit.start
    same_rule = version.fit == base.fit.number and model.parameters() == start.parameters()
    return same_rule and np.allclose(model.weights, start.weights, rtol=1e-12, atol=0)


def _on_nominal_solutions(base: CaseBase) -> Iterator[str]:
    solution = solution_of(base)
    if is_numeric(base.starting_distance) and (usual := base.cases.summary(solution)).nominal_count:
        amount = f"{usual.nominal:,.10g}" + " or less" * (usual.nominal > usual.least)
        yield (
            f"In {usual.nominal_count:,} of the cases, {show(solution)} is {amount}, far below the "
            "rest. They count little as hits, but the errors and the intervals include them. If "
            "they are no real solutions, empty them."
        )


def _spelt(scores: Scores) -> str:
    if not scores.is_numeric:
        return f"{scores.error:.1%}"
    return f"{scores.error:,.0f}" if 100 <= scores.error < 1e15 else f"{scores.error:.3g}"
