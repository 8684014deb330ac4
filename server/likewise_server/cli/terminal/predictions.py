"""A prediction in words: the answer, how it came about, and how far to trust it."""

from collections.abc import Iterator, Sequence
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


def say_prediction(comparables: Comparables, coverage: float | None, *, is_one_case: bool) -> None:
    """Prints the answer to one query, and the cases behind it."""
    found = comparables.found
    for sentence in sentences(comparables, coverage, is_one_case=is_one_case):
        say_paragraph(sentence)
    if found.shares:
        say()
        say_table(
            [comparables.solution, "share", ""],
            ([brief(v), f"{share:.1%}", bar(share)] for v, share in found.shares.items()),
        )
    if found.value is not None:
        comparables.say()


def sentences(
    comparables: Comparables, coverage: float | None, *, is_one_case: bool
) -> Iterator[str]:
    """The answer, and how far to trust it."""
    found, solution, rounding = comparables.found, comparables.solution, comparables.rounding
    if not found.hits:
        yield f"No case that has a {solution} matches."
        return
    if found.value is None:
        yield f"No answer: no case with a {solution} has anything in common with the query."
        return
    is_numeric = found.hits[0].adjusted is not None
    value = rounding.shown(found.value) if is_numeric else brief(found.value)
    yield f"{solution}: {value}, by {_basis(found)} under model {found.model_version}."
    if coverage:
        lacking = "too few solved cases to tell" if is_one_case else "none for such a query"
        offered = _uncertainty(found, rounding) or lacking
        yield f"{_uncertainty_title(coverage, is_numeric)}: {offered}."
    for time in comparables.query.keys() - comparables.given.keys():
        yield f"It is as of {comparables.value(comparables.query, time)}, the latest case's time."
    if found.spread and not found.interval:
        yield f"The cases spread by ± {rounding.shown(found.spread)}."
    if found.tied > (listed := sum(hit.distance == found.hits[-1].distance for hit in found.hits)):
        sample = f"A sample of {listed:,} stands for them."
        yield f"{found.tied:,} cases tie for the last place. {sample}"
    if found.outliers:
        yield f"Far off the others, and so counting little: {_cases(found.outliers)}."
    if _is_unusual(found):
        yield (
            "Warning: this query is unlike the solved cases. It lies far from them, beyond their "
            "values or long after them, so the answer may be further off than usual."
        )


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
