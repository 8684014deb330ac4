"""Cases with the same values, which must not vouch for each other when a model is scored."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bools, Ints
from likewise_server.cases.table import Column, Table

# Stored models were cross-validated on these folds, so neither they nor `fingerprints` may change.
FOLDS = 4

Fingerprints = NDArray[np.uint64]

_FEW_SOLUTIONS = 0.05  # the chance that two cases have the same solution
_OFTEN = 0.1


def fingerprints(table: Table, attributes: Iterable[str]) -> Fingerprints:
    """For each case, a hash of its values of those attributes. It is the same on every replica."""
    total = np.zeros(len(table), np.uint64)
    for name in set(attributes):
        column = table.column(name)
        total += _mixed(_bits(column) ^ np.uint64(_digest(name.encode()))) * column.present
    return total


def folds_of(prints: Fingerprints) -> Ints:
    """Twins share a fold, and a case keeps its fold whatever else is written."""
    return (_mixed(prints) % np.uint64(FOLDS)).astype(np.int64)


def originals(values: Fingerprints, solutions: Fingerprints) -> Bools:
    """False for each case that repeats an earlier one, solution and all.

    Where solutions are few and twins often disagree on them, as passengers of one age and class do
    on survival, twins that agree are a coincidence and no copies. Then all cases count.
    """
    _, firsts = np.unique(values + _mixed(solutions), return_index=True)
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    disagreeing = sizes[np.bincount(group[firsts], minlength=len(sizes)) > 1].sum()
    shares = np.unique(solutions, return_counts=True)[1] / max(len(solutions), 1)
    if shares @ shares > _FEW_SOLUTIONS and disagreeing > _OFTEN * sizes[sizes > 1].sum():
        return np.ones(len(values), np.bool_)
    return np.bincount(firsts, minlength=len(values)) > 0


def _bits(column: Column) -> Fingerprints:
    pool = column.pool
    if not len(pool):
        return (column.numbers() + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
    if "digests" not in pool.derived:
        pool.derived["digests"] = np.array([_digest(item) for item in pool.items()], np.uint64)
    return pool.derived["digests"][column.cells * column.present]  # type: ignore[no-any-return]


def _digest(item: bytes) -> int:
    return int.from_bytes(blake2b(item, digest_size=8).digest())


def _mixed(bits: Fingerprints) -> Fingerprints:
    """The finaliser of SplitMix64: each bit of the result depends on every bit given."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
