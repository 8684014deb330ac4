"""What feedback is worth, found before any learner sees it: whom to heed, and how far to move."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.arrays import Bools
from likewise_server.learning.linear import linearised
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.likelihood import POSITION_EFFECT
from likewise_server.learning.posterior.particles import Posterior
from likewise_server.learning.posterior.recent import posterior_of
from likewise_server.learning.reliability import CLEAR_LOG_BAYES_FACTOR, Reliabilities
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import FEWEST_TO_JUDGE, Gain

# Up to the first, a model stays at its start. From the second on, it moves all the way.
EVEN_ODDS, _CONVINCING = 0.5, 0.8
_LEANING = 0.25
_LEAST_VOICE = 20  # choices


@dataclass(frozen=True)
class Screened:
    training_set: TrainingSet  # what is heeded, with its `trust` and `position_effect`
    evidence: float  # the chance that this is more than chance
    discounted: frozenset[str]  # the sources that are left out, or cut short


@dataclass(frozen=True)
class Assessment:
    """For people, who want a figure for every source."""

    evidence: float
    reliabilities: dict[str, float]
    discounted: frozenset[str]


def screened(training_set: TrainingSet) -> Screened:
    linear = linearised(training_set)
    heeded = _heeded(linear)
    posterior = posterior_of(linear.only(heeded))
    position_effect = posterior.importance @ np.exp(posterior.traits[:, POSITION_EFFECT])
    return Screened(
        replace(
            training_set.only(heeded),
            trust=_trust(posterior),
            position_effect=float(position_effect),
        ),
        posterior.evidence,
        frozenset(training_set.sources[~heeded]),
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


def _heeded(training_set: TrainingSet) -> Bools:
    heeded = np.ones(len(training_set), np.bool_)
    if len(set(training_set.sources)) < 2:
        return heeded
    found = _by_consensus(training_set)
    # A contrary source blurs the taste by which the others are judged, so it goes first.
    if (is_contrary := _is_from(training_set, found.contrary)).any():
        heeded = ~is_contrary
        found = _by_consensus(training_set.only(heeded)) if heeded.any() else found
    heeded &= ~_is_from(training_set, found.contrary | found.careless)
    if heeded.any():
        heeded[heeded] = _despite_the_loud(training_set.only(heeded))
    return heeded


def _by_consensus(training_set: TrainingSet) -> Reliabilities:
    """Sources are judged by a taste in which each has an equal voice, however much it says."""
    voiced = training_set.only(_within_voice(training_set))
    return Reliabilities.of(training_set, posterior_of(voiced), voiced)


def _despite_the_loud(training_set: TrainingSet) -> Bools:
    """Sources that say far more than most are left out if that is noise, and cut short if it
    would have their own taste learned in place of the others'."""
    within = _within_voice(training_set)
    if within.all():
        return within
    is_quiet = ~_is_from(training_set, set(training_set.sources[~within]))
    with_them, without = posterior_of(training_set), posterior_of(training_set.only(is_quiet))
    if with_them.log_bayes_factor < without.log_bayes_factor - CLEAR_LOG_BAYES_FACTOR:
        return is_quiet
    voiced, quiet = training_set.only(within), training_set.only(is_quiet & ~training_set.same)
    if 2 * len(quiet.firsts) > len(voiced.firsts):
        choices, is_known = Choices.of(quiet), np.ones(len(quiet.firsts), np.bool_)
        before, after = (p.held_out(choices, is_known) for p in (posterior_of(voiced), with_them))
        slips = choices.by_chance / 10
        if Gain.of(np.log((after + slips) / (before + slips))).clearly_worse:
            return within
    return np.ones_like(within)


def _within_voice(training_set: TrainingSet) -> Bools:
    """Each source's first choices, up to half as many again as the middle source has."""
    _, owners, counts = np.unique(
        training_set.sources[training_set.firsts], return_inverse=True, return_counts=True
    )
    # It grows in steps, so that most such samples extend the one before.
    wanted = 1.5 * np.quantile(counts, 0.5, method="lower") / _LEAST_VOICE
    voice = _LEAST_VOICE * 1.25 ** max(np.floor(np.log(wanted) / np.log(1.25)), 0)
    turns = np.empty(len(owners))
    turns[np.argsort(owners, kind="stable")] = np.concatenate([*map(np.arange, counts)])
    return np.repeat(turns < voice, training_set.sizes)


def _is_from(training_set: TrainingSet, sources: set[str]) -> Bools:
    return np.array([source in sources for source in training_set.sources], np.bool_)
