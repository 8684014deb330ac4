"""Weights as bars, with their intervals and how they have moved."""

from collections.abc import Mapping

from likewise_server.cli.terminal.output import bar, cut, say_table

Weights = Mapping[str, float]
Intervals = Mapping[str, tuple[float, float]]

_LONGEST_NAME = 24


def say_weights(
    title: str,
    weights: Weights,
    intervals: Intervals,
    before: Weights | None = None,
    most_rows: int = 20,
) -> None:
    """Prints the greatest weights as a table.

    Each bar is solid up to the weight, and shaded from there to the upper end of the weight's
    interval.
    """
    names = sorted(weights, key=lambda name: -weights[name])
    shown = names if len(names) <= most_rows else names[: most_rows - 1]
    highs = {name: intervals[name][1] if name in intervals else weights[name] for name in shown}
    full = max(highs.values(), default=0) or 1
    rows = [
        [
            cut(name, _LONGEST_NAME),
            f"{weights[name]:.3f}",
            f"{weights[name] - before.get(name, 0):+.3f}" if before else "",
            "{:.3f}-{:.3f}".format(*intervals[name]) if name in intervals else "",
            bar(weights[name] / full, shaded_to=highs[name] / full),
        ]
        for name in shown
    ]
    if others := names[len(shown) :]:
        rows.append([f"({len(others)} more)", f"{sum(weights[n] for n in others):.3f}", "", "", ""])
    header = [title, "weight", "change", "90% interval", ""]
    used = [place for place in range(len(header)) if any(row[place] for row in rows)]
    if rows:
        say_table([header[place] for place in used], ([row[p] for p in used] for row in rows))
