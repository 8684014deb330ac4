"""A model's scores on solved cases, or on queries with known answers."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from likewise_server.cli.terminal.output import (
    bar,
    command_line,
    say,
    say_paragraph,
    say_table,
    wrapped,
)
from likewise_server.errors import show
from likewise_server.reports.formatting import Rounding, brief, counted

if TYPE_CHECKING:
    import likewise

_MISSES = 5
_CLASSES = 10


def error_lines(report: "likewise.Report", solution: str, name: str, server: str) -> Iterator[str]:
    """Lines that compare the model's error with a constant guess and with the starting weights."""
    is_numeric = report.metric == "mae"
    what = "Mean error in" if is_numeric else "Wrong answers for"
    guess = "median" if is_numeric else "commonest"
    cases = counted(report.count, "held-out case" if report.split else "given case")
    yield from wrapped(f"{what} {show(solution)}, on {cases}:")
    errors = {
        f"always the {guess}": report.baseline_error or 0.0,
        "starting weights": report.starting_error or 0.0,
        f"model {report.model_version}": report.error or 0.0,
    }
    if report.error_without_leaks is not None:
        errors["without the leak"] = report.error_without_leaks
    texts, greatest = spelt(errors.values(), report.metric), max(errors.values()) or 1
    for (label, error), text in zip(errors.items(), texts, strict=True):
        yield f"  {label:<22}{text:>{max(map(len, texts))}}  {bar(error / greatest)}".rstrip()
    yield from wrapped(report.split_summary or "")
    yield from wrapped(report.summary or "")
    if report.leaks:
        yield f"To do without: {command_line('ignore', name, *report.leaks, server=server)}"


def spelt(errors: Iterable[float], metric: str | None) -> list[str]:
    """Formats errors: a mean error in the solution's units, and an error rate as a percentage."""
    errors = list(errors)
    if metric != "mae":
        return [f"{error:.1%}" for error in errors]
    return list(map(Rounding.of([max(min(errors), max(errors) / 100)]).shown, errors))


def say_report(
    report: "likewise.Report", solution: str, coverage: float, name: str, server: str
) -> None:
    """Prints all of a report on solved cases."""
    for line in error_lines(report, solution, name, server):
        say(line)
    is_numeric = report.metric == "mae"
    say()
    _say_coverage(
        report, solution, f"{100 * coverage:g}% {'intervals' if is_numeric else 'candidates'}"
    )
    _say_live(report)
    if (ratios := report.ratios) and report.relative_error is not None:
        say()
        say_paragraph(
            f"The predictions are off by {report.relative_error:.1%} on average, and "
            f"{ratios.within_10:.0%} of them by at most 10%. Their ratios to the truth have the "
            f"median {ratios.median:.3f}, COD {ratios.cod:.1f}, PRD {ratios.prd:.3f} and PRB "
            f"{ratios.prb:+.3f}."
        )
    if len(report.by_k) > 1:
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


def _say_live(report: "likewise.Report") -> None:
    if (live := report.live) and live.count:
        errors = live.error, live.expected_error, live.baseline_error
        error, expected, baseline = spelt((each or 0.0 for each in errors), report.metric)
        offered = "intervals" if report.metric == "mae" else "candidates"
        held = "" if live.coverage is None else f" The 90% {offered} held {live.coverage:.0%}."
        say()
        say_paragraph(
            f"On the latest {counted(live.count, 'case')}, each predicted as it arrived, the error "
            f"was {error} where {expected} was expected. The baseline's was {baseline}.{held}"
        )
    if report.moved:
        say()
        say("What has moved most in the latest cases or queries:")
        rows = ([name, f"{shift:.0%}", bar(shift)] for name, shift in report.moved.items())
        say_table(["attribute", "shift", ""], rows)


def _say_coverage(report: "likewise.Report", solution: str, offered: str) -> None:
    if report.coverage is None:
        say(f"There are too few solved cases to check the {offered}.")
        return
    say(f"The {offered} held the truth for {report.coverage:.1%} of these cases.")
    if len(report.coverage_by_class) > 1:
        lowest = sorted(report.coverage_by_class.items(), key=lambda each: each[1])[:_CLASSES]
        title = "held" if len(lowest) == len(report.coverage_by_class) else "held least often"
        say_table([solution, title], ([brief(value), f"{held:.1%}"] for value, held in lowest))


def say_segments(report: "likewise.Report", by: str) -> None:
    """Prints a row of figures for each segment."""
    segments = report.segments.values()
    errors = [error or 0.0 for each in segments for error in (each.error, each.baseline_error)]
    texts = spelt(errors, report.metric)
    columns = {
        by: [*map(brief, report.segments)],
        "cases": [f"{each.count:,}" for each in segments],
        "error": texts[::2],
        "baseline": texts[1::2],
    }
    shares = {
        "relative": [each.relative_error for each in segments],
        "held": [each.coverage for each in segments],
    }
    extra = {
        name: ["-" if one is None else f"{one:.1%}" for one in own]
        for name, own in shares.items()
        if {*own} != {None}
    }
    if report.ratios:
        extra["median ratio"] = [
            f"{each.ratios.median:.3f}" if each.ratios else "-" for each in segments
        ]
    say_table([*columns, *extra], zip(*columns.values(), *extra.values(), strict=True))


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
