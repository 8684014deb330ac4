"""What each attribute's value adds to a solution.

A hit's solution is adjusted by the difference between the query's effects and the hit's.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from likewise_server.cases.scalars import composed
from likewise_server.cases.types import AttributeType
from likewise_server.errors import show
from likewise_server.kernels.arrays import Floats, Ints, compiled, compiled_inline
from likewise_server.measures.measure import Label, Remaining
from likewise_server.models.inputs import Input, numbers_of
from likewise_server.models.trees import Pairs, Trees

# The trend is followed for at most this many times the span of the knots. A value that lies farther
# out is probably a mistake.
_MOST_SPANS = 10
_NUMERIC = {float, int, bool, type(None)}
_LABELS = {str, type(None)}


class Effect(BaseModel):
    """A height at each of a number's `knots`, or for each of a category's `labels`.

    The effect is linear between knots, and has the slope `trend` beyond them. An unlisted label has
    the height 0.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    attribute: str
    knots: list[float] = []
    labels: list[Label] = []
    heights: list[list[float]]  # [knot or label, output]
    trend: float = 0.0

    def scaled(self, inside: float, beyond: float) -> "Effect":
        heights = [[_short(inside * height) for height in row] for row in self.heights]
        return self.model_copy(update={"heights": heights, "trend": _short(beyond * self.trend)})

    def without_erased(self, remaining: Remaining) -> "Effect | None":
        """Drops the labels that no remaining case has. Returns None if no label is left."""
        kept = [remaining.has_label(self.attribute, label) for label in self.labels]
        if all(kept):
            return self
        labels, heights = [*compress(self.labels, kept)], [*compress(self.heights, kept)]
        return self.model_copy(update={"labels": labels, "heights": heights}) if labels else None


class _Tables(NamedTuple):
    """All the effects in concatenated arrays, so that one kernel call can evaluate them."""

    starts: Ints  # each effect's first row, and then the end
    knots: Floats
    heights: Floats
    trends: Floats


