"""A prediction in words: the answer, how it came about, and how far to trust it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from likewise_server.errors import listing, show
from likewise_server.reports.comparables import Comparables
from likewise_server.reports.formatting import Rounding, brief, counted
from likewise_server.reuse.novelty import UNUSUAL_NOVELTY

if TYPE_CHECKING:
    import likewise

_SHOWN_CANDIDATES = 8
_WARNING = (
    "Warning: this query is unlike the solved cases. It lies far from them, beyond their values "
    "or long after them, so the answer may be further off than usual."
)


class Wording(NamedTuple):
    """`headline` is a sentence with the `answer` and its `basis`, or says why there is none."""

    headline: str
    answer: str = ""
    basis: str = ""
    doubt: str = ""  # the interval or the candidates
    remarks: Sequence[str] = ()
    warning: str = ""

    @property
    def sentences(self) -> list[str]:
        return [*filter(None, [self.headline, self.doubt, *self.remarks, self.warning])]


def wording_of(comparables: Comparables, coverage: float | None, *, is_one_case: bool) -> Wording:
    found, solution, rounding = comparables.found, comparables.solution, comparables.rounding
    if not found.hits:
        return Wording(f"No case that has a {solution} matches.")
    if found.value is None:
        return Wording(
            f"No answer: no case with a {solution} has anything in common with the query."
        )
    is_numeric, doubt = found.hits[0].adjusted is not None, ""
    answer = rounding.shown(found.value) if is_numeric else brief(found.value)
    basis = f"{_basis(found)} under model {found.model_version}"
    if coverage:
        lacking = "too few solved cases to tell" if is_one_case else "none for such a query"
        offered = uncertainty(found, rounding) or lacking
        doubt = f"{uncertainty_title(coverage, is_numeric)}: {offered}."
    headline, warning = f"{solution}: {answer}, by {basis}.", _WARNING * is_unusual(found)
    return Wording(headline, answer, basis, doubt, [*_remarks(comparables)], warning)


def _remarks(comparables: Comparables) -> Iterator[str]:
    found = comparables.found
    for time in comparables.query.keys() - comparables.given.keys():
        yield f"It is as of {comparables.value(comparables.query, time)}, the latest case's time."
    if found.spread and not found.interval:
        yield f"The cases spread by ± {comparables.rounding.shown(found.spread)}."
    if found.tied > (listed := sum(hit.distance == found.hits[-1].distance for hit in found.hits)):
        sample = f"A sample of {listed:,} stands for them."
        yield f"{found.tied:,} cases tie for the last place. {sample}"
    if found.outliers:
        far = f"Far off the others in {show(comparables.solution)}"
        yield f"{far}, and so counting little: {_cases(found.outliers)}."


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


def uncertainty_title(coverage: float, is_numeric: bool) -> str:
    return f"{100 * coverage:g}% {'interval' if is_numeric else 'candidates'}"


def uncertainty(found: "likewise.Prediction", rounding: Rounding) -> str:
    if found.interval:
        return " to ".join(map(rounding.shown, found.interval))
    candidates = list(map(brief, found.candidates or ()))
    more = len(candidates) - _SHOWN_CANDIDATES
    return ", ".join(candidates[:_SHOWN_CANDIDATES]) + (f" and {more:,} more" if more > 0 else "")


def is_unusual(found: "likewise.Prediction") -> bool:
    return (found.novelty or 0) >= UNUSUAL_NOVELTY
