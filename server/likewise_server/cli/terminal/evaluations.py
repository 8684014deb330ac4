"""A model's scores on solved cases, or on queries with known answers."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from likewise_server.cli.terminal.amounts import Rounding
from likewise_server.cli.terminal.output import (
    bar,
    brief,
    counted,
    say,
    say_paragraph,
    say_table,
    wrapped,
)
from likewise_server.errors import show

if TYPE_CHECKING:
    import likewise

_MISSES = 5


def error_lines(report: "likewise.Report", solution: str) -> Iterator[str]:
    """Lines that compare the model's error with a constant guess and with the starting weights."""
    is_numeric = report.metric == "mae"
    what = "Mean error in" if is_numeric else "Wrong answers for"
    guess = "median" if is_numeric else "commonest"
    yield from wrapped(f"{what} {show(solution)}, on {counted(report.count, 'held-out case')}:")
    errors = {
        f"always the {guess}": report.baseline_error or 0.0,
        "starting weights": report.starting_error or 0.0,
        f"model {report.model_version}": report.error or 0.0,
    }
    texts, greatest = spelt(errors.values(), report.metric), max(errors.values()) or 1
    for (label, error), text in zip(errors.items(), texts, strict=True):
        yield f"  {label:<22}{text:>{max(map(len, texts))}}  {bar(error / greatest)}".rstrip()
    yield from wrapped(report.summary or "")


def spelt(errors: Iterable[float], metric: str | None) -> list[str]:
    """Formats errors: a mean error in the solution's units, and an error rate as a percentage."""
    errors = list(errors)
    if metric != "mae":
        return [f"{error:.1%}" for error in errors]
    return list(map(Rounding.of([min(errors)]).shown, errors))


def say_report(report: "likewise.Report", solution: str, coverage: float) -> None:
    """Prints all of a report on solved cases."""
    for line in error_lines(report, solution):
        say(line)
    is_numeric = report.metric == "mae"
    offered = f"{100 * coverage:g}% {'intervals' if is_numeric else 'candidates'}"
    say()
    if report.coverage is None:
        say(f"There are too few solved cases to check the {offered}.")
    else:
        say(f"The {offered} held the truth for {report.coverage:.1%} of these cases.")
    say()
    say("By the number of cases that a prediction goes by:")
    errors, greatest = report.by_k.values(), max(report.by_k.values()) or 1
    bars = (bar(error / greatest) for error in errors)
    rows = zip(map(str, report.by_k), spelt(errors, report.metric), bars, strict=True)
    say_table(["k", "error", ""], rows)
    if misses := report.worst[:_MISSES]:
        shown = Rounding.of(miss.solution for miss in misses).shown if is_numeric else brief
        say()
        say("The worst misses:")
        say_table(
            ["case", solution, "predicted"],
            ([miss.id, shown(miss.solution), shown(miss.predicted)] for miss in misses),
        )


def say_relevance(report: "likewise.Report", k: int) -> None:
    """Prints how well a file's queries found their relevant cases: recall, MRR and nDCG."""
    queries = "1 query" if report.count == 1 else f"{report.count:,} queries"
    say_paragraph(f"How well the top {k:,} hold the relevant cases of {queries}; 1 is best:")
    scores = {
        "starting weights": (report.starting_recall, report.starting_mrr, report.starting_ndcg),
        f"model {report.model_version}": (report.recall, report.mrr, report.ndcg),
    }
    say_table(
        ["", "recall", "MRR", "nDCG"],
        ([label, *(f"{score:.3f}" for score in own)] for label, own in scores.items()),
    )
