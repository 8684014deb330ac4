"""Tries each learner on a case base's feedback or solved cases, and recommends one."""

import time
from dataclasses import replace

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, show
from likewise_server.learning import comparison
from likewise_server.learning.comparison import LearnerComparison, Standing
from likewise_server.learning.learner import registration_of, registrations
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import FEWEST_TO_JUDGE, judged_part
from likewise_server.reuse.base_model import obstacle
from likewise_server.reuse.held_out import fold_distances
from likewise_server.service.training import jobs
from likewise_server.service.training.evaluating import evaluation_of
from likewise_server.service.training.jobs import Job
from likewise_server.service.training.sources import Sources, sources_of
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, solved_cases


class Comparer:
    def __init__(self, training_sets: TrainingSets, processes: TrainingProcesses) -> None:
        self._training_sets, self._processes = training_sets, processes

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
        return self._by_error(base, base.version(profile_name), training_set, found)

    def _by_error(
        self, base: CaseBase, live: Version, training_set: TrainingSet, found: LearnerComparison
    ) -> LearnerComparison:
        """Recommends the learner that errs least, if it beats the first model and the baseline."""
        start, solved, tried = base.starting_distance, training_set.solved, {}
        for each in registrations():
            if each.compared_by_error and not (each.has_base_model and obstacle(solved)):
                began, job = time.monotonic(), Job(each.name, training_set, solved)
                # The live model answers for its learner, so that a report has one figure for it.
                is_live = each.has_base_model and live.learner == each.name
                job = (
                    replace(job, earlier=base.predicting(live).model)
                    if is_live and live.fit == base.fit.number
                    else job
                )
                models, score = self._processes.run(base.name, jobs.fold_models, job)
                standing = Standing(each.name, score, time.monotonic() - began)
                tried[standing] = fold_distances(start, models)
        every = [distance for distances in tried.values() for distance in distances]
        if not (evaluation := evaluation_of(base, [start, *every], live.model.fold_count)):
            return found
        starting_error = evaluation.scores([start]).error
        standings, best, least = [], "", starting_error * (1 - 1e-9)
        for standing, distances in tried.items():
            scores = evaluation.scores(distances)
            standings.append(standing._replace(error=scores.error))
            if scores.error < least and scores.beats(evaluation.baseline):
                best, least = standing.learner, scores.error
        return found._replace(
            standings=[*standings, *found.standings],
            recommended=best,
            metric=evaluation.baseline.metric,
            starting_error=starting_error,
        )
