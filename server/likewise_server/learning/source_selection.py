"""Selects the feedback to learn from. Every training set here must be `linearised`.

One rule holds throughout: random feedback never overrules feedback that follows some weights.
"""

import numpy as np

from likewise_server.kernels.arrays import Bools
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.recent import posterior_of
from likewise_server.learning.reliability import CLEAR_LOG_BAYES_FACTOR, Reliabilities
from likewise_server.learning.training_set import PICK, TrainingSet
from likewise_server.learning.validation import Gain

_LEAST_QUOTA = 20  # the least quota: each source may have this many choices in the consensus
_LAPSE = 0.1  # a floor on probabilities, so that no single choice decides a comparison


def by_source(training_set: TrainingSet) -> Bools:
    selected = np.ones(len(training_set), np.bool_)
    # Contrary sources are removed first, since they distort the consensus that judges the others.
    for step in (_not_contrary, _not_careless, _loud_or_quiet):
        rest = training_set.only(selected)
        if len(set(rest.sources)) > 1:
            selected[selected] = step(rest)
    return selected


def by_kind(training_set: TrainingSet) -> Bools:
    """Selects the picks, the answers or both, since only one of the two kinds may be random."""
    is_pick = training_set.kinds == PICK
    if is_pick.all() or not is_pick.any():
        return np.ones(len(training_set), np.bool_)
    return _best_supported(training_set, is_pick, ~is_pick, by=1)


def _not_contrary(training_set: TrainingSet) -> Bools:
    return _without(training_set, _by_consensus(training_set).contrary)


def _not_careless(training_set: TrainingSet) -> Bools:
    return _without(training_set, _by_consensus(training_set).careless)


def _by_consensus(training_set: TrainingSet) -> Reliabilities:
    """Judges each source against weights learned from a capped number of choices from each source,
    so that a prolific source cannot define the consensus.
    """
    capped = training_set.only(_within_quota(training_set))
    return Reliabilities.of(training_set, posterior_of(capped), capped)


def _without(training_set: TrainingSet, suspects: set[str]) -> Bools:
    is_suspect = _is_from(training_set, suspects)
    is_only_signal = (
        is_suspect.any()
        and _support(training_set, ~is_suspect) <= 0
        and _support(training_set, is_suspect) > CLEAR_LOG_BAYES_FACTOR
    )
    return ~is_suspect | is_only_signal


def _loud_or_quiet(training_set: TrainingSet) -> Bools:
    """Selects between the sources that exceed their quota (loud) and all the others (quiet).

    The quiet sources are judged as a group, since each may have too few choices to judge alone.
    """
    within = _within_quota(training_set)
    is_loud = _is_from(training_set, set(training_set.sources[~within]))
    if not is_loud.any():
        return within
    if _support(training_set, ~is_loud) <= 0:
        return _best_supported(training_set, ~is_loud, is_loud, by=CLEAR_LOG_BAYES_FACTOR)
    selected = _best_supported(training_set, ~is_loud, by=CLEAR_LOG_BAYES_FACTOR)
    return within if selected.all() and _is_drowned(training_set, ~is_loud, within) else selected


def _is_drowned(training_set: TrainingSet, is_quiet: Bools, within: Bools) -> bool:
    """Whether the quiet sources are a majority whose choices are predicted clearly worse once the
    loud sources' choices beyond the quota are learned from too.
    """
    capped, quiet = training_set.only(within), training_set.only(is_quiet & ~training_set.same)
    if 2 * len(quiet.firsts) <= len(capped.firsts):
        return False
    choices, is_known = Choices.of(quiet), np.ones(len(quiet.firsts), np.bool_)
    before, after = (
        posterior_of(each).held_out(choices, is_known) + _LAPSE * choices.by_chance
        for each in (capped, training_set)
    )
    return Gain.of(np.log(after / before)).clearly_worse


def _best_supported(training_set: TrainingSet, *parts: Bools, by: float) -> Bools:
    """Selects all the feedback, unless one part alone has a log Bayes factor higher by `by`."""
    whole = np.ones(len(training_set), np.bool_)
    best = max(parts, key=lambda part: _support(training_set, part))
    return best if _support(training_set, best) > _support(training_set, whole) + by else whole


def _support(training_set: TrainingSet, part: Bools) -> float:
    """Returns the log Bayes factor that `part` follows some weights and is not random."""
    return posterior_of(training_set.only(part)).log_bayes_factor


def _within_quota(training_set: TrainingSet) -> Bools:
    """Selects each source's first choices, up to a quota of about 1.5 times the median count."""
    _, owners, counts = np.unique(
        training_set.sources[training_set.firsts], return_inverse=True, return_counts=True
    )
    # The quota grows in steps, so that a selection usually extends the previous selection and the
    # cached posterior can be reused.
    wanted = 1.5 * np.quantile(counts, 0.5, method="lower") / _LEAST_QUOTA
    quota = _LEAST_QUOTA * 1.25 ** max(np.floor(np.log(wanted) / np.log(1.25)), 0)
    turns = np.empty(len(owners))
    turns[np.argsort(owners, kind="stable")] = np.concatenate([*map(np.arange, counts)])
    return np.repeat(turns < quota, training_set.sizes)


def _is_from(training_set: TrainingSet, sources: set[str]) -> Bools:
    return np.array([source in sources for source in training_set.sources], np.bool_)
