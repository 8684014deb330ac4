"""Finds rows that nearly repeat, such as a house that was listed twice.

As in record linkage (Fellegi and Sunter), two rows are scored by the chance that a random row would
be as close in every attribute. One attribute that differs costs little, however far apart its
values are. A row's repeats are the rows that a wide gap in that score parts from all the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.cases.table import Column, Columns
from likewise_server.cases.twins import Fingerprints
from likewise_server.kernels.arrays import Bools, Floats, Ints, Singles, compiled
from likewise_server.runtime import deadlines

_MOST_ATTRIBUTES = 40  # The product of more chances could underflow.
_CANDIDATES = 25, 120  # how many rows are tried as a row's repeats: a tenth, within these limits
_SAMPLE = 200
_CELLS_AT_ONCE = 200_000_000
# A gap in the logarithm of the chance must exceed a number, and a share of the next row's
# logarithm.
_CLEAR_GAP, _GAP = (3.0, 0.25), (2.0, 0.2)
# For each gap, the share of the rows that must have a repeat. Fewer could be chance.
_COMMON = {_CLEAR_GAP: 0.15, _GAP: 0.35}
_CLOSE = 0.05  # Two values are close if at most this share of the cases lies between them.
_MOST_VALUES = 0.6  # the share of a row's values to which those of its repeat must be close
_MUCH_CLOSER = 0.3

_Gap = tuple[float, float]


class Ranked(NamedTuple):
    """A table as arrays [attribute, row]. The last attribute is the solution."""

    ranks: Singles  # from 0 to 1, or for a label a whole number; NaN if the value is missing
    shares: Singles  # the share of the rows that have the same value

    @classmethod
    def of(cls, column: Columns, attributes: Sequence[str], solution: str) -> "Ranked":
        each = sorted((_ranked(column(name)) for name in attributes), key=lambda one: one[1].mean())
        ranks, shares = zip(*each[:_MOST_ATTRIBUTES], _ranked(column(solution)), strict=True)
        return cls(np.array(ranks), np.array(shares))

    def has_repeats(self, keys: Fingerprints) -> bool:
        """Whether many rows have a repeat that gives their solution away.

        The rows with the least `keys` are the sample that is tried.
        """
        asked = np.argsort(keys)[:_SAMPLE]
        likeliest = self._likeliest(asked)
        return any(self._are_common(asked, likeliest, gap) for gap in _COMMON)

    def links(self, asked: Ints) -> tuple[Ints, Ints]:
        """Returns pairs of rows: each of the rows `asked` with each of its repeats."""
        candidates, surprises = self._likeliest(asked)
        is_repeat, _ = self._repeats(asked, candidates, surprises, _GAP)
        return asked[is_repeat.nonzero()[0]], candidates[is_repeat]

    def _are_common(self, asked: Ints, likeliest: tuple[Ints, Floats], gap: _Gap) -> bool:
        candidates, (is_repeat, following) = likeliest[0], self._repeats(asked, *likeliest, gap)
        has, solutions = is_repeat[:, 0], self.ranks[-1]
        # Exact copies were left out before. The equal rows that remain are coincidences.
        has &= np.nan_to_num(self.ranks[:-1, asked] - self.ranks[:-1, candidates[:, 0]]).any(axis=0)
        to_repeat, to_next = (
            np.abs(solutions[asked] - solutions[others]).clip(max=1)[has].sum()
            for others in (candidates[:, 0], following)
        )
        return bool(has.mean() >= _COMMON[gap] and to_repeat < _MUCH_CLOSER * to_next)

    def _likeliest(self, asked: Ints) -> tuple[Ints, Floats]:
        """Returns each row's likeliest repeats, and minus the logarithms of their chances."""
        others, found = self.ranks.shape[1] - 1, []
        count = min(int(np.clip(others // 10, *_CANDIDATES)), others)
        for chunk in np.array_split(asked, len(asked) * self.ranks.size // _CELLS_AT_ONCE + 1):
            deadlines.check()
            found.append(_least_likely(self.ranks, self.shares, chunk, count))
        candidates, chances = map(np.vstack, zip(*found, strict=True))
        return candidates, -np.log(chances)

    def _repeats(
        self, asked: Ints, candidates: Ints, surprises: Floats, gap: _Gap
    ) -> tuple[Bools, Ints]:
        """Returns which of each row's candidates are repeats, and the row that follows the gap."""
        each, count = np.arange(len(asked)), candidates.shape[1]
        after = np.diff(surprises).argmin(axis=1) + 1
        following = surprises[each, after]
        is_wide = surprises[each, after - 1] - following > np.maximum(gap[0], gap[1] * following)
        own = self.ranks[:-1, asked]
        closes = sum(
            np.abs(ranks[candidates] - ranks[asked, None]) <= _CLOSE for ranks in self.ranks[:-1]
        )
        needed = np.maximum(_MOST_VALUES * (~np.isnan(own)).sum(axis=0), 2)[:, None]
        is_repeat = (np.arange(count) < (after * is_wide)[:, None]) & (closes >= needed)
        return is_repeat, candidates[each, after]


def _ranked(column: Column) -> tuple[Singles, Singles]:
    column, count = column.composed(), len(column.cells)
    numbers, (ranks, shares) = column.numbers()[column.present], np.ones((2, count), np.float32)
    _, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / count
    ranks[:] = np.nan
    ranks[column.present] = codes if len(column.pool) else middles[codes]
    shares[column.present] = counts[codes] / count
    return ranks, shares


def warm_up() -> None:
    ones = np.ones((1, 2), np.float32)
    _least_likely(ones, ones, np.arange(2), 1)


@compiled
def _least_likely(ranks: Singles, shares: Singles, asked: Ints, count: int) -> tuple[Ints, Floats]:
    """For each row asked, the `count` rows that chance explains least, and their chances."""
    found, least = np.zeros((len(asked), count), np.int64), np.full((len(asked), count), 2.0)
    chances = np.empty(ranks.shape[1])
    for place, row in enumerate(asked):
        chances[:] = 1
        for attribute in range(len(ranks)):
            own, share, others = ranks[attribute, row], shares[attribute, row], ranks[attribute]
            for other in range(len(chances)):
                chance = np.float32(2) * abs(others[other] - own) + share
                chances[other] *= chance if chance < 1 else np.float32(1)  # NaN gives 1 too
        for other in range(len(chances)):
            if chances[other] < least[place, -1] and other != row:
                at = count - 1
                while at and least[place, at - 1] > chances[other]:
                    least[place, at], found[place, at] = least[place, at - 1], found[place, at - 1]
                    at -= 1
                least[place, at], found[place, at] = chances[other], other
    return found, least
