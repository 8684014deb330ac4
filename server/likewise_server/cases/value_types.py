"""Gives each attribute of a write a type that takes its values, so that they can be stored.

`inference.py` then looks at the stored values of all the cases, to see what they mean.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any

import numpy as np

from likewise_server.cases.batches import Batch, Omitted, Values, as_list, is_blank, present
from likewise_server.cases.grammar.markers import is_marker
from likewise_server.cases.meanings import is_typo_of, may_be_time, unused_id_name
from likewise_server.cases.scalars import parse_time
from likewise_server.cases.schema import Schema, check_attribute_name, invalid_schema
from likewise_server.cases.spellings import Spelling, may_be_spelled, spelling_of
from likewise_server.cases.structures import is_graph, is_location
from likewise_server.cases.table import Column, Columns
from likewise_server.cases.types import UNKNOWN, written_column
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.runtime.limits import current_limits

# Once an attribute has this many values, one that does not fit its type is taken for a mistake.
_SETTLING_VALUES = 5
_TYPE_OF: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "category",
    date: "datetime",
    datetime: "datetime",
}


def for_first_write(stated: Schema, batches: Sequence[Batch], *, is_new: bool = True) -> Schema:
    """The id column, and the attributes with their types, from a case base's first cases.

    `is_new` says that they are a whole table. Otherwise, as in an upsert, their ids must stay ids.
    """
    columns = _columns_of(batches)
    usual = "id" if "id" in columns else next((c for c in columns if c.lower() == "id"), "id")
    id_column = stated.id or usual
    if columns and stated.id and stated.id not in ("id", *columns):
        problem = f"the id column is {show(stated.id)}, but the cases have no such column."
        raise invalid_schema(problem + suggest(stated.id, columns))
    expected = [*stated.attributes]
    if stated.extensible:  # later cases may bring the attributes that the schema speaks of
        roles = filter(None, [stated.solution, stated.time, stated.group])
        expected += [*roles, *stated.ignore, *stated.units, *stated.measured]
    unlisted = [column for column in columns if column not in (id_column, *expected)]
    for name in expected:
        if name not in columns and (hint := suggest(name, unlisted, closeness=0.8)):
            raise invalid_schema(f"no case has the attribute {show(name)}.{hint}")
    names = [name for name in dict.fromkeys([*columns, *expected]) if name != id_column]
    schema = _with_attributes(stated.replace(id=id_column, attributes={}), names)
    known = {name: stated.attributes.get(name, UNKNOWN) for name in names}
    schema = _with_units(schema.replace(attributes=known), batches, lambda _: Column.blank(0))
    schema = typed(schema, batches)
    times = [name for name, type_name in schema.attributes.items() if type_name == "datetime"]
    if is_new and not stated.id and any(is_history(batches, id_column, time) for time in times):
        attributes = {id_column: UNKNOWN, **schema.attributes}
        return typed(schema.replace(id=unused_id_name(attributes), attributes=attributes), batches)
    return schema


def for_later_write(schema: Schema, batches: Sequence[Batch], stored: Columns) -> Schema:
    """The schema under which a case base takes the batches. Usually that is `schema` itself."""
    columns = _columns_of(batches)
    if schema.extensible:
        known = [schema.id_column, *schema.attributes]
        new = [name for name in columns if name not in known]
        schema = _with_attributes(schema, new) if new else schema
        _refuse_typos(new, known, batches)
    for name in {*schema.tentative}.intersection(columns):
        earlier = stored(written_column(name))
        parts = [earlier.at(earlier.present).values(), *_parts(batches, name)]
        schema = _reconsidered(schema, name, parts)
    return typed(_with_units(schema, batches, stored), batches)


def typed(schema: Schema, batches: Sequence[Batch]) -> Schema:
    """Infers the type, unit or vector length of each attribute that gets its first values now."""
    found = {}
    for name in [name for name, type_name in schema.attributes.items() if type_name == UNKNOWN]:
        if (spelling := _spelling(schema, name, _parts(batches, name))).type_name != UNKNOWN:
            found[name] = spelling
    tentative = [
        name
        for name, spelling in found.items()
        if schema.extensible and name not in schema.units
        if _is_tentative(spelling, _parts(batches, name))
    ]
    if found:
        schema = with_spellings(schema, found).replace(tentative=[*schema.tentative, *tentative])
    lengths = {}
    for name, type_name in schema.attributes.items():
        if type_name == "vector" and name not in schema.lengths:
            first = next(present(_parts(batches, name)), None)
            if isinstance(first, list) and first:
                lengths[name] = len(first)
    schema = schema.replace(lengths=schema.lengths | lengths) if lengths else schema
    if lengths:
        check_size(schema)
    return schema


def check_size(schema: Schema) -> None:
    limits, count = current_limits(), max(len(schema.attributes), len(schema.measures))
    limits.check("attributes", count, "There are {} attributes or measures")
    limits.check(
        "vector_length", max(schema.lengths.values(), default=0), "A vector has {} numbers"
    )


def with_spellings(schema: Schema, found: dict[str, Spelling]) -> Schema:
    """The schema with these attributes' types, units and notations replaced."""

    def others(entries: dict[str, Any]) -> dict[str, Any]:
        return {name: entry for name, entry in entries.items() if name not in found}

    return schema.replace(
        attributes=schema.attributes | {name: each.type_name for name, each in found.items()},
        units=others(schema.units) | {name: each.unit for name, each in found.items() if each.unit},
        notations=others(schema.notations)
        | {n: s.notation for n, s in found.items() if s.notation},
        lengths=others(schema.lengths),
    )


