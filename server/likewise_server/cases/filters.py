"""Filters: checked once against the schema, then run on the stored values of any table."""

import json
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import cells as tag
from likewise_server.cases.scalars import UnfitValue, caseless, is_missing
from likewise_server.cases.schema import Schema, refusal
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column, Table
from likewise_server.cases.types import LABELS, TYPES, UNKNOWN, AttributeType
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.kernels.arrays import Bools
from likewise_server.runtime.limits import current_limits

Filter = Callable[[Table], Bools]
_Test = Callable[[Column], Bools]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = [
    "$eq",
    "$ne",
    *_ORDERINGS,
    "$in",
    "$nin",
    "$exists",
    "$contains",
    "$icontains",
    "$not",
]

_DAY = 86_400_000_000  # A time's cell counts microseconds.
_TEXTS = (*LABELS, UNKNOWN)
# The type of the id column. Unlike categories, ids are compared without normalising their accents.
_ID = replace(TYPES["category"], unpack=bytes.decode)


class _Subject(NamedTuple):
    """The attribute that a test applies to: its name, its type, and its order if it is an
    ordinal.
    """

    name: str
    type: AttributeType
    order: list[str] | None = None

    def payload(self, value: Any) -> Any:
        if is_missing(value):
            raise _invalid(
                f'to test {show(self.name)} for a missing value, use {{"$exists": false}}.'
            )
        try:
            return self.type.compared(value)
        except UnfitValue as unfit:
            raise refusal("The filter", self.name, value, self.type, unfit, "where") from None


_MOST_COMBINATIONS = 100_000


def compile_filter(where: object, schema: Schema, depth: int = 0) -> Filter:
    _check_depth(depth)
    if not isinstance(where, Mapping):
        raise _invalid(f"expected a mapping of attributes to tests, not {show(where)}.")
    parts = [_clause(key, operand, schema, depth + 1) for key, operand in where.items()]
    return _combined(operator.and_, parts or [lambda table: np.ones(len(table), np.bool_)])


