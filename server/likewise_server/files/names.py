"""Matches names loosely, ignoring letter case, spaces, underscores and how accents are encoded."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any


def fold(name: str) -> str:
    """The form in which names are compared.

    >>> fold(" Paint Color"), fold("paint_color")
    ('paintcolor', 'paintcolor')
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match(name: str, names: Collection[str]) -> str:
    """The member of `names` that matches `name`. If none or several match, `name` is returned."""
    if name in names:
        return name
    folded = fold(name)
    alike = {other for other in names if fold(other) == folded}
    return alike.pop() if len(alike) == 1 else name


def respell(columns: Collection[str], schema: Mapping[str, Any]) -> dict[str, str]:
    """Maps each column's name to the spelling that the schema's attributes or measures
    use for it.
    """
    spelled = {column: column for column in columns}
    for name in [*(schema.get("attributes") or {}), *measured(schema)]:
        free = [column for column, spelling in spelled.items() if spelling == column]
        column = match(name, free)
        listed = column in (schema.get("attributes") or {})
        if column in free and not listed and name not in spelled.values():
            spelled[column] = name
    return spelled


def fit(schema: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """Copies the schema, and respells each reference to a column to match the column's name."""
    names = {*columns, *(schema.get("attributes") or {})}

    def fitted(given: Any) -> Any:
        if isinstance(given, list):
            return list(map(fitted, given))
        return match(given, names) if isinstance(given, str) else given

    def fitted_measure(name: str, given: Any) -> Any:
        given = {"kind": given} if isinstance(given, str) and fitted(name) != name else given
        if not isinstance(given, dict):
            return given
        reads = {key: fitted(given[key]) for key in ("attribute", "attributes") if key in given}
        return given | (reads or ({"attribute": fitted(name)} if fitted(name) != name else {}))

    result = dict(schema)
    roles = ("id", "solution", "time", "group", "ignore")
    result |= {key: fitted(schema[key]) for key in roles if key in schema}
    for key in ("units", "notations", "monotone"):
        if isinstance(entries := schema.get(key), dict):
            result[key] = {fitted(name): entry for name, entry in entries.items()}
    if isinstance(measures := schema.get("measures"), dict):
        result["measures"] = {name: fitted_measure(name, given) for name, given in measures.items()}
    return result


def measured(schema: Mapping[str, Any]) -> list[str]:
    """The names of the measures that state no attribute, and so read the attribute of their own
    name.
    """
    measures = schema.get("measures")
    return [
        name
        for name, given in (measures.items() if isinstance(measures, dict) else ())
        if not (isinstance(given, dict) and given.keys() & {"attribute", "attributes"})
    ]
