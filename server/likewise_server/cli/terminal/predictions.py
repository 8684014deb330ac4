"""Prints a prediction, or a table of many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal.comparables import say_comparables
from likewise_server.cli.terminal.hits import say_what_fits
from likewise_server.cli.terminal.output import bar, cut, say, say_paragraph, say_table
from likewise_server.reports.comparables import Comparables
from likewise_server.reports.formatting import Rounding, brief, counted
from likewise_server.reports.predictions import (
    is_unusual,
    uncertainty,
    uncertainty_title,
    wording_of,
)

if TYPE_CHECKING:
    import likewise


def say_prediction(comparables: Comparables, coverage: float | None, *, is_one_case: bool) -> None:
    """Prints the answer to one query, and the cases behind it."""
    found = comparables.found
    for sentence in wording_of(comparables, coverage, is_one_case=is_one_case).sentences:
        say_paragraph(sentence)
    if found.shares:
        say()
        say_table(
            [comparables.solution, "share", ""],
            ([brief(v), f"{share:.1%}", bar(share)] for v, share in found.shares.items()),
        )
    if found.value is not None:
        say_comparables(comparables)


def say_predictions(
    answers: "Sequence[tuple[int, dict[str, Any], likewise.Prediction]]",
    unit: str,
    id_column: str,
    solution: str,
    coverage: float | None,
    *,
    is_number: bool,
) -> None:
    """Prints a row for each query of a file, with as many of its values as fit."""
    lines, queries, found = zip(*answers, strict=True)
    is_numeric = is_number and not any(each.shares for each in found)
    rounding = Rounding.of(each.value for each in found)
    shown = rounding.shown if is_numeric else lambda value: cut(brief(value), 24)
    columns = [["predicted", *(shown(each.value) for each in found)]]
    if coverage:
        uncertainties = (cut(uncertainty(each, rounding) or "-", 36) for each in found)
        columns.append([uncertainty_title(coverage, is_numeric), *uncertainties])
    if unusual := sum(map(is_unusual, found)):
        columns.append(["", *("!" * is_unusual(each) for each in found)])
    given = dict.fromkeys(name for query in queries for name in query)
    for name in sorted(given, key=lambda name: (name != id_column, name != solution)):
        spell = shown if name == solution else lambda value: cut(brief(value), 24)
        columns.append([name, *(spell(query.get(name)) for query in queries)])
    say_what_fits([[unit, *map(str, lines)]], columns)
    say()
    say(f"{counted(len(found), 'prediction')} of {solution}, by model {found[0].model_version}.")
    if unusual:
        say(f"! marks {unusual:,} unlike the solved cases, which may be further off than usual.")
