"""Prints the hits behind a prediction, so that a person can redo the calculation by hand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from likewise_server.cli.terminal.amounts import Rounding
from likewise_server.cli.terminal.hits import PrintedColumn, say_what_fits
from likewise_server.cli.terminal.output import brief, cut, say, text_width

if TYPE_CHECKING:
    import likewise

_GRID_HITS = 3
_GRID_ATTRIBUTES = 6
_LISTED_HITS = 10
_WIDEST = 18

_T = TypeVar("_T")


@dataclass(frozen=True)
class Comparables:
    hits: "list[likewise.Hit]"
    query: Mapping[str, Any]
    solution: str
    rounding: Rounding
    show_all: bool

    def say(self) -> None:
        """Prints how the heaviest hits were adjusted, and then what each hit adds to the answer."""
        hits = sorted(self.hits, key=lambda hit: -_weight(hit))
        if is_adjusted := any(map(_sizes, hits)):
            say()
            self._say_grid(hits if self.show_all else hits[:_GRID_HITS])
        say()
        self._say_list(hits, is_adjusted)
        if not self.show_all and (is_adjusted or len(hits) > _LISTED_HITS + 1):
            say("--all shows every case in full.")

    def _say_grid(self, hits: "list[likewise.Hit]") -> None:
        """Prints a column for each hit, and a row for each attribute that differs from
        the query.
        """
        differing = [
            name
            for name, value in self.query.items()
            if name != self.solution and any(hit.case.get(name) != value for hit in hits)
        ]
        names = list(dict.fromkeys([*differing, *(name for hit in hits for name in _sizes(hit))]))
        names.sort(key=lambda name: -sum(_weight(hit) * _sizes(hit).get(name, 0) for hit in hits))
        shown, others = self._split(names, _GRID_ATTRIBUTES)
        rest = [f"({len(others)} more)"] if others else []
        totals = ["weight"] if hits[0].adjusted is None else ["adjusted", "weight"]
        labels = ["", *map(_cell, [self.solution, *shown]), *rest, *totals]
        asked = ["query", "", *(_cell(self.query.get(name)) for name in shown)]
        fixed = [labels, asked + [""] * (len(labels) - len(asked))]
        columns = [self._column(hit, shown, others) for hit in hits]
        while columns := say_what_fits(fixed, columns):
            say()

    def _column(self, hit: "likewise.Hit", shown: list[str], others: list[str]) -> PrintedColumn:
        """One hit's column: each value, with the adjustment for its difference from the query."""
        rows = [("", self._solution(hit))]
        rows += [(_cell(hit.case.get(name)), self._effect(hit, [name])) for name in shown]
        rows += [("", self._effect(hit, others))] if others else []
        rows += [] if hit.adjusted is None else [("", self.rounding.shown(hit.adjusted))]
        rows += [("", f"{_weight(hit):.3f}")]
        width = max(text_width(left) + bool(left) + text_width(right) for left, right in rows)
        cells = (left + " " * (width - text_width(left + right)) + right for left, right in rows)
        return [f"| case {_cell(hit.id)}", *(f"| {cell}" for cell in cells)]

    def _effect(self, hit: "likewise.Hit", names: list[str]) -> str:
        amounts, factors = hit.adjustments or {}, hit.factors or {}
        if amounts.keys() & names:
            return self.rounding.shown(sum(amounts.get(name, 0) for name in names), "+")
        if factors.keys() & names:
            return f"x{math.prod(factors.get(name, 1) for name in names):.3g}"
        return ""

    def _say_list(self, hits: "list[likewise.Hit]", is_adjusted: bool) -> None:
        """Prints a row for each hit. For a number, the column "product" adds up to the
        prediction.
        """
        shown, others = self._split(hits, _LISTED_HITS)
        groups = [*([hit] for hit in shown), *([others] if others else [])]
        labels = [
            *(cut(hit.id, 24) for hit in shown),
            *([f"({len(others)} more)"] if others else []),
        ]
        is_sum = hits[0].adjusted is not None
        groups, labels = ([*groups, hits], [*labels, "(sum)"]) if is_sum else (groups, labels)
        blanks = [""] * (len(groups) - len(shown))
        fixed = [
            ["case", *labels],
            ["distance", *(f"{hit.distance:.4f}" for hit in shown), *blanks],
            [_cell(self.solution), *map(self._solution, shown), *blanks],
        ]
        if is_sum and is_adjusted:
            fixed.append(["adjusted", *(self.rounding.shown(h.adjusted) for h in shown), *blanks])
        fixed.append(["weight", *(f"{sum(map(_weight, group)):.3f}" for group in groups)])
        if is_sum:
            fixed.append(["product", *(self.rounding.shown(_part(group)) for group in groups)])
        values = [
            [_cell(name), *(_cell(hit.case.get(name)) for hit in shown), *blanks]
            for name in ([] if is_adjusted else self.query)
            if name != self.solution and name in hits[0].case
        ]
        say_what_fits(fixed[:-1], [fixed[-1], *values])

    def _split(self, items: list[_T], most: int) -> tuple[list[_T], list[_T]]:
        """Splits the items into those that get a row each, and the rest, which share one row."""
        count = len(items) if self.show_all or len(items) <= most + 1 else most
        return items[:count], items[count:]

    def _solution(self, hit: "likewise.Hit") -> str:
        value = hit.case[self.solution]
        return _cell(value) if hit.adjusted is None else self.rounding.shown(value)


def _sizes(hit: "likewise.Hit") -> dict[str, float]:
    """The size of the hit's adjustment for each attribute. A factor counts by its logarithm."""
    amounts = {name: abs(amount) for name, amount in (hit.adjustments or {}).items()}
    factors = (hit.factors or {}).items()
    return amounts or {name: abs(math.log(max(factor, 1e-300))) for name, factor in factors}


def _weight(hit: "likewise.Hit") -> float:
    return hit.weight or 0.0


def _part(hits: "list[likewise.Hit]") -> float:
    return sum(_weight(hit) * (hit.adjusted or 0) for hit in hits)


def _cell(value: object) -> str:
    return cut(brief(value), _WIDEST)
