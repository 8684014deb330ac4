"""Uses cross-validation to choose among the learners whose models can use the index."""

from likewise_server.learning.learner import (
    DEFAULT_LEARNER,
    Learned,
    Learner,
    learner,
    learner_named,
    registrations,
)
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import gain_over, held_out_margins, judged_part
from likewise_server.models.model import Model


@learner("auto", "Tries the learners that keep the index, and takes the best.", compared=False)
class Auto(Learner):
    """Stays with the default learner until another is clearly better.

    Only the default learner obeys constraints, so it is always chosen if the schema has any.
    """

    def fit(self, training_set: TrainingSet) -> Learned:
        chosen = DEFAULT_LEARNER
        if not len(training_set.constraints.rows) and (judged := judged_part(training_set)):
            linear = held_out_margins(learner_named(chosen), judged)
            gains = {
                name: gain_over(linear, held_out_margins(learner_named(name), judged), judged)
                for name in _families()
            }
            better = [name for name, gain in gains.items() if gain.clearly_better]
            chosen = max(better, key=lambda name: gains[name].mean, default=chosen)
        return learner_named(chosen).fit(training_set)._replace(note=f"It chose {chosen}.")

    def for_folds(self, model: Model) -> Learner:
        """Cross-validates the chosen learner.

        Choosing again in each fold would take 20 times as long, and would change the score little.
        """
        makers = (name for name, kind in _families().items() if kind == model.kind)
        return learner_named(next(makers, DEFAULT_LEARNER))


def _families() -> dict[str, str]:
    """The learners to choose among, each with the kind of model that it makes."""
    return {each.name: each.monotone_kind for each in registrations() if each.monotone_kind}
