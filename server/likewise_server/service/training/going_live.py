"""Gets a newly learned model ready to make predictions, before it goes live."""

import time

from likewise_server.engine.state import CaseBase, Profile, Version
from likewise_server.learning.training import TrainingResult
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model
from likewise_server.reuse.held_out import fold_distances
from likewise_server.service.queries import calibrations, spacing
from likewise_server.service.training.evaluating import evaluation_of

_CASES_TO_JUDGE_HARM = 500
_HARM = 1.01  # Feedback may raise the held-out loss by this factor, and still count in predictions.


def prepared(base: CaseBase, profile: Profile, result: TrainingResult) -> Version:
    """Returns the new model as a version without a number, ready to make predictions.

    Its calibrations are cached under its `created`, which the stored version must keep.
    """
    model = result.learned.model.model_copy(update={"prediction_weights": ()})
    without = model.base_model() or base.fit.start
    has_feedback = result.used_feedback and profile.feedback
    if result.accepted and has_feedback and base.solved_count and _is_worse(base, model, without):
        model = model.model_copy(update={"prediction_weights": without.weights})
    version = Version(0, profile.name, base.fit.number, model, "learned", time.time(), "")
    if result.accepted:
        calibrations.prepare(base, version)
        spacing.prepare(base, version)
    return version


def _is_worse(base: CaseBase, model: Model, without: Model) -> bool:
    """Whether the model predicts held-out cases worse than it would `without` its feedback."""
    if model.to_json() == without.to_json():
        return False
    moved, unmoved = (
        fold_distances(Distance(base.schema, base.fit.measures, each)) for each in (model, without)
    )
    if not (
        evaluation := evaluation_of(
            base, [*moved, *unmoved], model.fold_count, _CASES_TO_JUDGE_HARM
        )
    ):
        return False
    return evaluation.scores(moved).loss > _HARM * evaluation.scores(unmoved).loss
