"""Converts stored values when their attribute's type changes, as from a number to a category."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from likewise_server.cases import cells as tag
from likewise_server.cases.batches import column_of
from likewise_server.cases.grammar.markers import MISSING
from likewise_server.cases.scalars import Encoded, UnfitValue
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column, Columns, Table
from likewise_server.cases.types import TYPES, AttributeType, are_stored_alike, written_column
from likewise_server.kernels.arrays import Bools

# A number that gives the same text back, as 007 and 1.50 do not.
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]{0,7})\.[0-9]{0,6}[1-9]")


def retyped_attributes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The attributes whose cells differ between two schemas' types."""
    return [name for name, kind in old.items() if not are_stored_alike(kind, new.get(name, kind))]


def retyped_columns(column: Columns, old: Schema, new: Schema) -> Columns:
    """Gives columns that were stored under `old` as `new` stores them.

    A value that its new type does not take is left out, so first check for `lost_values`.
    """
    names = retyped_attributes(old.attributes, new.attributes)

    def retyped(name: str) -> Column:
        if name not in names:
            return column(name)
        source = written_column(name) if name in old.tentative else name
        return _converted(column(source), new.types[name])

    return retyped


def retyped_table(table: Table, old: Schema, new: Schema) -> Table:
    """The table as `new` stores it. Usually that is the table itself."""
    if old is new:
        return table
    settled = [written_column(name) for name in old.tentative if name not in new.tentative]
    if table.slots.keys().isdisjoint(
        [*retyped_attributes(old.attributes, new.attributes), *settled]
    ):
        return table
    column = retyped_columns(table.column, old, new)
    return Table.of(table.ids, {name: column(name) for name in table.names if name not in settled})


def lost_values(column: Columns, old: Schema, new: Schema, name: str) -> Column:
    """The attribute's values that its type in `new` does not take."""
    return _lost(column(name), retyped_columns(column, old, new)(name))


def as_numbers(categories: Column, *, with_text: bool) -> Column | None:
    """A category's values as numbers, if they were written as numbers.

    `with_text` allows that only some were, if the others are text that spells a number.
    """
    are_numbers = np.isin(categories.tags, (tag.INTEGER_LABEL, tag.FLOAT_LABEL))
    if not are_numbers.any() or not (
        with_text or (are_numbers | _are_markers(categories))[categories.present].all()
    ):
        return None
    numbers = _converted(categories, TYPES["number"])
    return None if len(_lost(categories, numbers).cells) else numbers


def _lost(stored: Column, converted: Column) -> Column:
    """The values that the conversion left out. A marker is a missing number or date."""
    lost = stored.at(stored.present & ~converted.present)
    return lost.at(~_are_markers(lost))


def _are_markers(column: Column) -> Bools:
    codes = [column.pool.find(marker.encode()) for marker in MISSING]
    found: Bools = (column.tags == tag.TEXT) & np.isin(column.cells, codes)
    return found


def _converted(column: Column, attribute_type: AttributeType) -> Column:
    rows = np.flatnonzero(column.present)
    keys = np.unique(column.cells[rows], return_inverse=True)[1] * 256 + column.tags[rows]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    encoded = [_encoded(value, attribute_type) for value in column.at(rows[firsts]).values()]
    distinct = column_of([*encoded, (tag.MISSING, 0)])
    cells, tags = np.zeros_like(column.cells), column.tags.copy()
    cells[rows], tags[rows] = distinct.cells[places], distinct.tags[places]
    return Column(cells, tags, distinct.pool)


def _encoded(value: Any, attribute_type: AttributeType) -> Encoded:
    # A file's numbers come as text while their attribute is a category.
    if attribute_type.name == "number" and type(value) is str and _PLAIN_NUMBER.fullmatch(value):
        value = float(value) if "." in value else int(value)
    with suppress(UnfitValue):
        return attribute_type.encode(value)
    return tag.MISSING, 0
