"""Finds twins, which are cases with equal values.

When a model is scored on held-out cases, a case must not be predicted from its own twin.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.scalars import caseless, composed
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column, Table
from likewise_server.kernels.arrays import Bools

# The number of cross-validation folds. Stored models depend on which fold each case is in, so
# neither this number nor `digests` may change.
FOLDS = 4

Fingerprints = NDArray[np.uint64]

# Twins count as coincidences if the distinct cases cover at least this share of the likely
# combinations of values.
_CROWDED = 0.1
# With only one varying attribute, the cases always cover every combination. Twins then count as
# coincidences if most differ in their solution, or each value has over this many cases.
_CASES_A_VALUE = 5
# If two random cases share a solution more often than this, a shared solution is no sign of a copy.
_FEW_SOLUTIONS = 0.05
_SAMPLE = 20_000
_CODE = re.compile(r"^-+\w|^\.\.?$|[$/\\=_*~]")
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
# Marks that change nothing in an answer. Those in 1.5, a.txt, -1, --force and != do.
_PUNCTUATION = re.compile(
    r"[,.:;!?](?![\w=/])|(?<=[^\W\d])[,;!?](?=\w)|[\"'`‘’“”„«»()¡¿…\u2013—。、\uff0c\uff01\uff1f\uff1a\uff1b]"
    r"|(?<=[^\W\d])-(?=[^\W\d])|(?<!\S)-+(?!\S)"
)


def digests(items: Strings) -> Fingerprints:
    """A hash of each item, which is equal on all replicas and in all releases."""
    return items.derived.get("digests", lambda: np.array([*map(_digest, items.items())], np.uint64))


def fingerprints(table: Table, attributes: Iterable[str]) -> Fingerprints:
    """For each case, a hash of its values of the given attributes."""
    total = np.zeros(len(table), np.uint64)
    for name in set(attributes):
        total += value_keys(table.composed.column(name), name)
    return total


def value_keys(column: Column, name: str) -> Fingerprints:
    """For each row, a hash of its value and the attribute's name, or 0 if it has no value."""
    return _mixed(_bits(column) ^ np.uint64(_digest(name.encode()))) * column.present


def solution_keys(table: Table, schema: Schema) -> Fingerprints:
    """For each case, a hash of its solution, or 0 if it has none.

    A set's order does not count, nor does the letter case or punctuation of prose.
    """
    name = schema.solution or ""
    if name in schema.types and schema.types[name].is_label:
        column, is_text = table.column(name), schema.attributes[name] == "text"
        keys = column.pool.derived.get(
            ("solution keys", is_text), lambda: _prose_keys(column.pool, is_text)
        )
        return keys[np.where(column.present, column.cells, -1)]
    if schema.attributes.get(name) != "set":
        return fingerprints(table, [name])
    sets = (items and sorted({*map(str, items)}) for items in table.composed.column(name).values())
    return np.array([0 if one is None else _digest(repr(one).encode()) for one in sets], np.uint64)


def _prose_keys(pool: Strings, is_text: bool) -> Fingerprints:
    """A hash for each of the pool's texts, and then 0. A category of one word is a code."""
    texts = (composed(item.decode()) for item in pool.items())
    plain = (_without_punctuation(t) if is_text or " " in t else t for t in texts)
    return np.array([*(_digest(text.encode()) for text in plain), 0], np.uint64)


def _without_punctuation(text: str) -> str:
    """Words that look like code stay as they are, since `ls -R` is not `ls -r`.

    >>> _without_punctuation("Don't restart: set x=-1.5, then run `ls -R ..`!")
    'dont restart set x=-1.5 then run ls -R ..'
    """

    def plain(word: str) -> list[str]:
        if _CODE.search(bare := word.strip("`,;!?")):
            return [re.sub(r"(?<=\w)`?\.$", "", bare)]
        return _PUNCTUATION.sub(" ", _APOSTROPHE.sub("", caseless(word))).split()

    return " ".join(part for word in text.split() for part in plain(word)) or text


def originals(
    hashed: Callable[[Sequence[str]], Fingerprints], attributes: Sequence[str], solution: str
) -> Bools:
    """A mask that is False for each case that is a copy of an earlier case.

    `hashed` returns the cases' fingerprints on given attributes. Twins normally count as copies.
    But twins arise by chance if there are few combinations of values, as among passengers known
    only by age, sex and class. A new case would then have twins too, so they count as originals,
    unless they also share a solution that would hardly recur by chance.
    """
    values = hashed(attributes)
    _, kept = np.unique(values, return_index=True)
    if len(kept) < len(values):
        sample = kept[:_SAMPLE]  # `kept` is sorted by hash, so its start is a random sample.
        agreements = [_agreement(hashed([name])[sample]) for name in attributes]
        solutions = hashed([solution])
        _, differing = np.unique(values + solutions, return_index=True)
        if _by_chance(agreements, len(kept), len(differing), len(values)):
            if _agreement(solutions) > _FEW_SOLUTIONS:
                return np.ones(len(values), np.bool_)
            kept = differing
    return np.bincount(kept, minlength=len(values)) > 0


def _by_chance(agreements: Sequence[float], distinct: int, with_solution: int, count: int) -> bool:
    """Of `count` cases, `distinct` differ in their values, and more do `with_solution`."""
    varying = [agreement for agreement in agreements if agreement < 1 - 1e-9]
    if len(varying) < 2:
        return count > _CASES_A_VALUE * distinct or with_solution > (distinct + count) / 2
    return bool(distinct * np.prod(varying) >= _CROWDED)


def _agreement(values: Fingerprints) -> float:
    """The chance that two draws from the values are equal."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(shares @ shares)


def _bits(column: Column) -> Fingerprints:
    pool = column.pool
    if not len(pool):
        # Adding 0 turns -0.0 into 0.0, so that the two hash alike.
        return (column.numbers() + 0.0).view(np.uint64)
    return digests(pool)[column.cells * column.present]


def _digest(item: bytes) -> int:
    return int.from_bytes(blake2b(item, digest_size=8).digest())


def _mixed(bits: Fingerprints) -> Fingerprints:
    """The finaliser of SplitMix64: each bit of the result depends on every bit given."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