def is_history(batches: Sequence[Batch], id_column: str, time: str) -> bool:
    """Whether ids repeat, but never at one time, as those of houses do that were sold twice.

    Such a column names what the cases are about, and not the cases.
    """
    events = [
        (thing, moment)
        for batch in batches
        if id_column in batch and time in batch and may_be_time(time)
        for thing, moment in zip(as_list(batch[id_column]), as_list(batch[time]), strict=True)
        if not is_blank(thing) and not isinstance(thing, list | dict)
    ]
    return len({thing for thing, _ in events}) < len(events) == len(set(map(repr, events)))


def _columns_of(batches: Sequence[Batch]) -> list[str]:
    return list(dict.fromkeys(name for batch in batches for name in batch))


def _parts(batches: Sequence[Batch], name: str) -> list[Values]:
    return [batch[name] for batch in batches if name in batch]


def _with_attributes(schema: Schema, names: Collection[str]) -> Schema:
    for name in names:
        check_attribute_name(name)
    schema = schema.replace(attributes=schema.attributes | dict.fromkeys(names, UNKNOWN))
    check_size(schema)
    return schema


def _refuse_typos(new: list[str], known: list[str], batches: Sequence[Batch]) -> None:
    """Refuses a new name that is nearly a known one, unless some case has values under both."""
    for name in new:
        for other in (other for other in known if is_typo_of(name, other)):
            both = [batch for batch in batches if name in batch and other in batch]
            pairs = zip(*(_whole(both, column) for column in (name, other)), strict=True)
            if all(is_blank(value) or is_blank(beside) for value, beside in pairs):
                raise InvalidArgument(
                    f"A case names {show(name)}, but there is no such attribute. Did you mean "
                    f'{show(other)}? If not, update the schema with its type under "attributes".',
                    "cases",
                )


def _whole(batches: Sequence[Batch], name: str) -> list[Any]:
    return [value for batch in batches for value in as_list(batch[name])]