class Effects(BaseModel):
    """A model of a number, of its logarithm, or of each class's log-odds.

    It is the sum of an effect for each attribute, and perhaps of trees.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    effects: list[Effect] = []
    logarithmic: bool = False
    classes: list[Label] = []  # one output for each class; empty for a number, which has one output
    trees: Trees | None = None
    places: dict[str, list[str]] = {}  # the attributes that share one adjustment, by its name
    typical: float = 0.0  # the median solution

    @cached_property
    def attributes(self) -> list[str]:
        return [effect.attribute for effect in self.effects]

    @cached_property
    def all_attributes(self) -> list[str]:
        """Those that the effects or the trees read."""
        terms = self.trees.terms if self.trees else []
        return [*dict.fromkeys([*self.attributes, *(n for term in terms for n in term.attributes)])]

    @cached_property
    def names(self) -> list[str]:
        """The names of the adjustments."""
        terms = self.trees.terms if self.trees else []
        return [*dict.fromkeys([*self._owners.values(), *(term.name for term in terms)])]

    @cached_property
    def class_places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.classes)}

    def check(self) -> None:
        for effect in self.effects:
            shape = len(effect.knots or effect.labels), len(self.classes) or 1
            if np.shape(effect.heights) != shape or (np.diff(effect.knots) <= 0).any():
                raise ValueError("an adjustment's heights do not fit its knots or labels")
            if not np.isfinite([*effect.knots, *np.ravel(effect.heights), effect.trend]).all():
                raise ValueError("an adjustment is not finite")
        if self.trees:
            self.trees.check(len(self.classes))

    def check_reads(self, types: Mapping[str, AttributeType]) -> None:
        for effect in self.effects:
            kind = types.get(effect.attribute)
            if not kind or not (kind.is_label if effect.labels else not kind.unpack):
                raise ValueError(f"it cannot adjust for {show(effect.attribute)}")
        for term in self.trees.terms if self.trees else ():
            if not term.accepts([*map(types.get, term.attributes)]):
                raise ValueError(f"it cannot adjust for {show(term.name)}")

    @cached_property
    def inputs(self) -> list[Input]:
        """One for each effect, and then those that the trees read."""
        own = [
            Input(e.attribute)
            if e.knots
            else Input.of_labels(e.attribute, {v: row for row, v in enumerate(e.labels)}, -1)
            for e in self.effects
        ]
        return own + [
            each for term in (self.trees.terms if self.trees else ()) for each in term.reads
        ]

    def at(self, columns: Mapping[str, Sequence[Any]]) -> Floats:
        """Returns the heights [attribute, case, output] at values that `readable` has converted.

        A missing value gives NaN.
        """
        numbers = numbers_of(self.inputs[: len(self.effects)], columns)
        return _heights(numbers, *self._tables, self.logarithmic)

    def differences(self, pairs: Pairs) -> Floats:
        """What each adjustment adds on the way from each hit to its query, as [hit, name]."""
        of_effects, of_terms = self._layout
        found = self._of_effects(pairs, of_effects, len(self.names))
        if self.trees:
            own, factors = self._for_trees(pairs)
            found[:, of_terms] += (self.trees.differences(own).T * factors).T
        return found

    def sums(self, pairs: Pairs, time: str | None, known: Floats) -> Floats:
        """The same in two columns, for the time and for all the rest, which is much quicker.

        `known` is as for `Trees.changes`.
        """
        found = self._of_effects(pairs, np.array([a != time for a in self.attributes], np.int64), 2)
        if self.trees:
            own, factors = self._for_trees(pairs)
            found[:, 1] += self.trees.changes(own, known) * factors
        return found

    def _of_effects(self, pairs: Pairs, columns: Ints, width: int) -> Floats:
        found = np.zeros((len(pairs.owners), width))
        if self.effects:
            _add_differences(*pairs, *self._tables, self.logarithmic, columns, found)
        return found

    def _for_trees(self, pairs: Pairs) -> tuple[Pairs, Any]:
        """Two classes share one output of the trees, of which each gets half, with its own sign."""
        (asked, hits, owners, outputs), first = pairs, len(self.effects)
        if len(self.classes) == 2:
            return Pairs(asked[first:], hits[first:], owners, 0 * outputs), outputs - 0.5
        return Pairs(asked[first:], hits[first:], owners, outputs), 1.0

    def without_erased(self, remaining: Remaining, solution: str) -> "Effects":
        """Drops the labels that no remaining case has.

        Returns `self` if nothing changes. An erased class keeps its output, so that the others keep
        their positions, but loses its name.
        """
        effects = [kept for effect in self.effects if (kept := effect.without_erased(remaining))]
        classes = [name if remaining.has_label(solution, name) else "" for name in self.classes]
        trees = self.trees and self.trees.without_erased(remaining)
        if (effects, classes) == (self.effects, self.classes) and trees is self.trees:
            return self
        return self.changed(effects=effects, classes=classes, trees=trees)

    def scaled(self, inside: float, beyond: float, time: str | None) -> "Effects":
        """Multiplies the effects among the cases, and their trends. The time's stays whole."""
        effects = [e if e.attribute == time else e.scaled(inside, beyond) for e in self.effects]
        return self.changed(effects=effects)

    def extended_to(self, ranges: Mapping[str, tuple[float, float]]) -> "Effects":
        """Nearly the same effects, with knots out to the ends of those ranges."""
        effects = []
        for effect in self.effects:
            if effect.attribute in ranges:
                low, high = ranges[effect.attribute]
                knots = sorted(
                    {min(low, effect.knots[0]), *effect.knots, max(high, effect.knots[-1])}
                )
                alone = self.changed(effects=[effect]).at({effect.attribute: knots})[0]
                effect = effect.model_copy(update={"knots": knots, "heights": alone.tolist()})
            effects.append(effect)
        return self.changed(effects=effects)

    def changed(self, **changes: Any) -> "Effects":
        """Unlike `model_copy`, this leaves the cached properties behind."""
        return Effects(**{name: getattr(self, name) for name in Effects.model_fields} | changes)

    def levels(self, time: str | None) -> list[tuple[float, float]]:
        """What a typical case is worth at each knot of the time's effect."""
        return [
            (
                knot,
                (self.typical or 1) * math.exp(height)
                if self.logarithmic
                else self.typical + height,
            )
            for effect in self.effects
            if effect.attribute == time and not self.classes
            for knot, (height,) in zip(effect.knots, effect.heights, strict=True)
        ]

    @cached_property
    def _owners(self) -> dict[str, str]:
        """The name of each attribute's adjustment."""
        in_places = {each: name for name, parts in self.places.items() for each in parts}
        return {name: in_places.get(name, name) for name in self.all_attributes}

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """The adjustment of each of the effects, and of each of the trees' terms."""
        owners = [self.names.index(self._owners[name]) for name in self.attributes]
        terms = [self.names.index(term.name) for term in (self.trees.terms if self.trees else ())]
        return np.array(owners, np.int64), np.array(terms, np.int64)

    @cached_property
    def _tables(self) -> _Tables:
        effects = self.effects
        return _Tables(
            np.cumsum([0, *(len(effect.heights) for effect in effects)]),
            np.concatenate([e.knots or np.full(len(e.labels), np.nan) for e in effects]),
            np.vstack([effect.heights for effect in effects]),
            np.array([effect.trend for effect in effects]),
        )


