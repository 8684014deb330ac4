"""Holds solved cases out as the future will: the latest ones, and whole groups together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Columns
from likewise_server.cases.twins import FOLDS, Fingerprints, value_keys
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.repeats import Ranked

FEWEST_CASES = 20  # the fewest cases to learn from, or to score a model on

_PERIOD = 0.15  # the share of the dated cases in each held-out period
_ENOUGH_HELD_OUT = 400  # Earlier periods are held out too, until they have this many cases.
_LEAST_EARLIER = 0.25  # the share of the dated cases that must come before every held-out period
_ENOUGH_NUMBERS, _ENOUGH_CLASSES = 2000, 20_000  # A rare class must be among the held-out cases.
_FEW_GROUPS = 40
_MANY_COPIES = 0.05
_LONG_PAST, _NEARLY_ALL = 8, 0.85  # In a panel, this share of the cases have so many earlier ones.


@dataclass(frozen=True)
class Split:
    """How a case base's solved cases fall into folds.

    The learner and the report see different samples of the cases, and must agree on the folds. So
    a case's fold follows from its own time, or from a hash of its group or its id.
    """

    time: str | None = None
    starts: tuple[float, ...] = ()  # when each held-out period begins, the latest first
    group: str | None = None
    repeating: tuple[str, ...] = ()  # if many rows nearly repeat, the attributes that show it
    solution: str = ""
    has_copies: bool = False  # whether many exact copies were left out beforehand
    tested: int = FOLDS  # Among many cases, the first folds alone have enough to test a model on.

    @classmethod
    def of(
        cls, schema: Schema, compared: Sequence[str], column: Columns, ids: Fingerprints, total: int
    ) -> "Split":
        """Chooses the split for the cases that remain of `total` once copies are left out."""
        if len(ids) < FEWEST_CASES:
            return cls()
        starts = _starts(column(schema.time).numbers()) if schema.time else ()
        sizes = column(schema.group).counts() if schema.group else np.zeros(0)
        solution = schema.solution or ""
        has_repeats = len(compared) > 1 and Ranked.of(column, compared, solution).has_repeats(ids)
        split = cls(
            schema.time if starts else None,
            starts,
            schema.group if len(sizes) > 1 and sizes.max() > 1 else None,
            tuple(compared) if has_repeats else (),
            solution,
            len(ids) < (1 - _MANY_COPIES) * total,
        )
        if not (split.time or split.group or split.repeating):
            enough = _ENOUGH_NUMBERS if schema.attributes[solution] == "number" else _ENOUGH_CLASSES
            return replace(split, tested=min(math.ceil(FOLDS * enough / len(ids)), FOLDS))
        return cls(split.time, starts) if split._is_panel(column, ids) else split

    def _is_panel(self, column: Columns, ids: Fingerprints) -> bool:
        """Whether the same things come again and again, as customers do month by month.

        A future case will then have a past of its own, so that past is not hidden.
        """
        if not (self.time and (self.group or self.repeating)):
            return False
        is_latest = self.folds(column, ids) == 0
        asked = np.flatnonzero(is_latest)[np.argsort(ids[is_latest])][:_ENOUGH_HELD_OUT]
        codes = np.unique(self.groups(column, ids, asked), return_inverse=True)[1]
        earlier = np.bincount(codes, ~is_latest)[codes[asked]]
        return bool((earlier >= _LONG_PAST).mean() >= _NEARLY_ALL)

    @property
    def kind(self) -> str:
        if self.time:
            return "time"
        return "group" if self.group or self.repeating or self.has_copies else "random"

    @property
    def fold_count(self) -> int:
        return len(self.starts) or self.tested

    def groups(self, column: Columns, ids: Fingerprints, asked: Ints) -> Fingerprints:
        """Returns a key for each row, which the rows of one group share.

        Near repeats are looked for only of the rows `asked`.
        """
        keys = ids
        if self.group:
            own = value_keys(column(self.group).composed(), self.group)
            # The hashes of a few groups could leave a fold empty, so such groups are numbered.
            if len(distinct := np.unique(own[own > 0])) <= _FEW_GROUPS:
                own = (distinct.searchsorted(own) + 1).astype(np.uint64) * (own > 0)
            keys = np.where(own > 0, own, ids)
        if self.repeating and len(asked) and len(ids) > 2:
            ranked = Ranked.of(column, self.repeating, self.solution)
            keys = _joined(keys, *ranked.links(asked))
        return keys

    def folds(self, column: Columns, groups: Fingerprints) -> Ints:
        """Each row's fold. By time, 0 is the latest period, and the earliest rows are in none."""
        if not self.time:
            return (groups % np.uint64(FOLDS)).astype(np.int64)
        times = column(self.time).numbers()
        return len(self.starts) - (times[:, None] >= self.starts).sum(axis=1)  # type: ignore[no-any-return]

    def may_teach(self, folds: Ints, fold: int) -> Bools:
        """Which rows the model that is tested on `fold` may learn from."""
        return folds > fold if self.time else folds != fold


def _starts(times: Floats) -> tuple[float, ...]:
    """Cuts periods off the end. Cases with the same time stay in one period."""
    times, starts = np.sort(times[~np.isnan(times)]), list[float]()
    end, fewest = len(times), max(FEWEST_CASES, _LEAST_EARLIER * len(times))
    while len(starts) < FOLDS and len(times) - end < _ENOUGH_HELD_OUT and end > fewest:
        middle = times[max(end - math.ceil(_PERIOD * len(times)), 0)]
        if (start := int(times.searchsorted(middle))) < fewest:
            break
        starts.append(float(middle))
        end = start
    return (*starts,) if len(times) - end >= FEWEST_CASES else ()


def _joined(keys: Fingerprints, some: Ints, others: Ints) -> Fingerprints:
    """Gives linked rows, and the rest of their groups, the least of their keys."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    distinct, codes = np.unique(keys, return_inverse=True)
    links = np.ones(len(some), np.bool_), (codes[some], codes[others])
    labels = csgraph.connected_components(coo_array(links, (len(distinct),) * 2), False)[1]
    return distinct[np.unique(labels, return_index=True)[1]][labels][codes]  # type: ignore[no-any-return]
