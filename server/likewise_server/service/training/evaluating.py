"""Reports how well a model predicts held-out cases, with and without any leak."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, listing, show
from likewise_server.learning.leaks import leaks_in
from likewise_server.learning.learner import registration_of
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.models.distance import Distance
from likewise_server.reuse.evaluation import CASES, KS, Evaluation
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, bytes_needed, fold_distances
from likewise_server.reuse.methods import default_k
from likewise_server.reuse.report import Report
from likewise_server.reuse.scores import Scores
from likewise_server.reuse.segments import attribute_for
from likewise_server.search.request import Snapshot
from likewise_server.service.queries.prediction import check_coverage, solution_of
from likewise_server.service.queries.reports import in_segments, is_start, on_nominal_solutions
from likewise_server.service.training import jobs
from likewise_server.service.training.jobs import Job
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, solved_cases, with_everyone
from likewise_server.service.writes.fitting import starting_model

_SUSPICIOUS, _FEWEST_TO_SUSPECT = 0.02, 100  # a share of the baseline's error; held-out cases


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
        return in_segments(report, base.cases.select(positions).values(name), name, base)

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
        evaluation = evaluation_of(base, distances, version.model.fold_count)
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
            by_k[k] if is_start(base, version) else evaluation.scores([base.starting_distance]),
            evaluation.baseline,
            evaluation.held(predictions, coverage),
            {k: scores.error for k, scores in by_k.items()},
            remarks=[*on_nominal_solutions(base)],
        )
        cases = solved_cases(base, held_out.solved)
        if cases is None or not (leaks := leaks_in(cases)):
            return replace(report, remarks=[*_on_perfection(report, distances[0]), *report.remarks])
        names = [name for leak in leaks for name in leak.attributes]
        scores = self._without(names, base, cases, evaluation, distances[0].has_learned_solution)
        formulas, them = ", and from ".join(leak.formula for leak in leaks), listing(names)
        remark = (
            f"But {show(solution)} can be all but read off from {formulas}. If a new case will not "
            f"have {them}, expect an error of {_spelt(scores)}"
            + (f" and not {_spelt(report.live)}." if scores.error > report.live.error else ".")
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
            everyone = with_everyone(cases, evaluation.held_out.solved).everyone
            everyone = everyone and replace(everyone, measures=measures)
            rest = replace(cases, measures=measures, start=start, everyone=everyone)
            models = self._processes.run(base.name, jobs.base_fold_models, rest)
        return evaluation.scores(fold_distances(Distance(base.schema, measures, start), models))


def evaluation_of(
    base: CaseBase, distances: Sequence[Distance], most_folds: int, most: int = CASES
) -> Evaluation | None:
    """Holds out as many cases as the slowest of the distances allows. None if they are too few."""
    snapshot = Snapshot(base.name, base.cases, distances[0])
    count = affordable(most, base.cases, [base.starting_distance, *distances])
    reserve(bytes_needed(snapshot, count, [*KS, default_k(distances[0])]), "The evaluation")
    held_out = HeldOut.of(
        snapshot, Solved.of(base.cases, base.starting_distance, most_folds), count
    )
    return Evaluation(held_out) if len(held_out) >= FEWEST_CASES else None


def _on_perfection(report: Report, distance: Distance) -> Iterator[str]:
    """Warns of a leak by a rule that is none of the formulas that are tried."""
    is_judged = report.baseline.error > 0 and len(report.ids) >= _FEWEST_TO_SUSPECT
    if is_judged and report.live.error < _SUSPICIOUS * report.baseline.error:
        by_weight = sorted(zip(distance.model.weights, distance.measures, strict=True))[::-1]
        yield (
            "The error is unusually small. Check that a new case will have what counts most, such "
            f"as {listing(name for _, name in by_weight[:3])}."
        )


def _spelt(scores: Scores) -> str:
    if not scores.is_numeric:
        return f"{scores.error:.1%}"
    return f"{scores.error:,.0f}" if 100 <= scores.error < 1e15 else f"{scores.error:.3g}"
