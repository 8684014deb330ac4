"""Finds attributes that all but give the solution away, alone or combined by arithmetic.

The cases are sorted by a formula's result, and each solution is read off its two neighbours in that
order. That finds any smooth function of the formula, whatever its units.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from likewise_server.cases.meanings import words_of
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column, Table
from likewise_server.cases.twins import Fingerprints, digests
from likewise_server.errors import show
from likewise_server.kernels.arrays import Bools, Floats
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.measures.declared import Measures, attributes_of
from likewise_server.runtime import deadlines

# A formula leaks if its error is below this share of the error of a random order. A diamond's
# carats leave about a third.
_LEAKING = 0.05
_CASES, _CASES_FOR_FORMULAS, _CASES_TO_SCREEN = 2000, 300, 60
_SCREENED = 0.25  # the share that a formula must stay below on few cases, to be tried on more
_KEPT = 0.95  # The greatest errors do not count, since a few cases may have been mistyped.
_FEWEST_DIFFERING = 15  # how many cases a random order must get wrong
_LEAST_FILLED = 0.3
_MOST_IN_PAIRS, _MOST_IN_TRIPLES = 48, 12
_MOST_LEAKS = 5
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


class Leak(NamedTuple):
    formula: str
    attributes: tuple[str, ...]  # those to ignore, which may be only some of the formula's

    def finding(self, solution: str) -> str:
        return f"{show(solution)} can be all but read off from {self.formula}."


class _Formula(NamedTuple):
    text: str
    attributes: tuple[str, ...]
    results: Floats


def leaks_in(cases: SolvedCases) -> list[Leak]:
    return leaks_among(cases.table, cases.groups, cases.schema, cases.measures)


def leaks_among(
    table: Table, groups: Fingerprints, schema: Schema, measures: Measures
) -> list[Leak]:
    """Finds the attributes that give the solution away: alone, then in pairs, then in triples.

    Only the first cases are used, so `table` must hold solved cases in random order.
    """
    # A repeat would give its own solution away under any formula, so each group has one case here.
    table = table.take(np.sort(np.unique(groups, return_index=True)[1])[:_CASES])
    types, solution = schema.types, schema.solution or ""
    is_numeric = schema.attributes[solution] == "number"
    solutions, found = table.column(solution).numbers(), list[Leak]()
    solutions = solutions / (np.abs(solutions).max() or 1)
    names = [name for name in attributes_of(measures) if types[name].is_single]
    columns = {name: _in_order(table.column(name)) for name in names}
    for name in [name for name in names if name != schema.time]:
        # Whether a value is there at all may be what gives the solution away.
        results = np.nan_to_num(columns[name], nan=np.nanmin(columns[name], initial=0) * 2 - 1)
        if (
            min(_error_share(each, solutions, is_numeric) for each in (results, columns[name]))
            < _LEAKING
        ):
            found.append(Leak(show(name), (name,)))
            del columns[name]
    numbers = {
        name: values[:_CASES_FOR_FORMULAS]
        for name, values in columns.items()
        if types[name].name in ("number", "datetime") and len(np.unique(values)) > 1
    }
    solutions = solutions[:_CASES_FOR_FORMULAS]
    while is_numeric and len(found) < _MOST_LEAKS and (best := _best(numbers, solutions)):
        # A new case has its time, whatever was computed from it.
        suspects = tuple(name for name in best.attributes if name != schema.time)
        found.append(Leak(best.text, _derived(suspects, solution)))
        numbers = {name: each for name, each in numbers.items() if name not in found[-1].attributes}
    return found


def _in_order(column: Column) -> Floats:
    """Labels are sorted by a hash, since the order in which they came may follow the solution."""
    if not len(column.pool):
        return column.numbers()
    return np.where(column.present, digests(column.pool)[column.cells * column.present], np.nan)


def _best(numbers: Mapping[str, Floats], solutions: Floats) -> _Formula | None:
    names = _likeliest_first(numbers, solutions)
    for size, most in ((2, _MOST_IN_PAIRS), (3, _MOST_IN_TRIPLES)):
        least, best = _LEAKING, None
        for chosen in combinations(sorted(names[:most], key=[*numbers].index), size):
            deadlines.check()
            with np.errstate(all="ignore"):
                formulas = [*_formulas([_Formula(show(n), (n,), numbers[n]) for n in chosen])]
            few = np.array([each.results[:_CASES_TO_SCREEN] for each in formulas])
            for place in np.flatnonzero(_may_leak(few, solutions[:_CASES_TO_SCREEN])):
                if (share := _error_share(formulas[place].results, solutions, True)) < least:
                    least, best = share, formulas[place]
        if best:
            return best
    return None


def _formulas(parts: Sequence[_Formula]) -> Iterator[_Formula]:
    """Yields each way to combine the parts, but for some that only turn the order around."""
    if len(parts) == 1:
        yield parts[0]
    for first, second in combinations(range(len(parts)), 2):
        left, right = parts[first], parts[second]
        rest = [part for place, part in enumerate(parts) if place not in (first, second)]
        for sign, operation in _OPERATIONS.items():
            text = f"{left.text} {sign} {right.text}"
            results = operation(left.results, right.results)
            joined = _Formula(
                f"({text})" if rest else text, left.attributes + right.attributes, results
            )
            yield from _formulas([joined, *rest])


def _likeliest_first(numbers: Mapping[str, Floats], solutions: Floats) -> list[str]:
    """Sorts the attributes by their best place in three rankings.

    The parts of a sum stand out in a linear regression, and those of a product in one on
    logarithms. Correlation is the third ranking, which outliers and gaps disturb least.
    """
    if len(numbers) <= _MOST_IN_TRIPLES:
        return [*numbers]
    table = np.column_stack([*numbers.values(), solutions])
    table = np.nan_to_num(table / np.nanmax(np.abs(table), axis=0))
    logs = np.log(np.maximum(np.abs(table), 1e-9))
    scores = [np.corrcoef(table.argsort(axis=0).argsort(axis=0), rowvar=False)[-1, :-1]]
    for each in (table, logs):
        each = (each - each.mean(axis=0)) / (each.std(axis=0) + 1e-12)
        scores.append(np.linalg.lstsq(each[:, :-1], each[:, -1])[0])
    places = np.min([(-np.abs(score)).argsort().argsort() for score in scores], axis=0)
    return [[*numbers][place] for place in places.argsort(kind="stable")]


def _may_leak(results: Floats, solutions: Floats) -> Bools:
    """A quick test of many formulas, [formula, case]: do the solutions change little in order?"""
    order, known = results.argsort(axis=1), np.isfinite(results)
    ranks = solutions.argsort().argsort()[order]
    counted = np.take_along_axis(known, order, axis=1)[:, 1:]
    steps = (np.abs(np.diff(ranks)) * counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    return steps < _SCREENED * len(solutions) / 3  # type: ignore[no-any-return]


def _error_share(results: Floats, solutions: Floats, is_numeric: bool) -> float:
    """The error in the order of the results, as a share of the error in the cases' own order."""
    known = np.isfinite(results)
    if known.sum() < max(FEWEST_CASES, _LEAST_FILLED * len(known)):
        return 1.0
    results, solutions = results[known], solutions[known]
    order = results.argsort(kind="stable")
    own = _errors(results[order] / 2, solutions[order], is_numeric).sum()
    random = _errors(np.zeros(len(results)), solutions, is_numeric)
    return float(own / random.sum()) if np.count_nonzero(random) >= _FEWEST_DIFFERING else 1.0


def _errors(ascending: Floats, solutions: Floats, is_numeric: bool) -> Floats:
    before, span = ascending[1:-1] - ascending[:-2], ascending[2:] - ascending[:-2]
    way = np.divide(before, span, np.full(len(span), 0.5), where=span > 0)
    if not is_numeric:
        return 1.0 * (np.where(way <= 0.5, solutions[:-2], solutions[2:]) != solutions[1:-1])  # type: ignore[no-any-return]
    errors = np.abs((1 - way) * solutions[:-2] + way * solutions[2:] - solutions[1:-1])
    return np.sort(errors)[: int(_KEPT * len(errors))]


def _derived(attributes: tuple[str, ...], solution: str) -> tuple[str, ...]:
    """Those of a formula's attributes that are named after the solution or as a rate, or all.

    >>> _derived(("area", "price_per_m2"), "price"), _derived(("a", "b"), "sum")
    (('price_per_m2',), ('a', 'b'))
    """
    words = {*words_of(solution).split(), "per"}
    named = [n for n in attributes if words & {*words_of(n).split()} or re.search(r"\S/\S", n)]
    return (*(named or attributes),)
