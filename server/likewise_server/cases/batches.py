"""Cases as they arrive, in batches of untyped columns, and their encoding as a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases import cells as tag
from likewise_server.cases.grammar.markers import is_marker
from likewise_server.cases.scalars import UnfitValue, encode_label, is_missing
from likewise_server.cases.schema import Schema, refusal
from likewise_server.cases.strings import Strings
from likewise_server.cases.structures import unpack_location
from likewise_server.cases.table import Column, Table
from likewise_server.cases.types import TYPES, AttributeType, coordinate_columns, written_column
from likewise_server.errors import InvalidArgument, show
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.pacing import paced

# Python values with None for missing, or an int64 or float64 array with NaN for missing.
Values = list[Any] | NDArray[Any]
Batch = Mapping[str, Values]

_HOW_TO_ADD = (
    ' To add it, update the schema with its type under "attributes", or with "extensible": true.'
)


class Omitted:
    """The type of `OMITTED`, which marks an attribute that a case does not mention at all."""


OMITTED: Final = Omitted()


def batch_of(cases: Sequence[Mapping[str, Any]]) -> Batch:
    names = dict.fromkeys(name for case in cases for name in case)
    if cases and not names:
        raise InvalidArgument("The cases have neither ids nor values.", "cases")
    return {name: [case.get(name, OMITTED) for case in cases] for name in names}


def length(batch: Batch) -> int:
    lengths = {len(values) for values in batch.values()}
    if len(lengths) > 1:
        raise InvalidArgument(f"The columns differ in length: {sorted(lengths)}.", "columns")
    return lengths.pop() if lengths else 0


def as_list(values: Values) -> list[Any]:
    return values if isinstance(values, list) else values.tolist()


def is_blank(value: Any) -> bool:
    return value is OMITTED or is_missing(value)


def present(parts: Iterable[Values]) -> Iterator[Any]:
    return (value for part in parts for value in as_list(part) if not is_blank(value))


def id_text(value: Any, where: str) -> str:
    """Converts an id to text, so that 17, 17.0 and "17" are the same id. `where` begins
    an error.
    """
    try:
        if type(value) in (int, float) or (type(value) is str and value):
            return str(encode_label(value)[1].decode())
    except UnfitValue:
        pass
    raise InvalidArgument(f"{where} is {show(value)}, but an id is a number or non-empty text.")


def encode(schema: Schema, batches: Sequence[Batch], merge: bool = False) -> Table:
    """Checks every value against the schema, and encodes the batches as one table.

    A case without an id gets the empty string. With `merge`, an attribute that a case does not
    mention is tagged as omitted and not as missing, so that an update keeps the stored value.
    """
    batches = [batch for batch in batches if length(batch)]
    starts = np.cumsum([0, *map(length, batches)]).tolist()
    ids = Strings.concat(
        [
            _encode_ids(batch.get(schema.id_column), length(batch), start)
            for batch, start in zip(batches, starts, strict=False)
        ]
    )
    _refuse_repeated(ids)
    for name in dict.fromkeys(name for batch in batches for name in batch):
        if name != schema.id_column:
            schema.type_of(name, "A case", "cases", _HOW_TO_ADD)

    def case_at(start: int) -> Callable[[int], str]:
        def describe(row: int) -> str:
            (case_id,) = ids.texts([start + row])
            return f"Case {show(case_id)}" if case_id else f"Case number {start + row + 1}"

        return describe

    unmentioned = tag.OMITTED if merge else tag.MISSING
    places = [name for name, type_name in schema.attributes.items() if type_name == "location"]
    sources = {name: (name, attribute_type) for name, attribute_type in schema.types.items()}
    sources |= {written_column(name): (name, TYPES["json"]) for name in schema.tentative}
    names = (*sources, *(hidden for name in places for hidden in coordinate_columns(name)))
    cells = np.empty((len(names), len(ids)), np.int64)
    tags = np.empty(cells.shape, np.uint8)
    pools = []
    for slot, (name, attribute_type) in enumerate(sources.values()):
        parts = [
            _encode_column(name, attribute_type, batch[name], unmentioned, case_at(start))
            if name in batch
            else Column.blank(length(batch), unmentioned)
            for batch, start in zip(batches, starts, strict=False)
        ] or [Column.blank(0)]
        cells[slot], tags[slot], pool = parts[0] if len(parts) == 1 else Column.concat(parts)
        pools.append(pool)
    for slot in map(names.index, places):
        for column in _coordinates(Column(cells[slot], tags[slot], pools[slot])):
            cells[len(pools)], tags[len(pools)], pool = column
            pools.append(pool)
    for name, strings in zip((schema.id_column, *names), (ids, *pools), strict=True):
        if len(strings.data) > current_limits().value_bytes:
            what = "A value has {} bytes in " + show(name)
            current_limits().check("value_bytes", strings.longest, what)
    return Table(ids, names, cells, tags, tuple(pools))


def _coordinates(places: Column) -> list[Column]:
    distinct = [*map(unpack_location, places.pool.items()), (0.0, 0.0)]
    tags = np.where(places.present, np.uint8(tag.FLOAT), places.tags)
    return [Column(axis[places.cells].view(np.int64), tags) for axis in np.array(distinct).T]


def _encode_ids(values: Values | None, count: int, start: int) -> Strings:
    if values is None:
        return Strings(b"", np.zeros(count + 1, np.int64))
    values = as_list(values)
    if set(map(type, values)) == {int}:
        return Strings.of([b"%d" % value for value in values])
    return Strings.of(
        [
            b"" if is_blank(value) else id_text(value, f"The id of case number {row}").encode()
            for row, value in enumerate(values, start + 1)
        ]
    )


def _refuse_repeated(ids: Strings) -> None:
    given = np.flatnonzero(np.diff(ids.offsets))
    if len(given) < 2:
        return
    first = ids.find_all(ids)[given]
    for place in np.flatnonzero(first != given)[:1]:
        raise InvalidArgument(
            f"The id {show(ids.texts([given[place]])[0])} is repeated: cases number "
            f"{first[place] + 1} and {given[place] + 1} of this write both have it. If the column "
            "does not identify the cases, give it another name.",
            "cases",
        )


def _encode_column(
    name: str,
    attribute_type: AttributeType,
    values: Values,
    unmentioned: int,
    case_at: Callable[[int], str],
) -> Column:
    if attribute_type.name == "number" and isinstance(values, np.ndarray):
        if values.dtype == np.int64:
            return Column(values, np.full(len(values), tag.INTEGER, np.uint8))
        if values.dtype == np.float64 and not np.isinf(values).any():
            tags = np.where(np.isnan(values), np.uint8(tag.MISSING), np.uint8(tag.FLOAT))
            return Column(values.view(np.int64), tags)
    values = as_list(values)
    kinds = set(map(type, values)) - {type(None), Omitted}
    # If all values have one simple type, each distinct value is encoded only once. Mixed types are
    # excluded because Python takes 1, 1.0 and True for equal.
    repeats = len(values) > 16 and len(kinds) == 1 and kinds <= {str, int, bool}
    distinct = list(dict.fromkeys(values)) if repeats else values
    encoded = []
    for value in paced(distinct):
        if is_blank(value):
            encoded.append((unmentioned if value is OMITTED else tag.MISSING, 0))
            continue
        try:
            encoded.append(attribute_type.encode(value))
        except UnfitValue as unfit:
            is_scalar = attribute_type.name in ("number", "datetime")
            if is_marker(value) and (is_scalar or not value.strip()):
                encoded.append((tag.MISSING, 0))
                continue
            row = next(row for row, other in enumerate(values) if other is value)
            raise refusal(case_at(row), name, value, attribute_type, unfit, "cases") from None
    column = column_of(encoded)
    if not repeats:
        return column
    places = {value: place for place, value in enumerate(distinct)}
    return column.at(np.fromiter(map(places.__getitem__, values), np.int64, len(values)))


def column_of(encoded: Iterable[tuple[int, Any]]) -> Column:
    tags, payloads = zip(*encoded, strict=True)
    pool: dict[bytes, int] = {}
    cells = np.array(
        [
            pool.setdefault(payload, len(pool))
            if kind >= tag.FIRST_POOLED
            else (0 if kind == tag.FLOAT else payload)
            for kind, payload in zip(tags, payloads, strict=True)
        ],
        np.int64,
    )
    column = Column(cells, np.array(tags, np.uint8))
    if tag.FLOAT in tags:
        floats = [p for kind, p in zip(tags, payloads, strict=True) if kind == tag.FLOAT]
        cells.view(np.float64)[column.tags == tag.FLOAT] = floats
    return column._replace(pool=Strings.of(list(pool))) if pool else column
