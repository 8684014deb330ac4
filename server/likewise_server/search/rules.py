"""The options `earlier` and `within`, which keep each query's hits close to its own values."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.scalars import UnfitValue
from likewise_server.cases.table import Table
from likewise_server.cases.types import TYPES
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.measures.local import Comparable
from likewise_server.measures.places import coordinate_names, place_in, places_among
from likewise_server.measures.scales import seconds
from likewise_server.measures.terms import ARC, EARLIER, LINEAR
from likewise_server.models.distance import Distance
from likewise_server.search.index.terms import TERM, Rules

_CLEAR_LENGTH = re.compile(r"(?![\d. ]*[mM]$).*[A-Za-z]")
_KILOMETRES = TYPES["number"].spelled("within", "km", None)
_SECONDS = TYPES["number"].spelled("within", "s", None)


class Rule(NamedTuple):
    name: str
    attributes: Sequence[str]
    limit: float | None  # the greatest difference from the query, or None for `earlier`
    is_place: bool = False

    def asked(self, values: Comparable) -> tuple[float, float]:
        """A query's value for this rule, and then a place's longitude or else 0."""
        if self.is_place and (place := place_in(values, self.attributes)):
            return place
        if self.is_place or type(own := values.get(self.name)) is not float:
            option = "earlier" if self.limit is None else "within"
            raise InvalidArgument(f"{option} needs one value of {show(self.name)}.", "query")
        return own, 0.0


def terms_of(rules: Sequence[Rule], asked: Sequence[tuple[float, float]], table: Table) -> Rules:
    """The kernel's terms for what was `asked` of the rules, in turn. A case needs their values."""
    own, slots = np.zeros(len(rules), TERM), []
    for term, rule in zip(own, rules, strict=True):
        names = coordinate_names(rule.attributes) if rule.is_place else rule.attributes
        kind = ARC if rule.is_place else EARLIER if rule.limit is None else LINEAR
        if table.slots.keys() >= {*names}:
            term["kind"], term["slot"], term["weight"] = (
                kind,
                table.slots[names[0]],
                rule.limit or 0,
            )
        slots.append(table.slots.get(names[-1], 0))
    terms, parameters = np.tile(own, len(asked) // len(rules)), np.array(asked)
    terms["query"], terms["start"] = parameters[:, 0], np.arange(0, parameters.size, 2)
    terms["scale"], terms["missing"], terms["median"], terms["size"] = 1, np.inf, np.nan, 2
    parameters[:, 0] = slots * (len(asked) // len(rules))
    return Rules(terms, parameters.ravel())


def rules_of(earlier: bool, within: Any, distance: Distance) -> list[Rule]:
    schema = distance.schema
    if earlier and not schema.time:
        raise InvalidArgument("earlier needs a time. Name one in the schema.", "earlier")
    if not isinstance(within, Mapping | None):
        raise InvalidArgument(f"within takes a limit by name, not {show(within)}.", "within")
    locations = {name: (name,) for name, kind in schema.attributes.items() if kind == "location"}
    places = {**locations, **places_among(distance.fitted)}
    rules = [Rule(schema.time, [schema.time], None)] if earlier and schema.time else []
    for name, given in (within or {}).items():
        kind = "place" if name in places else schema.attributes.get(name)
        if kind not in ("place", "number", "datetime"):
            hint = f" It is a {kind}: use where." if kind else _hint(name, places, schema.types)
            raise InvalidArgument(
                f"within names {show(name)}, which is no number, time or place.{hint}", "within"
            )
        limit = _limit(name, given, kind, distance)
        rules.append(Rule(name, places.get(name, [name]), limit, kind == "place"))
    return rules


def _hint(name: str, places: Collection[str], attributes: Collection[str]) -> str:
    if name == "place" and places:
        return f" Name {listing(places)}."
    return suggest(name, [*places, *attributes])


def _limit(name: str, given: Any, kind: str, distance: Distance) -> float:
    """The limit in the attribute's own unit, in kilometres or in seconds."""
    unit = {"place": _KILOMETRES, "datetime": _SECONDS}.get(kind) or distance.schema.types[name]
    # A bare number could mean days as well as seconds, and 6m months as well as minutes.
    is_unclear = kind == "datetime" and not _CLEAR_LENGTH.fullmatch(str(given))
    with suppress(UnfitValue):
        limit = unit.comparable(seconds(given) if kind == "datetime" else given)
        if 0 <= limit < math.inf and not is_unclear:
            return float(limit)
    takes = {"place": "kilometres", "datetime": 'a length of time, such as "180d"'}.get(
        kind, "a number"
    )
    raise InvalidArgument(
        f"within has {show(given)} for {show(name)}, but takes {takes}, of 0 or more.", "within"
    )
