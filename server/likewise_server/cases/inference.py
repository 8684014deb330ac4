"""Completes what the user stated with what the cases' values mean.

It looks at all the stored cases and not at one write, so it can be run again at any time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases import cells as tag
from likewise_server.cases import meanings, prose, value_types
from likewise_server.cases.batches import Batch, encode
from likewise_server.cases.retyping import as_numbers, lost_values, retyped_columns, retyped_table
from likewise_server.cases.schema import Schema, invalid_schema
from likewise_server.cases.spellings import Spelling, may_be_spelled
from likewise_server.cases.table import Column, Columns, Table
from likewise_server.cases.types import UNKNOWN
from likewise_server.errors import show

_ROLE_TYPES = {"time": ("datetime", "number"), "group": ("category", "number", "text", "ordinal")}


def of_rows(stated: Schema, batches: Sequence[Batch] = ()) -> tuple[Schema, Table]:
    """The schema and the cases of the case base that these rows would make."""
    typed = value_types.for_first_write(stated, batches)
    table = encode(typed, batches)
    schema = infer(stated, typed, table.column)
    return schema, retyped_table(table, typed, schema)


def infer(stated: Schema, stored: Schema, column: Columns) -> Schema:
    """The whole schema, for cases whose columns have the types of `stored`."""
    schema = with_types_of(stated, stored)
    _check_roles(schema)
    types = _types(stated, schema, retyped_columns(column, stored, schema))
    schema = value_types.with_spellings(schema, types) if types else schema
    column = retyped_columns(column, stored, schema)
    free = _free_attributes(stated, schema)
    identifiers = [n for n in free if meanings.is_identifier(n, schema.attributes[n], column(n))]
    if len(identifiers) < len(schema.compared):  # something must be left to compare
        schema = schema.replace(ignore=[*schema.ignore, *identifiers], identifiers=identifiers)
    places = _places(stated, schema, column)
    # The user's index is for the time that the cases had when it was given.
    time = (stated.time_index and stored.time) or _time(schema, column)
    schema = schema.replace(
        time=time if stated.time is None else stated.time,
        group=_group(schema, column) if stated.group is None else stated.group,
        measures=schema.measures | places,
        defaults=prose.defaults(schema, column, places) | stated.defaults,
    )
    _check_adjustments(schema)
    return schema


def with_types_of(stated: Schema, stored: Schema) -> Schema:
    """The stated schema, with the id column and the types of `stored` where it gives none."""
    own = {n: kind for n, kind in stated.attributes.items() if kind != UNKNOWN}
    added = {n: kind for n, kind in stated.attributes.items() if n != stored.id_column}
    attributes = {
        n: own.get(n) or stored.attributes.get(n, UNKNOWN) for n in stored.attributes | added
    }
    attributes |= {name: "number" for name in stated.units if name in attributes}
    kept = {name for name, kind in stored.attributes.items() if attributes[name] == kind}

    def merged(key: str) -> dict[str, Any]:
        inferred = {name: entry for name, entry in getattr(stored, key).items() if name in kept}
        return inferred | getattr(stated, key)  # type: ignore[no-any-return]

    return stated.replace(
        id=stored.id,
        attributes=attributes,
        **{key: merged(key) for key in ("units", "lengths", "notations")},
        tentative=[name for name in stored.tentative if not stated.has_type_for(name)],
    )


def _check_roles(schema: Schema) -> None:
    for name in [
        *schema.ignore,
        *schema.units,
        *schema.notations,
        *filter(None, [schema.solution]),
    ]:
        if name != schema.id_column or name == schema.solution:
            schema.type_of(name, "The schema", "schema")
    for role, types in _ROLE_TYPES.items():
        if name := getattr(schema, role):
            found = schema.type_of(name, f"The schema's {role}", "schema").name
            if found not in (*types, UNKNOWN):
                raise invalid_schema(
                    f"the {role} is {show(name)}, of type {found}, but it must be a "
                    f"{types[0]} or a {types[1]}."
                )


def _check_adjustments(schema: Schema) -> None:
    if not (schema.monotone or schema.time_index):
        return
    if schema.attributes.get(schema.solution or "") not in ("number", UNKNOWN):
        raise invalid_schema("monotone and time_index need a solution that is a number.")
    for name in schema.monotone:
        kind = schema.type_of(name, "The schema's monotone", "schema").name
        if kind not in ("number", "datetime", "boolean", UNKNOWN) and not schema.order_of(name):
            raise invalid_schema(f"monotone names {show(name)}, a {kind} with no order.")
        is_indexed = name == schema.time and schema.time_index
        if (
            is_indexed
            or name == schema.solution
            or schema.measured.get(name, {}).get("kind") == "great_circle"
        ):
            raise invalid_schema(
                f"monotone names {show(name)}, but that is the solution, part of a place, or "
                "adjusted by time_index."
            )
    if schema.time_index and not schema.time:
        raise invalid_schema("time_index needs a time. Name that attribute as time.")
    if len({time for time, _ in schema.market}) < len(schema.market):
        raise invalid_schema("time_index has one time twice.")
    if len(schema.time_index) == 1:
        raise invalid_schema("time_index needs two times or more.")


def _types(stated: Schema, schema: Schema, column: Columns) -> dict[str, Spelling]:
    """The attributes whose values, taken together, call for another type than they have."""
    found = {}
    for name, type_name in schema.attributes.items():
        if stated.has_type_for(name) or name in schema.units:
            continue
        spelling = Spelling(type_name)
        if type_name == "number" and (name == schema.solution or meanings.may_be_code(name)):
            spelling = _type_of_numbers(schema, name, column(name))
        elif type_name in ("category", "text"):
            spelling = _type_of_labels(schema, name, column(name))
        if spelling.type_name != type_name:
            retyped = value_types.with_spellings(schema, {name: spelling})
            if not len(lost_values(column, schema, retyped, name).cells):
                found[name] = spelling
    return found


def _type_of_numbers(schema: Schema, name: str, column: Column) -> Spelling:
    numbers = column.numbers()[column.present]
    if name == schema.solution:
        are_labels = np.isin(numbers, (0, 1)).all() or meanings.is_code(name, numbers)
    elif schema.measured.get(name) or name in (schema.time, *schema.ignore):
        return Spelling(schema.attributes[name])  # what the user stated may rely on this type
    else:
        # An identifier is not compared, and as a number it can be filtered by range.
        are_labels = meanings.is_code(name, numbers) and (
            name in schema.measured or not meanings.is_identifier(name, "number", column)
        )
    return Spelling("category" if are_labels and len(numbers) else "number")


def _type_of_labels(schema: Schema, name: str, column: Column) -> Spelling:
    if not column.present.any():
        return Spelling(schema.attributes[name])
    # Once numbers were taken for labels, a file's further numbers come as text.
    takes_text = name == schema.solution or meanings.may_be_code(name)
    if numbers := as_numbers(column, with_text=takes_text):
        return _type_of_numbers(schema, name, numbers)
    if spelling := _spelling(schema, name, column):
        return spelling
    parameters = schema.measured.get(name, {})
    if parameters.get("kind") == "embedding":
        return Spelling("text")
    if parameters and "kind" not in parameters:  # they must suit the type's default measure
        return Spelling("category" if "ignore_case" in parameters else "text")
    # Short strings in the solution are classes, even if they look like titles.
    texts = [str(value) for value in column.filled().sample(prose.SAMPLE)]
    is_text = prose.is_prose(texts) or (name != schema.solution and prose.are_titles(name, texts))
    return Spelling("text" if is_text else "category")


def _spelling(schema: Schema, name: str, column: Column) -> Spelling | None:
    """How a column of texts is read, now that one has shown whether the day comes first, say."""
    codes = column.cells[column.present]
    are_texts = (column.tags[column.present] == tag.TEXT).all()
    if not are_texts or not may_be_spelled(*column.pool.texts(codes[:1].tolist())):
        return None
    counts = np.bincount(codes)
    used = np.flatnonzero(counts)
    texts = dict(zip(column.pool.texts(used.tolist()), counts[used].tolist(), strict=True))
    return value_types.spelling_in(schema, name, texts)


def _free_attributes(stated: Schema, schema: Schema) -> list[str]:
    """The compared attributes of which the user has not said how they are to be compared."""
    return [
        name
        for name in schema.compared
        if name not in stated.measured and name not in stated.defaults
        if name not in stated.monotone
        if not any(name in constraint for constraint in stated.constraints)
    ]


def _places(stated: Schema, schema: Schema, column: Columns) -> dict[str, dict[str, Any]]:
    """A measure for each latitude and its longitude."""
    numbers = [n for n in _free_attributes(stated, schema) if schema.attributes[n] == "number"]
    found = {}
    for name, pair in meanings.coordinate_pairs(numbers).items():
        name = f"{name} on the map" if name in schema.attributes else name
        own = stated.measures.get(name, {})  # the user may have given it a weight or a scale
        is_open = isinstance(own, dict) and own.keys().isdisjoint(("attribute", "attributes"))
        if isinstance(own, dict) and is_open and meanings.are_degrees(*map(column, pair)):
            found[name] = {"kind": "great_circle", "attributes": [*pair], **own}
    return found


def _time(schema: Schema, column: Columns) -> str | None:
    names = [n for n, kind in schema.attributes.items() if kind == "datetime"]
    marks = {name: column(name).present for name in names if name != schema.solution}
    return meanings.time_among({name: each.mean() for name, each in marks.items() if len(each)})


def _group(schema: Schema, column: Columns) -> str | None:
    """The repeating identifier that has the most values: a patient, and not a household."""
    sizes = {
        name: len(column(name).counts())
        for name, type_name in schema.attributes.items()
        if name != schema.solution and meanings.may_be_group(name, type_name)
        if meanings.is_group(name, column(name))
    }
    return max(sorted(sizes), key=sizes.__getitem__, default=None)
