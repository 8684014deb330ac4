"""Background knowledge on weights, such as "price >= make", as linear inequalities."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.kernels.arrays import Floats

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_FORMS = 'Write it as "price >= make", "price >= 2 * make" or "price <= 0.5".'


class Constraints(NamedTuple):
    """Weights are allowed if `rows @ weights >= 0`.

    `inside` is a set of weights that meets every constraint strictly.
    """

    rows: Floats
    inside: Floats

    @classmethod
    def none(cls, measure_count: int) -> "Constraints":
        return cls(np.zeros((0, measure_count)), np.full(measure_count, 1 / max(measure_count, 1)))

    def allow(self, weights: Floats) -> bool:
        return bool((self.rows @ weights >= -1e-12).all())

    def enforced(self, weights: Floats) -> Floats:
        """Returns allowed weights near `weights`, which must not be negative and must sum to 1."""
        if self.allow(weights):
            return weights
        for _ in range(50):
            for row in self.rows:
                weights = weights - min(row @ weights, 0) * row
            weights = np.maximum(weights, 0)
        weights = weights / weights.sum() if weights.any() else self.inside
        # Repeated projections only approach the allowed region. So finish by moving straight
        # towards `inside` until every constraint holds.
        slack, spare = self.rows @ weights, self.rows @ self.inside
        short = slack < 1e-14
        step = ((1e-14 - slack[short]) / (spare[short] - slack[short])).max(initial=0)
        return weights + step * (self.inside - weights)  # type: ignore[no-any-return]


def parse_constraints(texts: Sequence[str], measures: Sequence[str]) -> Constraints:
    """
    >>> parse_constraints(["a >= 2 * b"], ["a", "b"]).allow(np.array([0.6, 0.4]))
    False
    """
    if not texts:
        return Constraints.none(len(measures))
    rows = np.array([_row(text, measures) for text in texts])
    inside = _inside(rows)
    if inside is None:
        # Find a minimal set of contradicting constraints, so that the error names only those.
        needed = list(range(len(texts)))
        for place in range(len(texts)):
            others = [other for other in needed if other != place]
            if others and _inside(rows[others]) is None:
                needed = others
        raise InvalidArgument(
            "Schema: these constraints contradict each other, or leave a weight no room: "
            f"{', '.join(show(texts[place]) for place in needed)}. Weights sum to 1.",
            "schema",
        )
    return Constraints(rows / np.linalg.norm(rows, axis=1, keepdims=True), inside)


def _row(text: str, measures: Sequence[str]) -> Floats:
    # A measure's name may itself hold > or <, so try each place where the text could split.
    failure = InvalidArgument(
        f"Schema: cannot read the constraint {show(text)}. {_FORMS}", "schema"
    )
    for sign in re.finditer(r"[<>]=?", text):
        try:
            left, right = (_side(s, measures) for s in (text[: sign.start()], text[sign.end() :]))
        except KeyError as unknown:
            name = unknown.args[0]
            failure = InvalidArgument(
                f"Schema: the constraint {show(text)} names {show(name)}, but there is no such "
                f"measure.{suggest(name, measures) or ' ' + _FORMS}",
                "schema",
            )
        else:
            return left - right if sign.group().startswith(">") else right - left
    raise failure


def _side(text: str, measures: Sequence[str]) -> Floats:
    name, factor = text.strip(), 1.0
    if name not in measures:
        if re.fullmatch(_NUMBER, name):
            # A bare number is a share of the total weight.
            return np.full(len(measures), float(name))
        if product := re.fullmatch(rf"({_NUMBER})\s*\*\s*(.+)", name):
            factor, name = float(product[1]), product[2]
    if name not in measures:
        raise KeyError(name)
    return np.array([factor * (measure == name) for measure in measures])


def _inside(rows: Floats) -> Floats | None:
    """Returns the weights with the largest least slack, or None if no weights have any slack."""
    from scipy.optimize import linprog  # slow to import, and seldom needed

    count = rows.shape[1]
    inequalities = np.vstack([rows, np.eye(count)])
    result = linprog(
        c=[0] * count + [-1],
        A_ub=np.column_stack([-inequalities, np.ones(len(inequalities))]),
        b_ub=np.zeros(len(inequalities)),
        A_eq=[[1] * count + [0]],
        b_eq=[1],
    )
    return result.x[:count] if result.success and result.x[count] > 1e-7 else None