def _with_units(schema: Schema, batches: Sequence[Batch], stored: Columns) -> Schema:
    """Infers the unit or the notation of a number or a datetime whose values come as text."""
    for name, type_name in schema.attributes.items():
        if type_name not in ("number", "datetime") or name in schema.notations:
            continue
        parts = [part for part in _parts(batches, name) if isinstance(part, list)]
        if type(first := next(present(parts), None)) is not str or parse_time(first):
            continue
        spelling = spelling_of(name, Counter(v for v in present(parts) if type(v) is str))
        if not spelling or spelling.type_name != type_name:
            continue
        # Numbers that are stored already keep their unit, or their lack of one.
        is_fixed = name in schema.units or (spelling.unit and stored(name).present.any())
        spelling = spelling._replace(unit=schema.units.get(name)) if is_fixed else spelling
        if spelling.notation or spelling.unit != schema.units.get(name):
            schema = with_spellings(schema, {name: spelling})
    return schema


def _is_tentative(spelling: Spelling, parts: list[Values]) -> bool:
    """Whether a few texts merely look like amounts or dates, or a few lists share a length."""
    values = list(islice(present(parts), _SETTLING_VALUES))
    is_spelled = spelling.type_name != "category" and all(type(value) is str for value in values)
    return len(values) < _SETTLING_VALUES and (is_spelled or spelling.type_name == "vector")


def _reconsidered(schema: Schema, name: str, parts: list[Values]) -> Schema:
    """Types a tentative attribute again, from its earlier values and its new ones together."""
    spelling = Spelling(schema.attributes[name])
    # A slip, such as 2 km beside 2 kg or the 30th of February, is left for `encode` to refuse.
    with suppress(InvalidArgument):
        again = _spelling(with_spellings(schema, {name: Spelling(UNKNOWN)}), name, parts)
        are_words = again.type_name == "category" and any(v[:1].isalpha() for v in present(parts))
        if (are_words or again.type_name == "series") and not schema.measured.get(name):
            schema, spelling = with_spellings(schema, {name: again}), again
    if _is_tentative(spelling, parts):
        return schema
    return schema.replace(tentative=[other for other in schema.tentative if other != name])


def _spelling(schema: Schema, name: str, parts: list[Values]) -> Spelling:
    notation = schema.notations.get(name)
    if name in schema.units:
        return Spelling("number", schema.units[name], notation)
    kinds = set().union(*map(_kinds, parts))
    texts = (value for value in present(parts) if type(value) is str)
    if len(kinds) > 1 and all(is_marker(v) and (bool not in kinds or not v.strip()) for v in texts):
        kinds.discard(str)  # Forms and spreadsheets send "" or "N/A" for a number that is missing.
    found = {_TYPE_OF.get(kind, "json") for kind in kinds}
    if "json" in found:
        return Spelling(_structure_type(list(present(parts))))
    if str in kinds and may_be_spelled(next(v for v in present(parts) if type(v) is str)):
        counts = Counter(value for value in present(parts) if type(value) is str)
        spelled = spelling_in(schema, name, counts)
        # Beside "2 TB", a bare 512 could be in any unit.
        if spelled and found - {"category"} <= {spelled.type_name} - {"number"}:
            return spelled._replace(notation=notation or spelled.notation)
    if len(found) > 1:
        examples: dict[str, Any] = {}
        for value in present(parts):
            if type(value) is not str or not parse_time(value):
                examples.setdefault(_TYPE_OF[type(value)], value)
        raise InvalidArgument(
            f"Attribute {show(name)} has values of different types, such as "
            f"{' and '.join(map(show, examples.values()))}. Mend the values, or give its type in "
            "the schema: a category takes both text and numbers.",
            "cases",
        )
    return Spelling(found.pop() if found else UNKNOWN, None, notation)


def spelling_in(schema: Schema, name: str, counts: Mapping[str, int]) -> Spelling | None:
    """How the attribute's texts are read. A measure that the user chose may expect them as text."""
    if schema.measured.get(name) and not all(map(parse_time, counts)):
        return None
    return spelling_of(name, counts, schema.notations.get(name))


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


def _kinds(values: Values) -> set[type]:
    if isinstance(values, np.ndarray):
        return set() if np.isnan(values).all() else {float}
    kinds = set(map(type, values)) - {type(None), Omitted}
    if float in kinds and all(value != value for value in values if type(value) is float):
        kinds.remove(float)
    return kinds
