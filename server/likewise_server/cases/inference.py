"""Fills in what a schema leaves out, from all the values of a write."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np

from likewise_server.cases import prose, units
from likewise_server.cases.batches import Batch, Omitted, Values, as_list, is_blank
from likewise_server.cases.identifiers import is_identifier
from likewise_server.cases.scalars import parse_time
from likewise_server.cases.schema import Schema, check_attribute_name, invalid_schema
from likewise_server.cases.structures import is_graph, is_location
from likewise_server.cases.types import UNKNOWN
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.runtime.limits import current_limits

_SAMPLE = 1000
_TYPE_OF: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "category",
    date: "datetime",
    datetime: "datetime",
}


def infer(declared: Schema, batches: Sequence[Batch]) -> Schema:
    """Completes the declared schema of a new case base from its first write, `batches`."""
    columns = list(dict.fromkeys(name for batch in batches for name in batch))
    id_column = declared.id or _id_column(columns)
    count = len({*columns, *declared.attributes} - {id_column})
    current_limits().check(
        "attributes", max(count, len(declared.measures)), "There are {} attributes or measures"
    )
    if columns and declared.id and declared.id not in ("id", *columns):
        problem = f"the id column is {show(declared.id)}, but the cases have no such column."
        raise invalid_schema(problem + suggest(declared.id, columns))
    unlisted = [column for column in columns if column not in (id_column, *declared.attributes)]
    for name in declared.attributes:
        if name not in columns and (hint := suggest(name, unlisted, closeness=0.8)):
            raise invalid_schema(f"no case has the attribute {show(name)}.{hint}")
    attributes = {}
    for name in dict.fromkeys([*columns, *declared.attributes]):
        if name != id_column:
            check_attribute_name(name)
            attributes[name] = declared.attributes.get(name, UNKNOWN)
    schema = settle(declared.replace(id=id_column, attributes=attributes), batches)
    for name in [*schema.ignore, *schema.units, *filter(None, [schema.solution])]:
        if name != id_column or name == schema.solution:
            schema.type_of(name, "The schema", "schema")
    identifiers = _identifiers(declared, schema, batches)
    schema = schema.replace(ignore=[*schema.ignore, *identifiers]) if identifiers else schema
    return _with_defaults(declared, schema, batches) if batches else schema


def settle(schema: Schema, batches: Sequence[Batch]) -> Schema:
    """Infers the type, unit or vector length of each attribute that gets its first values now."""
    attributes, lengths, found = dict(schema.attributes), dict(schema.lengths), dict(schema.units)
    for name in [name for name, type_name in attributes.items() if type_name == UNKNOWN]:
        parts = [batch[name] for batch in batches if name in batch]
        if unit := found.get(name) or _unit_of(schema, name, parts):
            found[name] = unit
        attributes[name] = "number" if unit else _infer_type(schema, name, parts)
    for name, type_name in attributes.items():
        if type_name == "vector" and name not in lengths:
            first = next(_present([batch[name] for batch in batches if name in batch]), None)
            if isinstance(first, list) and first:
                lengths[name] = len(first)
    current_limits().check(
        "vector_length", max(lengths.values(), default=0), "A vector has {} numbers"
    )
    if (attributes, lengths) == (schema.attributes, schema.lengths):
        return schema
    return schema.replace(attributes=attributes, lengths=lengths, units=found)


def _identifiers(declared: Schema, schema: Schema, batches: Sequence[Batch]) -> list[str]:
    """The columns to ignore because they look like identifiers.

    A column that the declared schema mentions is never ignored. Nothing is ignored if no column
    would be left to compare.
    """
    compared = _compared(schema)
    mentioned = [*declared.attributes, *_read_by(declared.measures)]
    found = [
        name
        for name in compared
        if name not in mentioned
        and not any(name in constraint for constraint in declared.constraints)
        and all(name in batch for batch in batches)
        and is_identifier(
            name,
            schema.attributes[name],
            [batch[name] for batch in batches],
            is_first=name == next(iter(batches[0])),
        )
    ]
    return found if len(found) < len(compared) else []


def _with_defaults(declared: Schema, schema: Schema, batches: Sequence[Batch]) -> Schema:
    """Adds the default weights and parameters that suit a case base with prose.

    They apply only to attributes for which the declared schema gives neither a type nor a kind of
    measure.
    """
    if not {"text", "set"}.intersection(schema.attributes.values()):
        return schema
    read, compared = _read_by(declared.measures), _compared(schema)

    def is_free(name: str) -> bool:
        given = declared.measures.get(name)
        if schema.attributes[name] in ("text", "set") and isinstance(given, dict):
            return "kind" not in given and _read_by({name: given}) == [name]
        return name not in read

    free = [n for n in compared if declared.attributes.get(n, UNKNOWN) == UNKNOWN and is_free(n)]
    samples = {
        name: _sample([b[name] for b in batches if name in b]) or [None] for name in compared
    }
    return schema.replace(defaults=prose.defaults(schema, samples, free) | declared.defaults)


def _compared(schema: Schema) -> list[str]:
    return [
        name
        for name, type_name in schema.attributes.items()
        if name not in (schema.solution, *schema.ignore) and type_name not in ("json", UNKNOWN)
    ]


def _read_by(measures: Mapping[str, Any]) -> list[Any]:
    """The attributes that the measures' declarations name. The declarations are not yet
    validated.
    """
    read: list[Any] = []
    for name, given in measures.items():
        reads = given if isinstance(given, dict) else {}
        several = reads.get("attributes")
        read += several if isinstance(several, list) else [reads.get("attribute", name)]
    return read


def _id_column(columns: list[str]) -> str:
    return "id" if "id" in columns else next((c for c in columns if c.lower() == "id"), "id")


def _unit_of(schema: Schema, name: str, parts: list[Values]) -> str | None:
    """The column's unit, if all its values are texts such as 8GB.

    A column that has a declared measure gets no unit, because that measure may expect text.
    """
    first = next(_present([part[:100] for part in parts if isinstance(part, list)]), None)
    if type(first) is not str or not units.split(first) or name in _read_by(schema.measures):
        return None
    values = list(_present(parts))
    return units.of_texts(Counter(values)) if set(map(type, values)) == {str} else None


def _infer_type(schema: Schema, name: str, parts: list[Values]) -> str:
    kinds = set().union(*map(_kinds, parts))
    found = {_TYPE_OF.get(kind, "json") for kind in kinds}
    if str in kinds and all(parse_time(value) for value in _present(parts) if type(value) is str):
        found = found - {"category"} | {"datetime"}
    if "json" in found:
        return _structure_type(list(_present(parts)))
    if found == {"category"} and _is_text(schema, name, parts):
        return "text"
    if len(found) > 1:
        examples: dict[str, Any] = {}
        for value in _present(parts):
            if type(value) is not str or "category" not in found or not parse_time(value):
                examples.setdefault(_TYPE_OF[type(value)], value)
        raise InvalidArgument(
            f"Attribute {show(name)} has values of different types, such as "
            f"{' and '.join(map(show, examples.values()))}. Mend the values, or give its type in "
            "the schema: a category takes both text and numbers.",
            "cases",
        )
    return found.pop() if found else UNKNOWN


def _structure_type(values: list[Any]) -> str:
    if all(map(is_location, values)):
        return "location"
    if all(map(is_graph, values)):
        return "graph"
    if all(isinstance(value, list) for value in values):
        kinds = {kind for value in values for kind in set(map(type, value))}
        if kinds <= {str}:
            return "set"
        if kinds <= {int, float} and all(values):
            return "vector" if len(set(map(len, values))) == 1 else "series"
    return "json"


def _is_text(schema: Schema, name: str, parts: list[Values]) -> bool:
    """Whether a column of strings is text and not categories.

    Short strings in the solution attribute count as classes, even if they look like titles.
    """
    texts = [value for value in _sample(parts) if value is not None]
    embedding = {
        title: given
        for title, given in schema.measures.items()
        if isinstance(given, dict) and given.get("kind") == "embedding"
    }
    if name in _read_by(embedding) or prose.is_prose(texts):
        return True
    return name != schema.solution and prose.are_titles(name, texts)


def _sample(parts: list[Values]) -> list[Any]:
    step = sum(map(len, parts)) // _SAMPLE + 1
    return [None if is_blank(v) else v for part in parts for v in as_list(part[::step])]


def _kinds(values: Values) -> set[type]:
    if isinstance(values, np.ndarray):
        return set() if np.isnan(values).all() else {float}
    kinds = set(map(type, values)) - {type(None), Omitted}
    if float in kinds and all(value != value for value in values if type(value) is float):
        kinds.remove(float)
    return kinds


def _present(parts: list[Values]) -> Iterator[Any]:
    return (value for part in parts for value in as_list(part) if not is_blank(value))
