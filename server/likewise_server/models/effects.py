"""What each attribute's value adds to a solution.

A hit's solution is adjusted by the difference between the query's effects and the hit's.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from likewise_server.cases.scalars import composed
from likewise_server.cases.types import AttributeType
from likewise_server.errors import show
from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.measures.measure import Label, Remaining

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
    # For each effect, the row of each label. None for an effect of a number.
    rows: list[dict[str | None, float] | None]


class Effects(BaseModel):
    """An additive model: of a number, of its logarithm, or of each class's log-odds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    effects: list[Effect] = []
    logarithmic: bool = False
    classes: list[Label] = []  # one output for each class; empty for a number, which has one output

    @cached_property
    def attributes(self) -> list[str]:
        return [effect.attribute for effect in self.effects]

    def check(self) -> None:
        for effect in self.effects:
            shape = len(effect.knots or effect.labels), len(self.classes) or 1
            if np.shape(effect.heights) != shape or (np.diff(effect.knots) <= 0).any():
                raise ValueError("an adjustment's heights do not fit its knots or labels")
            if not np.isfinite([*effect.knots, *np.ravel(effect.heights), effect.trend]).all():
                raise ValueError("an adjustment is not finite")

    def check_reads(self, types: Mapping[str, AttributeType]) -> None:
        for effect in self.effects:
            kind = types.get(effect.attribute)
            if not kind or not (kind.is_label if effect.labels else not kind.unpack):
                raise ValueError(f"it cannot adjust for {show(effect.attribute)}")

    def at(self, columns: Mapping[str, Sequence[Any]]) -> Floats:
        """Returns the heights [attribute, case, output] at values that `readable` has converted.

        A missing value gives NaN.
        """
        tables = self._tables
        values = [
            columns[name] if rows is None else list(map(rows.get, columns[name], repeat(-1)))
            for name, rows in zip(self.attributes, tables.rows, strict=True)
        ]
        return _heights(np.array(values, float), *tables[:4], self.logarithmic)

    def without_erased(self, remaining: Remaining, solution: str) -> "Effects":
        """Drops the labels that no remaining case has.

        Returns `self` if nothing changes. An erased class keeps its output, so that the others keep
        their positions, but loses its name.
        """
        effects = [kept for effect in self.effects if (kept := effect.without_erased(remaining))]
        classes = [name if remaining.has_label(solution, name) else "" for name in self.classes]
        if (effects, classes) == (self.effects, self.classes):
            return self
        return Effects(effects=effects, logarithmic=self.logarithmic, classes=classes)

    def scaled(self, factor: float) -> "Effects":
        effects = [
            Effect(
                **effect.model_dump(exclude={"heights", "trend"}),
                heights=[[_short(factor * height) for height in row] for row in effect.heights],
                trend=_short(factor * effect.trend),
            )
            for effect in self.effects
        ]
        return Effects(effects=effects, logarithmic=self.logarithmic, classes=self.classes)

    @cached_property
    def _tables(self) -> _Tables:
        effects = self.effects
        return _Tables(
            np.cumsum([0, *(len(effect.heights) for effect in effects)]),
            np.concatenate([e.knots or np.full(len(e.labels), np.nan) for e in effects]),
            np.vstack([effect.heights for effect in effects]),
            np.array([effect.trend for effect in effects]),
            [
                None if e.knots else {None: np.nan} | {v: row for row, v in enumerate(e.labels)}
                for e in effects
            ],
        )


def readable(values: Sequence[Any], attribute_type: AttributeType) -> Sequence[Any]:
    """Stored values as effects read them: dates in seconds, and labels as text."""
    kinds = set(map(type, values))
    if attribute_type.unpack and kinds <= _LABELS:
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
    """Evaluates the effects. A category's value is its label's index, or -1 if unlisted."""
    found = np.zeros((values.shape[0], values.shape[1], heights.shape[1]))
    for effect in range(len(values)):
        first, last = starts[effect], starts[effect + 1] - 1
        for case, x in enumerate(values[effect]):
            left, share, beyond = first, 0.0, 0.0
            if x != x:
                beyond = np.nan
            elif knots[first] != knots[first]:
                if x < 0:
                    continue
                left += int(x)
            else:
                inside = min(max(x, knots[first]), knots[last])
                while left < last - 1 and inside > knots[left + 1]:
                    left += 1
                share = (inside - knots[left]) / (knots[left + 1] - knots[left])
                farthest = _MOST_SPANS * (knots[last] - knots[first])
                beyond = min(max(x - inside, -farthest), farthest) * trends[effect]
                if logarithmic:  # extrapolate the solution linearly, not its logarithm
                    beyond = np.sign(beyond) * np.log1p(abs(beyond))
            for output in range(heights.shape[1]):
                low, high = heights[left, output], heights[min(left + 1, last), output]
                found[effect, case, output] = low + share * (high - low) + beyond
    return found