def named_values(where: object, *, partly: bool = False) -> list[dict[str, Any]]:
    """The combinations of values that a filter asks for, or none if it has any other test.

    With `partly`, an alternative that has another test is skipped, and the others still count.

    >>> named_values({"customer": {"$in": ["acme", "bolt"]}, "$and": [{"site": {"$eq": 1}}]})
    [{'customer': 'acme', 'site': 1}, {'customer': 'bolt', 'site': 1}]
    >>> named_values({"customer": "acme", "year": {"$gt": 2020}})
    []
    """

    def choices(key: str, operand: Any) -> list[dict[str, Any]]:
        match key, operand:
            case "$and", [*parts]:
                return joined([named_values(part, partly=partly) for part in parts])
            case "$or", [*parts]:
                return any_of([named_values(part, partly=partly) for part in parts])
            case _, {"$in": [*values], **rest} if not rest:
                return any_of([choices(key, value) for value in values])
            case _, {"$eq": value, **rest} if not rest:
                return choices(key, value)
        is_value = isinstance(operand, str | int | float) and not key.startswith("$")
        return [{key: operand}] if is_value else []

    def any_of(parts: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
        return [each for part in parts for each in part] if partly or all(parts) else []

    def joined(parts: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
        combinations = islice(product(*parts), _MOST_COMBINATIONS)
        merged = ((each, {k: v for one in each for k, v in one.items()}) for each in combinations)
        return [both for each, both in merged if all(one.items() <= both.items() for one in each)]

    if not isinstance(where, Mapping) or not where:
        return []
    return joined([choices(*item) for item in where.items()])


def _clause(key: str, operand: Any, schema: Schema, depth: int) -> Filter:
    if key == "$not":
        return _negated(compile_filter(operand, schema, depth))
    if key in ("$and", "$or"):
        if not isinstance(operand, list) or not operand:
            raise _invalid(f"{key} takes a list of one or more filters, not {show(operand)}.")
        parts = [compile_filter(part, schema, depth) for part in operand]
        return _combined(operator.and_ if key == "$and" else operator.or_, parts)
    if key.startswith("$") and key not in schema.types:
        raise _invalid(f"{show(key)} cannot stand here. Use an attribute, $and, $or or $not.")
    if key == schema.id_column:
        id_test = _tests(_Subject(key, _ID), operand, depth)
        return lambda table: id_test(_id_column(table))
    subject = _Subject(key, schema.type_of(key, "The filter", "where"), schema.order_of(key))
    test = _tests(subject, operand, depth)
    return lambda table: test(table.composed.column(key))


def _id_column(table: Table) -> Column:
    return Column(np.arange(len(table)), np.full(len(table), tag.TEXT, np.uint8), table.ids)


def _tests(subject: _Subject, tests: Any, depth: int) -> _Test:
    _check_depth(depth)
    if not isinstance(tests, Mapping):
        tests = {"$eq": tests}
    if not tests:
        raise _invalid(f"{show(subject.name)} has no test.")
    parts = [_test(subject, key, operand, depth) for key, operand in tests.items()]
    return _combined(operator.and_, parts)


def _test(subject: _Subject, key: str, operand: Any, depth: int) -> _Test:
    name, attribute_type, order = subject
    payload = subject.payload
    if key == "$not":
        return _negated(_tests(subject, operand, depth + 1))
    if key == "$exists":
        if not isinstance(operand, bool):
            raise _invalid(f"$exists takes true or false, not {show(operand)}.")
        return lambda column: column.present if operand else ~column.present
    if key in ("$eq", "$ne", "$in", "$nin"):
        if key in ("$in", "$nin") and not isinstance(operand, list):
            raise _invalid(f"{key} takes a list, not {show(operand)}.")
        values = [payload(value) for value in (operand if key in ("$in", "$nin") else [operand])]
        test = _among(attribute_type, values)
        return test if key in ("$eq", "$in") else _negated(test)
    if key not in _OPERATORS:
        hint = suggest(key, _OPERATORS) or f" The operators are {' '.join(_OPERATORS)}."
        raise _invalid(f"there is no operator {show(key)}.{hint}")
    unpack = attribute_type.unpack
    if key in _ORDERINGS and unpack is None:
        limit = payload(operand)
        is_day_end = key in ("$lte", "$gt") and attribute_type.is_whole_day(operand)
        return _ordered_numbers(key, limit + _DAY - 1 if is_day_end else limit)
    if key in _ORDERINGS and order is not None:
        if (bound := payload(operand).decode()) not in order:
            raise _invalid(
                f"{show(operand)} is not in the order of {show(name)}: {listing(order)}."
            )
        passing = [v for place, v in enumerate(order) if _ORDERINGS[key](place, order.index(bound))]
        return _among_pooled([value.encode() for value in passing])
    if key in _ORDERINGS and attribute_type.name in _TEXTS:
        label = payload(operand)
        if type(operand) in (int, float):
            return _by_pool(lambda pool: _ordered_labels(pool, key, operand))
        return _by_pool(lambda pool: _ORDERINGS[key](pool.compared_with(label), 0))
    if key == "$icontains" and (caseless_test := _containing_in_any_case(subject, operand)):
        return caseless_test
    if key == "$contains" and attribute_type.name in _TEXTS:
        part = payload(operand)
        return _by_pool(lambda pool: pool.containing(part))
    if key == "$contains" and attribute_type.name in ("set", "sequence"):
        return _holding(attribute_type, _Subject(name, TYPES["category"]).payload(operand).decode())
    if key == "$contains" and attribute_type.name in ("series", "vector"):
        return _holding(attribute_type, _Subject(name, TYPES["number"]).payload(operand))
    if key == "$contains" and attribute_type.name == "json":
        return _by_pool(lambda pool: [_contains(json.loads(v), operand) for v in pool.items()])
    raise _invalid(f"{key} does not apply to {show(name)}, a {attribute_type.name} attribute.")


def _containing_in_any_case(subject: _Subject, operand: Any) -> _Test | None:
    """The test for $icontains, or None if the attribute's type has no such test."""
    part = caseless(_Subject(subject.name, TYPES["category"]).payload(operand).decode())
    unpack: Any = subject.type.unpack
    if subject.type.name in _TEXTS:
        return _by_pool(lambda pool: _caseless_pool(pool).containing(part.encode()))
    if subject.type.name in ("set", "sequence"):
        return _by_pool(lambda pool: [part in map(caseless, unpack(v)) for v in pool.items()])
    if subject.type.name == "json":
        return _by_pool(
            lambda pool: [_contains(_caseless_json(unpack(v)), part) for v in pool.items()]
        )
    return None


def _caseless_pool(pool: Strings) -> Strings:
    return pool.derived.get(
        "caseless", lambda: Strings.of([caseless(item.decode()).encode() for item in pool.items()])
    )


def _caseless_json(value: Any) -> Any:
    if isinstance(value, list):
        return [caseless(item) for item in value if isinstance(item, str)]
    return caseless(value) if isinstance(value, str) else value


def _among(attribute_type: AttributeType, payloads: list[Any]) -> _Test:
    unpack = attribute_type.unpack
    if unpack is None:
        return _among_numbers(payloads)
    if attribute_type.name not in ("set", "sequence", "location", "graph"):
        return _among_pooled(payloads)
    # Compare unpacked values, because equal values can differ in their bytes, such as a set in
    # another order.
    wanted = set(map(unpack, payloads))
    return _by_pool(lambda pool: [unpack(each) in wanted for each in pool.items()])


def _among_pooled(items: list[bytes]) -> _Test:
    wanted = Strings.of(items)

    def test(column: Column) -> Bools:
        codes = column.pool.find_all(wanted)
        if len(codes) == 1:
            return (column.cells == codes[0]) & column.present  # type: ignore[no-any-return]
        passing = np.zeros(len(column.pool) + 1, np.bool_)
        # An item that is not in the pool has the code -1, which lands in the spare last element.
        passing[codes] = True
        return passing.take(column.cells, mode="clip") & column.present

    return test


def _by_pool(passes: Callable[[Strings], Any]) -> _Test:
    """Makes a test that runs `passes` once on the pool's distinct values, and not on every row."""

    def test(column: Column) -> Bools:
        passing: Bools = np.append(np.asarray(passes(column.pool), np.bool_), False)
        return passing.take(column.cells, mode="clip") & column.present

    return test


def _ordered_labels(pool: Strings, key: str, bound: int | float) -> Bools:
    """Compares each label with a numeric bound. A label that is not a number fails the test."""
    wholes = pool.whole_numbers()
    as_column = Column(wholes, np.where(wholes < 0, tag.MISSING, tag.INTEGER).astype(np.uint8))
    passing = _ordered_numbers(key, bound)(as_column)
    # Other numbers, such as "-1" and "2.5", start with a character that sorts before ":".
    others = np.flatnonzero((wholes < 0) & (pool.compared_with(b":") < 0))
    for place, label in zip(others, pool.texts(others.tolist()), strict=True):
        with suppress(ValueError):
            number = int(label) if label.lstrip("-").isdigit() else float(label)
            passing[place] = _ORDERINGS[key](number, bound)
    return passing


def _holding(attribute_type: AttributeType, item: Any) -> _Test:
    unpack: Any = attribute_type.unpack
    return _by_pool(lambda pool: [item in unpack(each) for each in pool.items()])


def _contains(value: Any, part: Any) -> bool:
    if isinstance(value, str):
        return isinstance(part, str) and part in value
    return isinstance(value, list) and part in value


def _among_numbers(numbers: list[int | float]) -> _Test:
    floats = [float(number) for number in numbers if float(number) == number]
    wholes = [int(n) for n in numbers if int(n) == n and -(2**63) <= n < 2**63]
    return _by_storage(lambda cells: np.isin(cells, floats), lambda cells: np.isin(cells, wholes))


def _ordered_numbers(key: str, bound: int | float) -> _Test:
    """Makes an exact test of a number column, whose cells may be floats or integers.

    The bound is rounded to a float and to an integer, each in the direction that leaves the test's
    result unchanged.
    """
    upwards = key in ("$gte", "$lt")
    whole, near = (math.ceil if upwards else math.floor)(bound), float(bound)
    if near != bound and (near < bound) == upwards:
        near = math.nextafter(near, math.inf if upwards else -math.inf)
    compare = _ORDERINGS[key]
    return _by_storage(lambda cells: compare(cells, near), lambda cells: compare(cells, whole))


def _by_storage(on_floats: Callable[[Any], Bools], on_wholes: Callable[[Any], Bools]) -> _Test:
    def test(column: Column) -> Bools:
        floats, wholes = column.tags == tag.FLOAT, column.tags > tag.FLOAT
        if floats.any():
            floats &= on_floats(column.cells.view(np.float64))
        if wholes.any():
            wholes &= on_wholes(column.cells)
        return floats | wholes  # type: ignore[no-any-return]

    return test


def _combined(
    join: Callable[[Bools, Bools], Bools], parts: list[Callable[[Any], Bools]]
) -> Callable[[Any], Bools]:
    return lambda subject: reduce(join, (part(subject) for part in parts))


def _negated(part: Callable[[Any], Bools]) -> Callable[[Any], Bools]:
    return lambda subject: ~part(subject)


def _check_depth(depth: int) -> None:
    current_limits().check("filter_depth", depth, "The filter is nested {} or more deep")


def _invalid(reason: str) -> InvalidArgument:
    return InvalidArgument(f"The filter: {reason}", "where")
