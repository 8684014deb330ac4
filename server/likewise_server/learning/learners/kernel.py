"""A kernel machine as the distance: section 5.1 of Cheng and Hüllermeier."""

from likewise_server.learning.kernel_machines import expansion, stretched
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.machines import KernelDistance


@learner("kernel", "Any shape of distance; every query scans all cases.", position=6)
class KernelMachine(Learner):
    def fit(self, training_set: TrainingSet) -> Learned:
        near, far, fields = stretched(training_set)
        model = KernelDistance(
            **fields, **expansion(near, far, fields["stretch"], fields["weights"])
        )
        if not len(near):
            return Learned(model)
        # The machine learns only an order. Scale its distances so that, on the training pairs,
        # their mean equals that of the linear model.
        local = far / fields["stretch"]
        size = (local @ model.weights).mean() / max(model.rise(local).mean(), 1e-9)
        sized = {key: [size * n for n in getattr(model, key)] for key in ("slopes", "heights")}
        return Learned(model.model_copy(update=sized))
