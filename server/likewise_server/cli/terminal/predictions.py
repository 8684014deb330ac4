"""A prediction in words: the answer, how it came about, and how far to trust it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal.amounts import Rounding
from likewise_server.cli.terminal.comparables import Comparables
from likewise_server.cli.terminal.hits import say_what_fits
from likewise_server.cli.terminal.output import (
    bar,
    brief,
    counted,
    cut,
    say,
    say_paragraph,
    say_table,
)
from likewise_server.errors import listing

if TYPE_CHECKING:
    import likewise

_UNUSUAL = 0.99  # A query with at least this novelty gets a warning.
_SHOWN_CANDIDATES = 8


def say_prediction(
    found: "likewise.Prediction",
    query: Mapping[str, Any],
    solution: str,
    coverage: float | None,
    *,
    show_all: bool,
    is_one_case: bool,
) -> None:
    """Prints the answer to one query, and the cases behind it."""
    if not found.hits:
        say(f"No case that has a {solution} matches.")
        return
    if found.value is None:
        say_paragraph(
            f"No answer: no case with a {solution} has anything in common with the query."
        )
        return
    numbers = [hit.case[solution] for hit in found.hits if hit.adjusted is not None]
    rounding = Rounding.of(numbers)
    value = rounding.shown(found.value) if numbers else brief(found.value)
    say_paragraph(f"{solution}: {value}, by {_basis(found)} under model {found.model_version}.")
    if coverage:
        title = _uncertainty_title(coverage, bool(numbers))
        lacking = "too few solved cases to tell" if is_one_case else "none for such a query"
        say_paragraph(f"{title}: {_uncertainty(found, rounding) or lacking}.")
    if found.spread and not found.interval:
        say(f"The cases spread by ± {rounding.shown(found.spread)}.")
    if found.tied > (listed := sum(hit.distance == found.hits[-1].distance for hit in found.hits)):
        say(f"{found.tied:,} cases tie for the last place. A sample of {listed:,} stands for them.")
    if found.outliers:
        say_paragraph(f"Far off the others, and so counting little: {_cases(found.outliers)}.")
    if _is_unusual(found):
        say_paragraph(
            "Warning: this query is unlike the solved cases. It lies far from them, beyond their "
            "values or long after them, so the answer may be further off than usual."
        )
    if found.shares:
        say()
        say_table(
            [solution, "share", ""],
            ([brief(v), f"{share:.1%}", bar(share)] for v, share in found.shares.items()),
        )
    Comparables(found.hits, query, solution, rounding, show_all).say()


def say_predictions(
    answers: "Sequence[tuple[int, dict[str, Any], likewise.Prediction]]",
    unit: str,
    id_column: str,
    solution: str,
    coverage: float | None,
) -> None:
    """Prints a row for each query of a file, with as many of its values as fit."""
    lines, queries, found = zip(*answers, strict=True)
    is_numeric = any(hit.adjusted is not None for each in found for hit in each.hits)
    rounding = Rounding.of(each.value for each in found)
    shown = rounding.shown if is_numeric else lambda value: cut(brief(value), 24)
    columns = [["predicted", *(shown(each.value) for each in found)]]
    if coverage:
        uncertainties = (cut(_uncertainty(each, rounding) or "-", 36) for each in found)
        columns.append([_uncertainty_title(coverage, is_numeric), *uncertainties])
    if unusual := sum(map(_is_unusual, found)):
        columns.append(["", *("!" * _is_unusual(each) for each in found)])
    given = dict.fromkeys(name for query in queries for name in query)
    for name in sorted(given, key=lambda name: (name != id_column, name != solution)):
        spell = shown if name == solution else lambda value: cut(brief(value), 24)
        columns.append([name, *(spell(query.get(name)) for query in queries)])
    say_what_fits([[unit, *map(str, lines)]], columns)
    say()
    say(f"{counted(len(found), 'prediction')} of {solution}, by model {found[0].model_version}.")
    if unusual:
        say(f"! marks {unusual:,} unlike the solved cases, which may be further off than usual.")


def _basis(found: "likewise.Prediction") -> str:
    if found.method == "nearest":
        return f"the nearest, {_cases([hit.id for hit in found.hits if hit.weight])},"
    if found.method == "median":
        return f"the median of {counted(len(found.hits), 'case')}"
    counting = [hit for hit in found.hits if hit.weight]
    how, noun = "vote" if found.shares else "mean", "case"
    if len({hit.weight for hit in counting}) > 1:
        how = f"weighted {how}"
    if any(hit.adjustments for hit in counting):
        noun = "adjusted case"
    cases = counted(len(counting), noun)
    if not any(hit.distance for hit in counting):
        cases += " that matches exactly," if len(counting) == 1 else " that match exactly,"
    return f"the {how} of {cases}"


def _cases(ids: Sequence[str]) -> str:
    return f"case{'s' * (len(ids) > 1)} {listing(ids)}"


def _uncertainty_title(coverage: float, is_numeric: bool) -> str:
    return f"{100 * coverage:g}% {'interval' if is_numeric else 'candidates'}"


def _uncertainty(found: "likewise.Prediction", rounding: Rounding) -> str:
    if found.interval:
        return " to ".join(map(rounding.shown, found.interval))
    candidates = list(map(brief, found.candidates or ()))
    more = len(candidates) - _SHOWN_CANDIDATES
    return ", ".join(candidates[:_SHOWN_CANDIDATES]) + (f" and {more:,} more" if more > 0 else "")


def _is_unusual(found: "likewise.Prediction") -> bool:
    return (found.novelty or 0) >= _UNUSUAL
