"""Decides, before any learner runs, which feedback to use and how far a model may move."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.learning.linear import linearised
from likewise_server.learning.posterior.likelihood import POSITION_EFFECT
from likewise_server.learning.posterior.particles import Posterior
from likewise_server.learning.posterior.recent import posterior_of
from likewise_server.learning.reliability import Reliabilities
from likewise_server.learning.source_selection import by_kind, by_source
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import FEWEST_TO_JUDGE

# Thresholds on the evidence. Up to _EVEN_ODDS, a model keeps its starting weights. From _CONVINCING
# on, the model follows the feedback fully.
_EVEN_ODDS, _CONVINCING = 0.5, 0.8
_EARLY_TRUST = 0.25


@dataclass(frozen=True)
class Screened:
    training_set: TrainingSet  # the selected feedback, with `trust` and `position_effect` set
    evidence: float  # the probability that the selected feedback is not random
    discounted: frozenset[str]  # the sources whose feedback is left out, wholly or in part
    is_whole: bool  # whether all the feedback was selected


@dataclass(frozen=True)
class Assessment:
    """The result of screening as users see it, with a reliability for every source."""

    evidence: float
    reliabilities: dict[str, float]
    discounted: frozenset[str]


def screened(training_set: TrainingSet) -> Screened:
    linear = linearised(training_set)
    selected, sources = by_source(linear), training_set.sources
    cut = set(sources[~selected])
    selected[selected] = by_kind(linear.only(selected))
    posterior = posterior_of(linear.only(selected))
    position_effect = posterior.importance @ np.exp(posterior.traits[:, POSITION_EFFECT])
    return Screened(
        replace(
            training_set.only(selected),
            trust=_trust(posterior),
            position_effect=float(position_effect),
        ),
        posterior.evidence,
        frozenset(cut | (set(sources) - set(sources[selected]))),
        is_whole=bool(selected.all()),
    )


def assess(training_set: TrainingSet) -> Assessment:
    found = screened(training_set)
    selected = linearised(found.training_set)
    each = Reliabilities.of(linearised(training_set), posterior_of(selected), selected)
    # Scale by the evidence, since no source is reliable if all the feedback is random.
    figures = dict(zip(each.names, (found.evidence * each.expected).tolist(), strict=True))
    return Assessment(found.evidence, figures, found.discounted)


def may_be_random(evidence: float | None) -> bool:
    """Whether there was feedback, and it is at least as likely to be random as not."""
    return evidence is not None and evidence <= _EVEN_ODDS


def _trust(posterior: Posterior) -> float:
    """Returns how far a model may move from its start, from 0 to 1.

    The first few answers get a little trust without evidence, because whoever gave them expects to
    see some effect.
    """
    earliness = max(1 - len(posterior.predicted) / FEWEST_TO_JUDGE, 0)
    earned = np.interp(posterior.evidence, [_EVEN_ODDS, _CONVINCING], [0, 1])
    return max(float(earned), _EARLY_TRUST * earliness * posterior.evidence)
