"""A round of training as the trainer's process runs it, in its two stages.

First a base model is fitted to the solved cases, if the learner has one. Then feedback refines it.
"""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.learning.constraints import Constraints
from likewise_server.learning.learner import Learned, learner_named, registration_of
from likewise_server.learning.pairs import ranked_right, solved_pairs
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.training import Incumbent, TrainingResult, train
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.model import Model
from likewise_server.reuse.base_model import fit_base_model


@dataclass(frozen=True)
class Job:
    learner: str
    feedback: TrainingSet
    solved: SolvedCases | None = None  # set if the learner is to learn from solved cases
    incumbent: Incumbent | None = None  # set if the new model may be turned down for being worse
    earlier: Model | None = None  # the live model, set if its base model can be reused


def run(job: Job) -> TrainingResult:
    if registration_of(job.learner).has_base_model:
        return train(job.learner, job.feedback, job.incumbent, _base_model(job))
    return train(job.learner, replace(job.feedback, solved=job.solved), job.incumbent, None)


def _base_model(job: Job) -> Learned:
    start = job.feedback.start.with_weights(job.feedback.starting_weights)
    if job.earlier is None:
        return fit_base_model(job.solved, start, job.feedback.constraints)
    if kept := job.earlier.base_model():
        return Learned(kept, note="It keeps what it had learned from the solved cases.")
    return Learned(start)


def fold_models(job: Job) -> tuple[list[Model], float]:
    """For each fold of the solved cases, a model that learned from the other folds alone.

    Also returns how well those models rank pairs of cases from their held-out folds.
    """
    cases, scores = job.solved, []
    if cases is None:
        return [job.feedback.start], 0.5
    if registration_of(job.learner).has_base_model:
        models = (job.earlier or _base_model(job).model).fold_models()
    else:
        models = [_from_pairs(job, cases.only(rows)) for rows in cases.rows_to_learn_from()]
    for fold in range(cases.split.fold_count):
        model, own = (
            models[min(fold, len(models) - 1)],
            cases.only(np.flatnonzero(cases.folds == fold)),
        )
        if len(own.solution_counts) > 1:
            scores += ranked_right(model, solved_pairs(own, model.own_measures(own.measures)))
    return models, float(np.mean(scores)) if scores else 0.5


def _from_pairs(job: Job, cases: SolvedCases) -> Model:
    if len(cases.solution_counts) < 2:
        return job.feedback.start
    return learner_named(job.learner).fit(replace(job.feedback, solved=cases)).model


def base_fold_models(cases: SolvedCases) -> list[Model]:
    """The folds' models of a base model that starts from the cases' own starting model."""
    constraints = Constraints.none(len(cases.measures))
    return fit_base_model(cases, cases.start, constraints).model.fold_models()
