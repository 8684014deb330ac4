"""Builds the measures that a schema declares, and converts measures to and from JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from likewise_server.cases.schema import HIDDEN, Schema, describe, invalid_schema
from likewise_server.cases.types import UNKNOWN
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.measures.installed import Absent
from likewise_server.measures.measure import MEASURES, Measure

Measures = Mapping[str, Measure]


def measures_of(schema: Schema) -> dict[str, Measure]:
    """The schema's declared measures, and a default measure for each attribute that they do not
    read.
    """
    measures = {
        name: measure_from(name, given, schema)
        for name, given in schema.measures.items()
        if not _awaits_values(attributes_read(name, given), schema)
    }
    named = {attribute for measure in measures.values() for attribute in measure.attributes}
    for name, attribute_type in schema.types.items():
        compared = name != schema.solution and name not in schema.ignore
        if compared and name not in named and attribute_type.default_measure:
            if name in measures:
                raise _invalid(name, "an attribute that it does not read has that name. Rename it.")
            measures[name] = measure_from(name, {}, schema)
    measures = {name: m for name, m in measures.items() if not _is_ignored(m.attributes, schema)}
    if measures and not any(measure.weight for measure in measures.values()):
        raise invalid_schema("every measure's weight is 0. One must be above 0.")
    places = {name: place for place, name in enumerate(schema.attributes)}
    return dict(sorted(measures.items(), key=lambda item: places[item[1].attributes[0]]))


def _is_ignored(attributes: Iterable[str], schema: Schema) -> bool:
    """Whether all of a measure's attributes are ignored.

    Such a measure is not used, but stays in the schema in case the attributes are compared again.
    """
    return all(attribute in schema.ignore for attribute in attributes)


def _awaits_values(attributes: Iterable[str], schema: Schema) -> bool:
    """Whether a measure cannot be built until a later case brings one of its attributes."""
    return bool(schema.extensible) and UNKNOWN in map(schema.attributes.get, attributes)


def attributes_of(measures: Measures) -> list[str]:
    """The attributes that any of the measures reads."""
    return list(dict.fromkeys(name for m in measures.values() for name in m.attributes))


def are_quick(measures: Measures) -> bool:
    """False if any measure is so slow that work on many pairs of cases must use fewer pairs."""
    return all(measure.tabulated_up_to for measure in measures.values())


def attributes_read(name: str, given: Mapping[str, Any] | str) -> list[str]:
    """The attributes that a measure's declaration names."""
    if isinstance(given, str):
        return [name]
    if "attribute" in given and "attributes" in given:
        raise _invalid(name, "give either attribute or attributes.")
    names = given.get("attributes", [given.get("attribute", name)])
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise _invalid(name, f"{show(names)} is not a list of attribute names.")
    return names


def measure_from(name: str, given: Mapping[str, Any] | str, schema: Schema) -> Measure:
    attributes = attributes_read(name, given)
    types = [schema.type_of(each, f"Measure {show(name)}", "schema") for each in attributes]
    for attribute in () if _is_ignored(attributes, schema) else attributes:
        if attribute == schema.solution or attribute in schema.ignore:
            role = "the solution" if attribute == schema.solution else "ignored"
            raise _invalid(name, f"{show(attribute)} is {role}, so it is never compared.")
    parameters = _with_defaults(name, given, schema)
    parameters.pop("attribute", None)
    kind = parameters.pop("kind", types[0].default_measure)
    if not isinstance(kind, str) or kind not in MEASURES:
        hint = suggest(str(kind), MEASURES) or f" The kinds are {', '.join(MEASURES)}."
        raise _invalid(name, f"there is no kind {show(kind)}.{hint}")
    cls = MEASURES[kind]
    names = [attribute_type.name for attribute_type in types]
    if not cls.accepts(names):
        if UNKNOWN in names:
            blank = show(attributes[names.index(UNKNOWN)])
            raise _invalid(name, f"no case has a value for {blank}, so give its type.")
        suitable = ", ".join(other for other, m in MEASURES.items() if m.accepts(names))
        raise _invalid(
            name,
            f"{kind} cannot compare {listing(attributes)}, of type {' and '.join(names)}. "
            + (f"These can: {suitable}." if suitable else "No measure can."),
        )
    try:
        return cls.model_validate({**parameters, "attributes": attributes})
    except ValidationError as error:
        raise _invalid(name, describe(error, cls.model_fields)) from None


def _with_defaults(name: str, given: Mapping[str, Any] | str, schema: Schema) -> dict[str, Any]:
    """A measure's declared parameters, on top of the defaults that were inferred for its attribute.

    If the declaration names a kind, only the default weight applies, since the other defaults may
    not suit that kind.
    """
    parameters = {"kind": given} if isinstance(given, str) else dict(given)
    defaults = schema.defaults.get(name, {})
    return {
        k: v for k, v in defaults.items() if k == "weight" or "kind" not in parameters
    } | parameters


def spelled_out(schema: Schema, measures: Measures) -> dict[str, Any]:
    """The schema in the form that a user writes, with its default measures filled in."""
    declared = {}
    for name, measure in measures.items():
        given = schema.measures.get(name, {})
        if schema.attributes[measure.attributes[0]] != UNKNOWN or given:
            kind = measure.stored["kind"] if isinstance(measure, Absent) else measure.kind
            declared[name] = {"kind": kind, **_with_defaults(name, given, schema)}
    for name, given in schema.measures.items():
        attributes = attributes_read(name, given)
        if _is_ignored(attributes, schema) or _awaits_values(attributes, schema):
            usual = schema.types[attributes[0]].default_measure
            declared[name] = {"kind": usual, **_with_defaults(name, given, schema)}
    whole = {**schema.model_dump(exclude=HIDDEN), "measures": declared}
    return {key: value for key, value in whole.items() if value or key == "attributes"}


def to_json(measures: Measures) -> dict[str, Any]:
    return {
        name: m.stored if isinstance(m, Absent) else {"kind": m.kind, **m.model_dump(mode="json")}
        for name, m in measures.items()
    }


def from_json(stored: Mapping[str, Any]) -> dict[str, Measure]:
    return {name: _restored(form) for name, form in stored.items()}


def in_current_format(form: Mapping[str, Any]) -> dict[str, Any]:
    """Upgrades a measure's stored JSON by dropping the fields that only formats 1 and 2 had."""
    current = {**form}
    if form["kind"] == "bm25":
        current.pop("bends", None)
    if form["kind"] == "embedding" and current.pop("loaded", False) and not form.get("resolved"):
        # Format 1 ran every embedding model with this recipe. The upgrade later looks up the
        # model's own recipe.
        current["resolved"] = [form["model"], None, "mean", "", 256, False]
    return current


def _restored(form: dict[str, Any]) -> Measure:
    try:
        fields = in_current_format(form)
        return MEASURES[fields.pop("kind")].model_validate(fields)
    except (KeyError, ValidationError):
        return Absent(attributes=form["attributes"], weight=form["weight"], stored=form)


def _invalid(name: str, reason: str) -> InvalidArgument:
    return InvalidArgument(f"Measure {show(name)}: {reason}", "schema")
