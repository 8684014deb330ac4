"""Twins are cases with the same values. One must not vouch for another when a model is scored."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column, Table
from likewise_server.kernels.arrays import Bools, Ints

# Stored models were cross-validated on these folds, so neither they nor `folds_of` may change.
FOLDS = 4

Fingerprints = NDArray[np.uint64]

# Twins are a coincidence if the cases fill this share of the combinations of their values.
_CROWDED = 0.1
# With one attribute they fill all, so there it takes so many cases for each value.
_CASES_A_VALUE = 5
# Solutions are few if two cases have the same one this often.
_FEW_SOLUTIONS = 0.05
_SAMPLE = 20_000


def folds_of(ids: Iterable[str]) -> Ints:
    """By its id, a case keeps its fold when it is edited, and on every replica."""
    return np.array([_digest(case_id.encode()) % FOLDS for case_id in ids], np.int64)


def fingerprints(table: Table, attributes: Iterable[str]) -> Fingerprints:
    """For each case, a hash of its values of those attributes."""
    total = np.zeros(len(table), np.uint64)
    for name in set(attributes):
        column = table.composed.column(name)
        total += _mixed(_bits(column) ^ np.uint64(_digest(name.encode()))) * column.present
    return total


def solution_keys(table: Table, schema: Schema) -> Fingerprints:
    """For each case, a hash that is equal for the same solution, and 0 for none."""
    name = schema.solution or ""
    if schema.attributes.get(name) != "set":
        return fingerprints(table, [name])
    sets = (items and sorted({*map(str, items)}) for items in table.composed.column(name).values())
    return np.array([0 if one is None else _digest(repr(one).encode()) for one in sets], np.uint64)


def originals(
    hashed: Callable[[Sequence[str]], Fingerprints], attributes: Sequence[str], solution: str
) -> Bools:
    """False for each case that is an earlier one's twin. `hashed` gives the cases' fingerprints.

    Where there are so few combinations of values that twins arise by chance, as among passengers
    who are known by age, sex and class, a new case will have twins too. Then they count, unless
    they also share a solution that would hardly recur by chance.
    """
    values = hashed(attributes)
    _, kept = np.unique(values, return_index=True)
    if len(kept) < len(values):
        sample = kept[:_SAMPLE]  # in the order of their hashes, which is a random one
        if _by_chance(
            [_agreement(hashed([name])[sample]) for name in attributes], len(kept), len(values)
        ):
            solutions = hashed([solution])
            if _agreement(solutions) > _FEW_SOLUTIONS:
                return np.ones(len(values), np.bool_)
            _, kept = np.unique(values + solutions, return_index=True)
    return np.bincount(kept, minlength=len(values)) > 0


def _by_chance(agreements: Sequence[float], distinct: int, count: int) -> bool:
    varying = [agreement for agreement in agreements if agreement < 1 - 1e-9]
    if len(varying) < 2:
        return count > _CASES_A_VALUE * distinct
    return bool(distinct * np.prod(varying) >= _CROWDED)


def _agreement(values: Fingerprints) -> float:
    """The chance that two draws from the values are equal."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(shares @ shares)


def _bits(column: Column) -> Fingerprints:
    pool = column.pool
    if not len(pool):
        return (column.numbers() + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
    digests = pool.derived.get(
        "digests", lambda: np.array([*map(_digest, pool.items())], np.uint64)
    )
    return digests[column.cells * column.present]


def _digest(item: bytes) -> int:
    return int.from_bytes(blake2b(item, digest_size=8).digest())


def _mixed(bits: Fingerprints) -> Fingerprints:
    """The finaliser of SplitMix64: each bit of the result depends on every bit given."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
