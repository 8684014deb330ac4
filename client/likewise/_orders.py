"""Keeps the order of a table's ordered categories, by declaring them as ordinals."""

from collections.abc import Mapping, Sequence
from typing import Any

from likewise import _rows, _values


def orders_in(rows: _rows.Rows) -> dict[str, list[Any]]:
    """The order of each column that has one.

    Such columns are pandas' ordered Categoricals, Arrow's ordered dictionaries and polars' Enums.
    """
    orders = {name: _order_of(column) for name, column in _rows.columns_of(rows).items()}
    return {name: [*map(_rows.label, order)] for name, order in orders.items() if order}


def _order_of(column: Any) -> list[Any]:
    dtype = getattr(column, "dtype", None)
    if type(dtype).__name__ == "Enum" or getattr(dtype, "ordered", False):
        return list(_values.from_array(dtype.categories))  # type: ignore[union-attr]
    if hasattr(dtype, "pyarrow_dtype"):
        column = column.__arrow_array__()
    if not getattr(getattr(column, "type", None), "ordered", False):
        return []
    chunks = getattr(column, "chunks", [column])
    return list(dict.fromkeys(item for chunk in chunks for item in chunk.dictionary.to_pylist()))


def with_orders(schema: Mapping[str, Any], orders: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Declares the ordered columns as ordinals, unless the schema already says otherwise."""
    types, measures = schema.get("attributes") or {}, schema.get("measures") or {}
    if not isinstance(types, Mapping) or not isinstance(measures, Mapping):
        return dict(schema)  # the server will say what is wrong
    taken = [
        schema.get("id") or "id",
        schema.get("solution"),
        *_values.listed(schema.get("ignore")),
    ]
    for name, given in measures.items():
        reads = given if isinstance(given, Mapping) else {"kind": given}
        if reads.keys() - {"weight", "missing"}:
            taken += [name, reads.get("attribute"), *_values.listed(reads.get("attributes"))]
    ordinals = {
        name: {"kind": "ordinal", "order": list(order), **measures.get(name, {})}
        for name, order in orders.items()
        if len(order) > 1 and name not in taken and types.get(name, "ordinal") == "ordinal"
        if schema.get("id") or str(name).lower() != "id"
    }
    if not ordinals:
        return dict(schema)
    attributes = {**types, **dict.fromkeys(ordinals, "ordinal")}
    return {**schema, "attributes": attributes, "measures": {**measures, **ordinals}}