def readable(values: Sequence[Any], attribute_type: AttributeType) -> Sequence[Any]:
    """Stored values as effects read them: dates in seconds, and labels as text."""
    kinds = set(map(type, values))
    if attribute_type.unpack and kinds <= _LABELS:
        if "".join(filter(None, values)).isascii():
            return values
        return [value and composed(value) for value in values]
    if not attribute_type.unpack and kinds <= _NUMERIC:
        return values
    return [None if value is None else attribute_type.comparable(value) for value in values]


def class_name(value: Any, attribute_type: AttributeType) -> str:
    """Returns the same text for every spelling of a solution, such as 17 and "17"."""
    if type(value) is str and attribute_type.is_label:
        return composed(value)
    payload = attribute_type.encode(value)[1]
    return payload.decode(errors="backslashreplace") if type(payload) is bytes else f"{payload + 0}"


def _short(number: float) -> float:
    """Rounds to seven digits, which is precise enough and halves the size of the stored model."""
    return float(f"{number:.7g}")


@compiled
def _heights(
    values: Floats, starts: Ints, knots: Floats, heights: Floats, trends: Floats, logarithmic: bool
) -> Floats:
    found = np.empty((values.shape[0], values.shape[1], heights.shape[1]))
    for effect in range(len(values)):
        own = slice(starts[effect], starts[effect + 1])
        for case, x in enumerate(values[effect]):
            for output in range(heights.shape[1]):
                found[effect, case, output] = _height(
                    x, knots[own], heights[own], output, trends[effect], logarithmic
                )
    return found


@compiled
def _add_differences(
    asked: Floats,
    hits: Floats,
    owners: Ints,
    outputs: Ints,
    starts: Ints,
    knots: Floats,
    heights: Floats,
    trends: Floats,
    logarithmic: bool,
    columns: Ints,
    found: Floats,
) -> None:
    """Adds each effect's height at the query, less that at the hit, to its column of `found`."""
    for effect, column in enumerate(columns):
        own, trend, goal = slice(starts[effect], starts[effect + 1]), trends[effect], 0.0
        its_knots, its_heights = knots[own], heights[own]
        for hit, query in enumerate(owners):
            output = outputs[hit]
            if not hit or query != owners[hit - 1] or output != outputs[hit - 1]:
                goal = _height(
                    asked[effect, query], its_knots, its_heights, output, trend, logarithmic
                )
            gap = goal - _height(
                hits[effect, hit], its_knots, its_heights, output, trend, logarithmic
            )
            found[hit, column] += gap if np.isfinite(gap) else 0.0


@compiled_inline
def _height(
    x: float, knots: Floats, heights: Floats, output: int, trend: float, logarithmic: bool
) -> float:
    """Evaluates one effect. A category's value is its label's index, or -1 if unlisted."""
    if x != x:
        return np.nan
    if knots[0] != knots[0]:
        return float(heights[int(x), output]) if x >= 0 else 0.0
    inside, left = min(max(x, knots[0]), knots[-1]), 0
    for knot in range(1, len(knots) - 1):
        left += inside > knots[knot]
    right = min(left + 1, len(knots) - 1)
    share = (inside - knots[left]) / (knots[right] - knots[left]) if right else 0.0
    farthest = _MOST_SPANS * (knots[-1] - knots[0])
    beyond = min(max(x - inside, -farthest), farthest) * trend
    if logarithmic and beyond:  # extrapolate the solution linearly, not its logarithm
        beyond = np.sign(beyond) * np.log1p(abs(beyond))
    low, high = heights[left, output], heights[right, output]
    return float(low + share * (high - low) + beyond)
