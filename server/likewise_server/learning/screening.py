"""What feedback is worth, found before any learner sees it: whom to heed, and how far to move."""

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

# Up to the first, a model stays at its start. From the second on, it moves all the way.
EVEN_ODDS, _CONVINCING = 0.5, 0.8
_LEANING = 0.25


@dataclass(frozen=True)
class Screened:
    training_set: TrainingSet  # what is heeded, with its `trust` and `position_effect`
    evidence: float  # the chance that this is more than chance
    discounted: frozenset[str]  # the sources that are left out, or cut short
    is_whole: bool  # nothing is left out


@dataclass(frozen=True)
class Assessment:
    """For people, who want a figure for every source."""

    evidence: float
    reliabilities: dict[str, float]
    discounted: frozenset[str]


def screened(training_set: TrainingSet) -> Screened:
    linear = linearised(training_set)
    heeded, sources = by_source(linear), training_set.sources
    cut = set(sources[~heeded])
    heeded[heeded] = by_kind(linear.only(heeded))
    posterior = posterior_of(linear.only(heeded))
    position_effect = posterior.importance @ np.exp(posterior.traits[:, POSITION_EFFECT])
    return Screened(
        replace(
            training_set.only(heeded),
            trust=_trust(posterior),
            position_effect=float(position_effect),
        ),
        posterior.evidence,
        frozenset(cut | (set(sources) - set(sources[heeded]))),
        is_whole=bool(heeded.all()),
    )


def assess(training_set: TrainingSet) -> Assessment:
    found = screened(training_set)
    heeded = linearised(found.training_set)
    each = Reliabilities.of(linearised(training_set), posterior_of(heeded), heeded)
    # Nobody is reliable about a taste that is not there.
    figures = dict(zip(each.names, (found.evidence * each.expected).tolist(), strict=True))
    return Assessment(found.evidence, figures, found.discounted)


def _trust(posterior: Posterior) -> float:
    """The first answers are too few to show much, but whoever gave them expects some effect."""
    earliness = max(1 - len(posterior.foretold) / FEWEST_TO_JUDGE, 0)
    earned = np.interp(posterior.evidence, [EVEN_ODDS, _CONVINCING], [0, 1])
    return max(float(earned), _LEANING * earliness * posterior.evidence)
