"""The cases whose solution their neighbours contradict."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from likewise_server.audit.neighbourhoods import Nearest, Neighbourhoods
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.reuse.methods import is_numeric

NEIGHBOURS = 15
_FEWEST_NEIGHBOURS = 3
# A class needs this many votes to be suggested. Otherwise every case would be a suspect if all
# solutions differed.
_FEWEST_VOTES = 2
# A solution that is this many usual deviations from its neighbours' median gets the score 0.5.
_FAR = 5
_LEAST_DEVIATIONS = 3


class Neighbour(NamedTuple):
    id: str
    distance: float
    solution: Any


class Suspect(NamedTuple):
    id: str
    solution: Any
    suggested: Any
    score: float
    neighbours: list[Neighbour]
    tried: int = 0  # If outcomes speak against the case, how many it has, and how often it helped.
    helped: int = 0


def suspects(near: Neighbourhoods, limit: int) -> list[Suspect]:
    """The cases whose solutions are most doubtful, with the most doubtful first.

    To save memory, the first pass keeps only scores. The neighbours of the chosen cases are then
    searched again.
    """
    if len(near.positions) <= _FEWEST_NEIGHBOURS:
        return []
    judge = _by_median if is_numeric(near.distance) else _by_vote
    scores, suggesting = judge(near)
    created = near.cases.select(near.positions).created()
    order = np.lexsort((created, -scores))[:limit]
    order = order[scores[order] > 0]
    positions, name = near.positions[order], near.distance.schema.solution or ""
    chosen = near.cases.select(positions)
    columns = (
        chosen.ids(),
        chosen.values(name),
        near.cases.select(suggesting[order]).values(name),
        scores[order].tolist(),
        [own for found in _nearest(near, positions) for own in _evidence(near, found)],
    )
    return [*map(Suspect, *columns)]


def _nearest(near: Neighbourhoods, positions: Ints) -> Iterator[Nearest]:
    """The cases' neighbours, without any at the greatest possible distance.

    Such a neighbour, like a text with no word in common, is no evidence about the solution.
    """
    is_bounded = all(measure.is_bounded for measure in near.measures)
    return near.of(positions, NEIGHBOURS, radius=1 - 1e-9 if is_bounded else None)


def _evidence(near: Neighbourhoods, found: Nearest) -> Iterator[list[Neighbour]]:
    is_hit = found.positions >= 0
    hits = near.cases.select(found.positions[is_hit])
    solutions = hits.values(near.distance.schema.solution or "")
    each = map(Neighbour, hits.ids(), found.distances[is_hit].tolist(), solutions)
    return ([*islice(each, count)] for count in is_hit.sum(axis=1).tolist())


def _by_vote(near: Neighbourhoods) -> tuple[Floats, Ints]:
    """Scores each case by its neighbours' votes, and finds a neighbour with the suggested class.

    The score is above 0 if another class gets more votes than the case's own. The exponents make a
    lack of votes for its own class count more than the other class's lead. That is because a wrong
    case that lies among several other classes has no clear leader.
    """
    scores, suggesting = [], []
    for cases, positions, _ in _nearest(near, near.positions):
        is_hit, classes = positions >= 0, near.solutions[positions]
        weights = is_hit / np.sqrt(np.arange(1, NEIGHBOURS + 1))
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        agree = (classes[:, :, None] == classes[:, None]) & is_hit[:, None]
        shares = np.einsum("cij,cj->ci", agree, weights) * is_hit
        shares *= agree.sum(axis=2) >= _FEWEST_VOTES
        own = (weights * (classes == near.solutions[cases, None])).sum(axis=1)
        lead = shares.max(axis=1) - own
        counts = (lead > 1e-9) & is_hit[:, _FEWEST_NEIGHBOURS - 1]
        scores.append(counts * (1 - own) ** 3 * np.abs(lead) ** (1 / 3))
        suggesting.append(positions[np.arange(len(cases)), shares.argmax(axis=1)])
    return np.concatenate(scores), np.concatenate(suggesting)


def _by_median(near: Neighbourhoods) -> tuple[Floats, Ints]:
    """Like `_by_vote`, but scores a number by its deviation from the neighbours' median.

    A deviation counts less where the neighbours differ widely among themselves.
    """
    numbers = _on_even_scale(near.solutions, near.positions)
    deviations, spreads, suggesting = [], [], []
    for cases, positions, _ in _nearest(near, near.positions):
        around, rows = np.where(positions >= 0, numbers[positions], np.inf), np.arange(len(cases))
        counts = (positions >= 0).sum(axis=1)
        middle = positions[rows, around.argsort(axis=1, kind="stable")[rows, (counts - 1) // 2]]
        is_judged, medians = counts >= _FEWEST_NEIGHBOURS, np.nan_to_num(numbers[middle])
        deviations.append(np.where(is_judged, np.abs(numbers[cases] - medians), 0))
        apart = np.sort(np.abs(around - medians[:, None]), axis=1)
        spreads.append(np.where(is_judged, apart[rows, counts // 2], 0))
        suggesting.append(middle)
    deviation, spread = np.concatenate(deviations), np.concatenate(spreads)
    usual = (spread + (np.median(deviation) or deviation.mean() or 1)) / 2
    scores = deviation / (deviation + _FAR * usual)
    return scores * (deviation >= _LEAST_DEVIATIONS * usual), np.concatenate(suggesting)


def _on_even_scale(numbers: Floats, positions: Ints) -> Floats:
    """Puts the solutions on a scale on which their deviations can be compared.

    Positive numbers such as prices tend to be wrong by a factor, so their logarithms are used. A
    few zeros or negative numbers among them are placed far below the rest.
    """
    own = numbers[positions]
    if np.quantile(own, 0.1, method="lower") > 0:
        return np.log(np.maximum(numbers, own[own > 0].min() / 100))  # type: ignore[no-any-return]
    return numbers / (np.abs(own).max() or 1)
