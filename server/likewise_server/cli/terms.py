"""Parses queries, filters and weights as people type them: price=9000, year>=2015."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from likewise_server.cases.grammar import amounts, dates, markers, numbers, units
from likewise_server.errors import InvalidArgument, show
from likewise_server.files import names
from likewise_server.files.values import cells

OPERATORS = {
    ">=": "$gte",
    "<=": "$lte",
    "!=": "$ne",
    "==": "$eq",
    "=": "$eq",
    ">": "$gt",
    "<": "$lt",
}

_TEST = re.compile(rf"(.+?)({'|'.join(OPERATORS)})(.*)", re.DOTALL)

Types = Mapping[str, str]
"""The schema's type for each attribute."""


def parse_query(terms: list[str], types: Types, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Parses ATTRIBUTE=VALUE terms into a query. Unknown names are left for the server to refuse.

    LOW..HIGH is a range, and ATTRIBUTE+=VALUE adds an alternative.
    """
    given: dict[str, list[Any]] = {}
    for term in terms:
        known = [name for name in types if term.startswith(name + "=")]
        name = max(known, key=len, default=term.partition("=")[0])
        if not known and ("=" not in term or name.endswith(("<", ">", "!"))):
            raise InvalidArgument(
                f"{show(term)} is not ATTRIBUTE=VALUE. Put quotes around a name or value with "
                "spaces, and give a test with --where."
            )
        text, adds = term[len(name) + 1 :], not known and name.endswith("+")
        name = names.match(name[: len(name) - adds], types)
        if name in given and not adds:
            raise InvalidArgument(
                f"The query gives {show(name)} twice. Remove one, or write += for an alternative."
            )
        wanted = _range(name, text, types, schema) or _value(name, text, types)
        given.setdefault(name, []).append(wanted)
    return {name: {"$in": each} if each[1:] else each[0] for name, each in given.items()}


def parse_filter(tests: list[str] | None, types: Types) -> dict[str, Any] | None:
    """Parses tests such as year>=2015 into one filter, which a case passes if it passes
    them all.
    """
    filters = [_test(test.strip(), types) for test in tests or []]
    return {"$and": filters} if len(filters) > 1 else next(iter(filters), None)


def parse_within(terms: list[str] | None, schema: Mapping[str, Any]) -> dict[str, str] | None:
    """Parses NAME=LIMIT terms. The server reads the limits, since it knows the units."""
    known, limits = {*schema.get("attributes", ()), *schema.get("measures", ())}, dict[str, str]()
    for term in terms or ():
        name, _, limit = (part.strip() for part in term.rpartition("="))
        if not (name and limit) or (name := names.match(name, known)) in limits:
            raise InvalidArgument(f"--within takes each NAME=LIMIT once, and has {show(term)}.")
        limits[name] = limit
    return limits or None


def parse_weights(
    terms: list[str] | None, measures: Collection[str] = ()
) -> dict[str, float] | None:
    """Parses MEASURE=NUMBER terms into weights. One term may hold several, separated by commas."""
    if not terms:
        return None
    weights = {}
    for term in re.split(r"(?<=\d),(?=.*=)", ",".join(terms)):
        name, _, text = (part.strip() for part in term.rpartition("="))
        name = names.match(name, measures)
        if name in weights:
            raise InvalidArgument(f"The weight of {show(name)} is given twice. Remove one.")
        if not name or not text:
            raise InvalidArgument(f"{show(term)} is not MEASURE=NUMBER, such as price=2.5.")
        if not (number := numbers.read(text, ".")) or number.unit or "," in text:
            raise InvalidArgument(
                f"The weight of {show(name)} is {show(text)}, but must be a number such as 2.5."
            )
        weights[name] = float(number.value)
    return weights


def parse_fields(terms: list[str] | None, types: Types) -> list[str] | None:
    """Parses attribute names. One term may hold several, separated by commas."""
    if not terms:
        return None
    given = (name for term in terms for name in ([term] if term in types else term.split(",")))
    return list(dict.fromkeys(names.match(name.strip(), types) for name in given if name))


def _test(test: str, types: Types) -> dict[str, Any]:
    if test.startswith("{"):
        try:
            return dict(_respelt(json.loads(test), types))
        except (ValueError, RecursionError) as error:
            raise InvalidArgument(f"The filter {show(test)} is not valid JSON: {error}.") from None
    match = _TEST.fullmatch(test)
    if not match or match[3].startswith(("<", ">")):
        raise InvalidArgument(
            f"{show(test)} is not a test. Write ATTRIBUTE, one of = != < <= > >=, and a value, "
            "in quotes for the shell: --where 'year>=2015'."
        )
    name, operator = names.match(match[1].strip(), types), OPERATORS[match[2]]
    value = _value(name, match[3].strip(), types)
    if value is None and operator in ("$eq", "$ne"):
        return {name: {"$exists": operator == "$ne"}}
    return {name: {operator: value}}


def _respelt(test: Any, types: Types) -> Any:
    if isinstance(test, list):
        return [_respelt(part, types) for part in test]
    if not isinstance(test, dict):
        return test
    respelt = {
        names.match(key, types): _respelt(part, types) if key in ("$and", "$or", "$not") else part
        for key, part in test.items()
    }
    return respelt if len(respelt) == len(test) else test


def _range(name: str, text: str, types: Types, schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Parses LOW..HIGH. Returns None if the text is no range, or could be one value with
    two dots.
    """
    low, dots, high = (part.strip() for part in text.partition(".."))
    if not dots or not (low or high) or "..." in text:
        return None
    if types.get(name) not in ("number", "datetime"):
        from likewise_server.cases.schema import Schema

        order = Schema(measures=schema.get("measures", {})).order_of(name) or []
        if text.strip() in order or {low, high}.isdisjoint(order):
            return None
    return {end: _value(name, t, types) for end, t in (("$gte", low), ("$lte", high)) if t}


def _value(name: str, text: str, types: Types) -> Any:
    form = cells.form_of(types.get(name, "text"))
    if form == "text":
        return normalize("NFC", text.strip()) or None
    if form in ("number", "datetime") and (text := text.strip()) not in markers.MISSING:
        if (value := _number(text) if form == "number" else _date(text)) is not None:
            return value
    else:
        with suppress(ValueError):
            return cells.parse(text, form)
    raise InvalidArgument(
        f"{name} is {show(text)}, but the attribute holds {cells.described(form)}."
    )


def _number(text: str) -> Any:
    """The number, or else the text for the server, which knows the unit and the notation."""
    number = amounts.read(text, ".") or amounts.read(text, ",")
    if not number:
        return text if units.split(text) or amounts.is_zero_rooms(text, "rooms") else None
    return text if number.unit or amounts.marks_of(text) not in ("", ".") else number.value


def _date(text: str) -> Any:
    """The date if it is in ISO 8601, or else the text for the server, which knows the notation."""
    if dates.ISO.fullmatch(text):
        return dates.read(text, None)
    return text if any(dates.read(text, order) for order in (*dates.ORDERS, "ymd")) else None
