"""Which feedback to learn from. Training sets here are `linearised`.

One rule holds throughout: feedback that shows a taste is never overruled by some that is chance.
"""

import numpy as np

from likewise_server.kernels.arrays import Bools
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.recent import posterior_of
from likewise_server.learning.reliability import CLEAR_LOG_BAYES_FACTOR, Reliabilities
from likewise_server.learning.training_set import PICK, TrainingSet
from likewise_server.learning.validation import Gain

_LEAST_VOICE = 20  # choices
_LAPSE = 0.1  # so that no one choice decides between two tastes


def by_source(training_set: TrainingSet) -> Bools:
    heeded = np.ones(len(training_set), np.bool_)
    # A contrary source blurs the taste by which the others are judged, so it goes first.
    for step in (_not_contrary, _not_careless, _loud_or_quiet):
        rest = training_set.only(heeded)
        if len(set(rest.sources)) > 1:
            heeded[heeded] = step(rest)
    return heeded


def by_kind(training_set: TrainingSet) -> Bools:
    """Answers may be real where picks are chance, or the other way round."""
    is_pick = training_set.kinds == PICK
    if is_pick.all() or not is_pick.any():
        return np.ones(len(training_set), np.bool_)
    return _best_supported(training_set, is_pick, ~is_pick, by=1)


def _not_contrary(training_set: TrainingSet) -> Bools:
    return _without(training_set, _by_consensus(training_set).contrary)


def _not_careless(training_set: TrainingSet) -> Bools:
    return _without(training_set, _by_consensus(training_set).careless)


def _by_consensus(training_set: TrainingSet) -> Reliabilities:
    """Sources are judged by a taste in which each has an equal voice, however much it says."""
    voiced = training_set.only(_within_voice(training_set))
    return Reliabilities.of(training_set, posterior_of(voiced), voiced)


def _without(training_set: TrainingSet, suspects: set[str]) -> Bools:
    is_suspect = _is_from(training_set, suspects)
    is_wronged = (
        is_suspect.any()
        and _support(training_set, ~is_suspect) <= 0
        and _support(training_set, is_suspect) > CLEAR_LOG_BAYES_FACTOR
    )
    return ~is_suspect | is_wronged


def _loud_or_quiet(training_set: TrainingSet) -> Bools:
    """Sets those that say far more than most against the rest, each maybe too small to judge."""
    within = _within_voice(training_set)
    is_loud = _is_from(training_set, set(training_set.sources[~within]))
    if not is_loud.any():
        return within
    if _support(training_set, ~is_loud) <= 0:
        return _best_supported(training_set, ~is_loud, is_loud, by=CLEAR_LOG_BAYES_FACTOR)
    heeded = _best_supported(training_set, ~is_loud, by=CLEAR_LOG_BAYES_FACTOR)
    return within if heeded.all() and _is_drowned(training_set, ~is_loud, within) else heeded


def _is_drowned(training_set: TrainingSet, is_quiet: Bools, within: Bools) -> bool:
    """Whether the quiet are a majority that is explained worse once all have their say."""
    voiced, quiet = training_set.only(within), training_set.only(is_quiet & ~training_set.same)
    if 2 * len(quiet.firsts) <= len(voiced.firsts):
        return False
    choices, is_known = Choices.of(quiet), np.ones(len(quiet.firsts), np.bool_)
    before, after = (
        posterior_of(each).held_out(choices, is_known) + _LAPSE * choices.by_chance
        for each in (voiced, training_set)
    )
    return Gain.of(np.log(after / before)).clearly_worse


def _best_supported(training_set: TrainingSet, *parts: Bools, by: float) -> Bools:
    """All of it, unless it is so much likelier that only one part follows a taste."""
    whole = np.ones(len(training_set), np.bool_)
    best = max(parts, key=lambda part: _support(training_set, part))
    return best if _support(training_set, best) > _support(training_set, whole) + by else whole


def _support(training_set: TrainingSet, part: Bools) -> float:
    """The log Bayes factor for a taste in that part, with the rest left to chance."""
    return posterior_of(training_set.only(part)).log_bayes_factor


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
