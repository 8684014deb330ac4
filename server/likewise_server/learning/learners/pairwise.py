"""A classifier of which case is nearer: section 5.2 of Cheng and Hüllermeier."""

from likewise_server.learning.kernel_machines import expansion, stretched
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.machines import Pairwise


@learner("pairwise", "Orders the nearest cases, and gives no distances.", position=7)
class PairwiseClassifier(Learner):
    def fit(self, training_set: TrainingSet) -> Learned:
        near, far, fields = stretched(training_set)
        # Each example comes with its mirror image, so that swapping two cases flips the sign.
        fitted = expansion(near - far, far - near, fields["stretch"], fields["weights"])
        return Learned(Pairwise(**fields, **fitted))
