"""Tells from outcomes which cases help less often than other hits at the same distance.

Each case is taken to be either sound or faulty. A sound one helps as often as the other hits that
were as near, and a faulty one seldom. Nothing is concluded unless the outcomes as a whole show that
some cases are faulty, so random outcomes change nothing.
"""

from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints

_OUTCOMES_A_BAND, _MOST_BANDS = 40, 12  # Outcomes are put in bands by their distance.
# A band's other outcomes are joined by so many imagined ones, of which this share helped.
_IMAGINED, _USUALLY_HELPS = 4, 0.75
_FAULTY_HELPS = 0.2  # as a share of how often a sound case helps
_FAULTY_SHARES = 0.2 * 0.5 ** np.arange(12)  # those that are considered, all equally likely
_CLEAR = np.log(100)  # how much likelier the outcomes must be with faulty cases than with none
# One source's outcomes on one case count as at most so many, and give at most so much evidence.
_MOST_COUNTED, _MOST_EVIDENCE = 10, 6.0
# The full penalty takes so many failures, of which one source can give only a part.
_FAILURES_FOR_ALL, _FAILURES_A_SOURCE = 4, 2
_LEAST_CHANCE = 0.2


class Doubts(NamedTuple):
    chances: Floats  # for each case, the probability that it is faulty
    strengths: Floats  # from 0 to 1: how much of the full penalty it gets


def doubts_of(cases: Ints, sources: Ints, distances: Floats, helped: Bools) -> Doubts:
    """Each argument has an entry for each outcome. Cases and sources are numbered from 0."""
    pairs, voices, sizes = np.unique(
        cases * (sources.max() + 1) + sources, return_inverse=True, return_counts=True
    )
    owners, weights = pairs // (sources.max() + 1), np.minimum(_MOST_COUNTED / sizes, 1)[voices]
    usual = _usual_shares(cases, distances, helped, weights)
    if_failed = np.log((1 - _FAULTY_HELPS * usual) / (1 - usual))
    by_voice = np.bincount(voices, weights * np.where(helped, np.log(_FAULTY_HELPS), if_failed))
    # The logarithm of how much likelier the outcomes are under each share of faulty cases.
    shares = _FAULTY_SHARES[:, None]
    fits = np.logaddexp(np.log1p(-shares), np.log(shares) + np.bincount(owners, by_voice)).sum(
        axis=1
    )
    if (total := np.logaddexp.reduce(fits)) - np.log(len(fits)) < _CLEAR:
        return Doubts(*np.zeros((2, cases.max() + 1)))
    share = np.exp(fits - total) @ _FAULTY_SHARES
    evidence = np.bincount(owners, by_voice.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)).clip(-50, 50)
    chances = 1 / (1 + (1 - share) / share * np.exp(-evidence))
    failures = np.bincount(owners, np.minimum(np.bincount(voices, ~helped), _FAILURES_A_SOURCE))
    strengths = chances * np.minimum(failures / _FAILURES_FOR_ALL, 1)
    return Doubts(chances, strengths * (chances >= _LEAST_CHANCE) * (evidence > 0))


def _usual_shares(cases: Ints, distances: Floats, helped: Bools, weights: Floats) -> Floats:
    """For each outcome, how often the other cases helped at about its distance."""
    count = min(len(cases) // _OUTCOMES_A_BAND, _MOST_BANDS)
    bands = np.quantile(distances, np.arange(1, count) / max(count, 1)).searchsorted(distances)
    cells = np.unique(cases * _MOST_BANDS + bands, return_inverse=True)[1]

    def of_others(amounts: Floats) -> Floats:
        return np.bincount(bands, amounts)[bands] - np.bincount(cells, amounts)[cells]  # type: ignore[return-value]

    return (of_others(weights * helped) + _IMAGINED * _USUALLY_HELPS) / (
        of_others(weights) + _IMAGINED
    )
