"""What feedback is worth, found before any learner sees it: whom to heed, and how far to move."""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.arrays import Bools
from likewise_server.learning.linear import linearised
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.likelihood import POSITION_EFFECT
from likewise_server.learning.posterior.recent import posterior_of
from likewise_server.learning.reliability import Reliabilities
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import Gain

# Up to the first, a model stays at its start. From the second on, it moves all the way.
EVEN_ODDS, _CONVINCING = 0.5, 0.8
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
    trust = np.interp(posterior.evidence, [EVEN_ODDS, _CONVINCING], [0, 1])
    position_effect = posterior.importance @ np.exp(posterior.traits[:, POSITION_EFFECT])
    return Screened(
        replace(
            training_set.only(heeded), trust=float(trust), position_effect=float(position_effect)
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


def _heeded(training_set: TrainingSet) -> Bools:
    """Sources are judged by a taste in which each has an equal voice, however much it says."""
    if len(set(training_set.sources)) < 2:
        return np.ones(len(training_set), np.bool_)
    voiced = training_set.only(_within_voice(training_set))
    unreliable = Reliabilities.of(training_set, posterior_of(voiced), voiced).clearly_unreliable
    heeded = ~_is_from(training_set, set(unreliable))
    rest = training_set.only(heeded)
    if len(rest) and _drowns_the_others(rest, within := _within_voice(rest)):
        heeded[heeded] = within
    return heeded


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


def _drowns_the_others(training_set: TrainingSet, within: Bools) -> bool:
    """Whether a loud minority has a taste of its own, which would be learned in place of theirs."""
    voiced = training_set.only(within)
    is_quiet = ~_is_from(voiced, set(training_set.sources[~within]))
    quiet = voiced.only(is_quiet & ~voiced.same)
    if within.all() or 2 * len(quiet.firsts) <= len(voiced.firsts):
        return False
    choices, is_known = Choices.of(quiet), np.ones(len(quiet.firsts), np.bool_)
    before, after = (
        posterior_of(each).held_out(choices, is_known) for each in (voiced, training_set)
    )
    slips = choices.by_chance / 10
    return Gain.of(np.log((after + slips) / (before + slips))).clearly_worse


def _is_from(training_set: TrainingSet, sources: set[str]) -> Bools:
    return np.array([source in sources for source in training_set.sources], np.bool_)
