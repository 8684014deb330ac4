"""Reports how well a model predicts or retrieves, and which learner would do best."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.learning import comparison
from likewise_server.learning.comparison import LearnerComparison, Standing
from likewise_server.learning.learner import registration_of, registrations
from likewise_server.learning.solved_cases import FEWEST_CASES
from likewise_server.learning.splits import random_split
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import FEWEST_TO_JUDGE, judged_part
from likewise_server.models.distance import Distance
from likewise_server.reuse.base_model import obstacle
from likewise_server.reuse.evaluation import CASES, KS, Evaluation, Predicted, Scored
from likewise_server.reuse.held_out import HeldOut, affordable, bytes_needed, fold_distances
from likewise_server.reuse.methods import default_k
from likewise_server.reuse.relevance import Relevance
from likewise_server.search.request import DEFAULT_K, Options, Query, Snapshot
from likewise_server.service.queries import reads
from likewise_server.service.queries.prediction import check_coverage, solution_of
from likewise_server.service.queries.retrieval import retrieve
from likewise_server.service.training import jobs
from likewise_server.service.training.jobs import Job
from likewise_server.service.training.sources import Sources, sources_of
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, solved_cases


class Report(NamedTuple):
    model_version: int
    case_count: int
    metric: str
    error: float
    starting_error: float
    baseline_error: float
    by_k: dict[int, float]
    coverage: float | None
    worst: list[Predicted]
    predictions: list[Predicted]
    verdict: str
    summary: str


class RelevanceReport(NamedTuple):
    model_version: int
    found: Relevance
    starting: Relevance  # the same scores under the schema's own model


class Evaluator:
    def __init__(self, training_sets: TrainingSets, processes: TrainingProcesses) -> None:
        self._training_sets, self._processes = training_sets, processes

    def on_solutions(
        self, base: CaseBase, profile: str, model: int | None, coverage: float
    ) -> Report:
        solution_of(base)
        check_coverage(coverage)
        version = base.version(profile, model)
        key = "evaluation", base.cases.revision, id(base.schema), id(version), coverage
        return base.shared.result(key, lambda: self._report(base, version, coverage))

    def _report(self, base: CaseBase, version: Version, coverage: float) -> Report:
        solution = base.schema.solution
        distances = self._held_out_distances(base, version)
        evaluation = _evaluation(base.snapshot(version), distances)
        if evaluation is None:
            raise FailedPrecondition(
                f"An evaluation takes {FEWEST_CASES} different cases that have a {show(solution)}, "
                f"and case base {show(base.name)} has fewer."
            )
        by_k = evaluation.by_k(distances, {*KS, default_k(distances[0])})
        live = by_k[default_k(distances[0])]
        is_start = _is_start(base, version)
        start = live if is_start else evaluation.scored(fold_distances(_starting_distance(base)))
        verdict, summary = _verdict(evaluation, live, None if is_start else start, version)
        return Report(
            version.number,
            len(evaluation.held_out),
            evaluation.metric,
            evaluation.mean(live.errors),
            evaluation.mean(start.errors),
            evaluation.mean(evaluation.baseline.errors),
            {k: evaluation.mean(scored.errors) for k, scored in by_k.items()},
            evaluation.coverage_reached(live, coverage),
            evaluation.worst(live),
            evaluation.predictions(live),
            verdict,
            summary,
        )

    def sources(self, base: CaseBase, profile_name: str) -> Sources:
        return sources_of(base, profile_name, self._training_sets, self._processes)

    def compare(self, base: CaseBase, profile_name: str) -> LearnerComparison:
        """Compares the learners on the feedback.

        The solved cases are used instead if there is too little feedback, or if the profile's
        learner has a base model.
        """
        profile = base.profile(profile_name)
        with self._processes.timed():
            feedback = self._training_sets.of(base, profile)
        has_base_model = registration_of(profile.learner).has_base_model and base.solved_count
        if judged_part(feedback) and not has_base_model:
            return self._processes.run(base.name, comparison.compare_on_feedback, feedback)
        training_set = replace(
            self._training_sets.without_feedback(base), solved=solved_cases(base)
        )
        if training_set.solved is None or not base.fit.measures:
            raise FailedPrecondition(
                f"Comparing learners takes {FEWEST_TO_JUDGE} answers, or cases with different "
                f"solutions, and case base {show(base.name)} has neither."
            )
        found = self._processes.run(base.name, comparison.compare_on_pairs, training_set)
        return self._by_error(base, training_set, found)

    def _by_error(
        self, base: CaseBase, training_set: TrainingSet, found: LearnerComparison
    ) -> LearnerComparison:
        """Recommends the learner that errs least, if it beats the first model and the baseline."""
        start, solved, tried = _starting_distance(base), training_set.solved, {}
        for each in registrations():
            if each.compared_by_error and not (each.has_base_model and obstacle(solved)):
                began, job = time.monotonic(), Job(each.name, training_set, solved)
                models, score = self._processes.run(base.name, jobs.fold_models, job)
                standing = Standing(each.name, score, time.monotonic() - began)
                tried[standing] = fold_distances(start, models)
        every = [distance for distances in tried.values() for distance in distances]
        if not (evaluation := _evaluation(Snapshot(base.name, base.cases, start), every)):
            return found
        starting_error = evaluation.mean(evaluation.scored(fold_distances(start)).errors)
        standings, best, least = [], "", starting_error * (1 - 1e-9)
        for standing, distances in tried.items():
            scored = evaluation.scored(distances)
            standings.append(standing._replace(error=(error := evaluation.mean(scored.errors))))
            if error < least and scored.beats(evaluation.baseline):
                best, least = standing.learner, error
        return found._replace(
            standings=[*standings, *found.standings],
            recommended=best,
            metric=evaluation.metric,
            starting_error=starting_error,
        )

    def _held_out_distances(self, base: CaseBase, version: Version) -> list[Distance]:
        """Returns a distance for each fold, whose model did not learn from that fold.

        A model that learned from pairs of solved cases stores no fold models, so they are trained
        now.
        """
        if version.learner and registration_of(version.learner).solved_cases == "pairs":
            sets, profile = self._training_sets, base.profile(version.profile)
            if version.solved_count or sets.solved_for(base, profile, version.learner) is not None:
                job = Job(version.learner, sets.without_feedback(base), solved_cases(base))
                models, _ = self._processes.run(base.name, jobs.fold_models, job)
                return fold_distances(_starting_distance(base), models)
        return fold_distances(base.distance(version))


def on_queries(
    base: CaseBase, queries: Sequence[Query], relevant: Sequence[Sequence[str]], asked: Options
) -> RelevanceReport:
    if len(queries) != len(relevant) or not queries:
        raise InvalidArgument(
            f"There are {len(queries):,} queries and {len(relevant):,} lists of relevant ids. Give "
            "one or more queries, and a list for each.",
            "relevant",
        )
    for number, ids in enumerate(relevant, 1):
        if not ids:
            raise InvalidArgument("it has no relevant case.", "relevant").about_item(
                "Query number", number
            )
    reads.positions_of(base, [case for ids in relevant for case in ids], "relevant")
    k = DEFAULT_K if asked.k is None else asked.k
    asked, version = asked._replace(fields=[]), base.version(asked.profile, asked.model)
    first = replace(version, number=0, fit=base.fit.number, model=base.fit.start)

    def relevance(each: Version) -> Relevance:
        found = retrieve(base, queries, asked, each)
        hits, counts = iter(found.ids), found.results.hits.counts.tolist()
        pairs = zip(counts, relevant, strict=True)
        return Relevance.mean([Relevance.of([*islice(hits, n)], {*ids}, k) for n, ids in pairs])

    return RelevanceReport(version.number, relevance(version), relevance(first))


def _evaluation(snapshot: Snapshot, distances: Sequence[Distance]) -> Evaluation | None:
    count = affordable(CASES, snapshot.cases, [snapshot.distance, *distances])
    reserve(bytes_needed(snapshot, count, [*KS, default_k(snapshot.distance)]), "The evaluation")
    held_out = HeldOut.of_originals(snapshot, count, Options(), random_split)
    return Evaluation(held_out) if len(held_out) >= FEWEST_CASES else None


def _is_start(base: CaseBase, version: Version) -> bool:
    """Whether the version is the schema's own model, apart from rounding errors."""
    model, start = version.model, base.fit.start
    same_rule = version.fit == base.fit.number and model.parameters() == start.parameters()
    return same_rule and np.allclose(model.weights, start.weights, rtol=1e-12, atol=0)


