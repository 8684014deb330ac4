"""Lays out the hits behind a prediction, so that a person can redo the calculation by hand."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from likewise_server.reports.formatting import Rounding, brief

if TYPE_CHECKING:
    import likewise

_GRID_ATTRIBUTES = 6
_LISTED_HITS = 10
# What an appraiser judges a comparable by: each figure's title, and its field and format.
_HOW_FAR = {"km away": ("kilometres", ",.2f"), "days old": ("days", "z,.0f")}
_HOW_ADJUSTED = {"net": ("net", "+z.1%"), "gross": ("gross", ".1%")}

_T = TypeVar("_T")

PrintedColumn = list[str]
"""One column of a table: its title, followed by its cells."""


class Row(NamedTuple):
    """A row of the grid. Each hit's cell has its value, and an amount or a factor."""

    title: str
    asked: str
    cells: list[tuple[str, str]]


@dataclass(frozen=True)
class Comparables:
    found: "likewise.Prediction"
    given: Mapping[str, Any]
    schema: Mapping[str, Any]
    show_all: bool
    weight_format: str = ".3f"

    @cached_property
    def hits(self) -> "list[likewise.Hit]":
        return sorted(self.found.hits, key=lambda hit: -_weight(hit))

    @cached_property
    def query(self) -> Mapping[str, Any]:
        """The query's values. If it gave no time, the one that the prediction assumed is added."""
        time, name = self.found.time, self.schema.get("time", "")
        return self.given if time is None or name in self.given else {**self.given, name: time}

    @property
    def is_abridged(self) -> bool:
        return not self.show_all and (self.is_adjusted or len(self.hits) > _LISTED_HITS + 1)

    @property
    def solution(self) -> str:
        return str(self.schema["solution"])

    @cached_property
    def rounding(self) -> Rounding:
        counting = (hit for hit in self.hits if hit.weight and hit.adjusted is not None)
        return Rounding.of(hit.case[self.solution] for hit in counting)

    @cached_property
    def places(self) -> dict[str, list[str]]:
        return {
            name: measure.get("attributes", [measure.get("attribute", name)])
            for name, measure in self.schema.get("measures", {}).items()
            if measure.get("kind") == "great_circle"
        }

    @cached_property
    def _importances(self) -> Counter[str]:
        """How much each adjustment moves the hits, which orders the rows of every grid alike."""
        found = Counter[str]()
        for hit in self.hits:
            found.update({name: _weight(hit) * size for name, size in _sizes(hit).items()})
        return found

    @cached_property
    def is_adjusted(self) -> bool:
        return any(map(_sizes, self.hits))

    def coordinates(self, values: Mapping[str, Any], place: str) -> list[float]:
        """The latitude and the longitude, or nothing if there is no one such pair."""
        parts = [values.get(name) for name in self.places[place]]
        if isinstance(location := parts[0], dict) and not parts[1:]:
            parts = [location.get("lat"), location.get("lon")]
        numbers = [part for part in parts if isinstance(part, int | float)]
        return numbers if len(numbers) == 2 else []

    def value(self, values: Mapping[str, Any], name: str) -> str:
        """A case's or the query's value of an attribute or a place."""
        if name in self.places:
            return ", ".join(f"{degrees:.4f}" for degrees in self.coordinates(values, name)) or "-"
        value = values.get(name)
        return brief(value).removesuffix("T00:00:00") if isinstance(value, date) else brief(value)

    def grid(self, hits: "list[likewise.Hit]") -> list[Row]:
        """A row for each attribute in which a hit differs from the query, and then the totals."""
        owners = {part: name for name, parts in self.places.items() for part in parts}
        adjusted = [name for hit in hits for name in _sizes(hit)]
        differing = [
            name if name in adjusted else owners.get(name, name)
            for name, value in self.query.items()
            if name not in (self.solution, *self.schema.get("ignore", ()))
            and any(hit.case.get(name) != value for hit in hits)
        ]
        names = list(dict.fromkeys([*differing, *adjusted]))
        names.sort(key=lambda name: -self._importances[name])
        shown, others = self._split(names, _GRID_ATTRIBUTES)

        def total(title: str, spell: "Callable[[likewise.Hit], str]") -> Row:
            return Row(title, "", [("", spell(hit)) for hit in hits])

        rows = [total(self.solution, self._solution)]
        for name in shown:
            cells = [(self.value(hit.case, name), self._effect(hit, [name])) for hit in hits]
            rows.append(Row(name, self.value(self.query, name), cells))
        if others:
            rows.append(total(f"({len(others)} more)", lambda hit: self._effect(hit, others)))
        if hits[0].adjusted is not None:
            rows.append(total("adjusted", lambda hit: self.rounding.shown(hit.adjusted)))
        rows.append(total("weight", lambda hit: format(_weight(hit), self.weight_format)))
        return rows + [
            Row(title, "", [("", cell) for cell in cells])
            for title, *cells in _figures(hits, _HOW_FAR)
        ]

    def columns(self) -> tuple[list[PrintedColumn], list[PrintedColumn]]:
        """A row for each hit, in the columns that the answer follows from and in further ones.

        For a number, the column "product" adds up to the prediction.
        """
        hits, (shown, others) = self.hits, self._split(self.hits, _LISTED_HITS)
        groups = [*([hit] for hit in shown), *([others] if others else [])]
        labels = [*(hit.id for hit in shown), *([f"({len(others)} more)"] if others else [])]
        if is_sum := hits[0].adjusted is not None:
            groups, labels = [*groups, hits], [*labels, "(sum)"]
        needed = [
            ["case", *labels],
            ["distance", *(f"{hit.distance:.4f}" for hit in shown)],
            [self.solution, *map(self._solution, shown)],
        ]
        if is_sum and self.is_adjusted:
            needed += _figures(shown, _HOW_ADJUSTED)
            needed.append(["adjusted", *(self.rounding.shown(hit.adjusted) for hit in shown)])
        weights = (sum(map(_weight, group)) for group in groups)
        needed.append(["weight", *(format(weight, self.weight_format) for weight in weights)])
        if is_sum:
            needed.append(["product", *(self.rounding.shown(_part(group)) for group in groups)])
        further = _figures(shown, _HOW_FAR) + [
            [name, *(self.value(hit.case, name) for hit in shown)]
            for name in ([] if self.is_adjusted else self.query)
            if name != self.solution and name in hits[0].case
        ]
        for column in (*needed, *further):
            column += [""] * (len(groups) + 1 - len(column))
        return needed, further

    def _effect(self, hit: "likewise.Hit", names: list[str]) -> str:
        amounts, factors = hit.adjustments or {}, hit.factors or {}
        if amounts.keys() & names:
            return self.rounding.shown(sum(amounts.get(name, 0) for name in names), "+")
        if factors.keys() & names:
            return f"x{math.prod(factors.get(name, 1) for name in names):.3g}"
        return ""

    def _split(self, items: list[_T], most: int) -> tuple[list[_T], list[_T]]:
        """Splits the items into those that get a row each, and the rest, which share one row."""
        count = len(items) if self.show_all or len(items) <= most + 1 else most
        return items[:count], items[count:]

    def _solution(self, hit: "likewise.Hit") -> str:
        value = hit.case[self.solution]
        return brief(value) if hit.adjusted is None else self.rounding.shown(value)


def _figures(
    hits: "list[likewise.Hit]", figures: Mapping[str, tuple[str, str]]
) -> list[PrintedColumn]:
    """A column for each figure, such as the kilometres, unless all the hits lack it."""
    found = []
    for title, (field, spec) in figures.items():
        if {*(values := [getattr(hit, field) for hit in hits])} != {None}:
            found.append([title, *("-" if v is None else format(v, spec) for v in values)])
    return found


def _sizes(hit: "likewise.Hit") -> dict[str, float]:
    """The size of the hit's adjustment for each attribute. A factor counts by its logarithm."""
    amounts = {name: abs(amount) for name, amount in (hit.adjustments or {}).items()}
    factors = (hit.factors or {}).items()
    return amounts or {name: abs(math.log(max(factor, 1e-300))) for name, factor in factors}


def _weight(hit: "likewise.Hit") -> float:
    return hit.weight or 0.0


def _part(hits: "list[likewise.Hit]") -> float:
    return sum(_weight(hit) * (hit.adjusted or 0) for hit in hits)
