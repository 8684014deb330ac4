"""The options `earlier` and `within`, which give each query a filter of its own."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.filters import Filter
from likewise_server.cases.scalars import UnfitValue
from likewise_server.cases.table import Table
from likewise_server.cases.types import TYPES
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.kernels.arrays import Bools
from likewise_server.measures import sphere
from likewise_server.measures.local import Comparable
from likewise_server.measures.places import coordinates_of, place_in, places_among
from likewise_server.measures.scales import seconds
from likewise_server.models.distance import Distance

_LEAST_KM_A_DEGREE = 111  # of latitude
_CLEAR_LENGTH = re.compile(r"(?![\d. ]*[mM]$).*[A-Za-z]")
_KILOMETRES = TYPES["number"].spelled("within", "km", None)
_SECONDS = TYPES["number"].spelled("within", "s", None)


class Rule(NamedTuple):
    name: str
    attributes: Sequence[str]
    limit: float | None  # the greatest difference from the query, or None for `earlier`
    is_place: bool = False

    def for_query(self, values: Comparable) -> Filter:
        """A case that lacks the value does not pass."""
        if self.is_place and (place := place_in(values, self.attributes)):
            return partial(self._near, place)
        if self.is_place or type(own := values.get(self.name)) is not float:
            option = "earlier" if self.limit is None else "within"
            raise InvalidArgument(f"{option} needs one value of {show(self.name)}.", "query")
        return partial(self._close, own)

    def _close(self, own: float, table: Table) -> Bools:
        numbers = table.column(self.name).numbers()
        with np.errstate(over="ignore"):
            return numbers < own if self.limit is None else np.abs(numbers - own) <= self.limit

    def _near(self, place: tuple[float, float], table: Table) -> Bools:
        latitudes, longitudes = coordinates_of(self.attributes, table.column)
        gaps = np.abs(latitudes.clip(-90, 90) - np.clip(place[0], -90, 90))
        passes: Bools = gaps * _LEAST_KM_A_DEGREE <= (self.limit or 0)
        ends = np.column_stack([latitudes[passes], longitudes[passes]])
        arcs = sphere.arcs(np.tile(place, (len(ends), 1)), ends)
        passes[passes] = (arcs <= (self.limit or 0)) & ~np.isnan(ends[:, 1])
        return passes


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