def _starting_distance(base: CaseBase) -> Distance:
    return Distance(base.schema, base.fit.measures, base.fit.start)


def _verdict(
    evaluation: Evaluation, live: Scored, start: Scored | None, version: Version
) -> tuple[str, str]:
    """Returns the verdict as a word and as a sentence. A difference counts only if it exceeds two
    standard errors.

    `start` is None if the evaluated model is itself the schema's starting model.
    """
    guess = f"always answering {evaluation.guess}"
    predicts = f"model {version.number} predicts {show(evaluation.held_out.solution)}"
    if not live.beats(evaluation.baseline):
        return "nothing", f"Nothing was learned: {predicts} no better than {guess}."
    if start is None and not live.gain_over(evaluation.baseline).clearly_better:
        return "unclear", (
            f"With the starting weights, model {version.number} errs about as often as {guess} "
            "does, but the shares of its votes say more."
        )
    if start is None:
        return "unclear", f"With the starting weights, {predicts} better than {guess}."
    if (gain := live.gain_over(start)).clearly_better:
        return "better", f"Learning helped: {predicts} better than the first model."
    if gain.clearly_worse:
        return "worse", f"Learning did harm: {predicts} worse than the first model."
    return "unclear", f"These cases cannot tell whether {predicts} better than the first model."
