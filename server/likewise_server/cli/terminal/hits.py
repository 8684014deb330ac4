"""Hits and their explanations as tables that fit the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal.output import GAP, cut, say, say_table, screen_width, text_width
from likewise_server.reports.comparables import PrintedColumn
from likewise_server.reports.formatting import brief, counted

if TYPE_CHECKING:
    import likewise

WIDEST_VALUE = 24
EXPLAINED_MEASURES = 12


def say_hits(
    result: "likewise.Result",
    query: Mapping[str, Any],
    id_column: str,
    names: list[str],
    *,
    show_all: bool,
    units: Mapping[str, str],
) -> None:
    """Prints the query above its hits, with as many attributes as fit the terminal's width.

    With `show_all`, the remaining attributes follow in further tables.
    """
    if not result:
        say(f"No hits (model {result.model_version}).")
        return
    ids = [id_column, "query", *(hit.id for hit in result)]
    distances = ["distance", "", *(f"{hit.distance:.4f}" for hit in result)]
    columns = [
        [with_unit(name, units), _cut(brief(query[name])) if name in query else ""]
        + [_cut(brief(hit.case.get(name))) for hit in result]
        for name in names
    ]
    fixed = [ids, distances]
    if result[0].novelty is not None:
        fixed.append(["novelty", "", *(f"{hit.novelty:.2f}" for hit in result)])
    rest = say_what_fits(fixed, columns)
    while show_all and rest:
        say()
        rest = say_what_fits([ids], rest)
    for hit in result:
        if hit.explanation:
            say()
            say_explanation(hit)
    say()
    more = f" Not shown: {counted(len(rest), 'attribute')}; use --fields or --json." if rest else ""
    say(f"{counted(len(result), 'hit')}, by model {result.model_version}.{more}")
    if result.truncated:
        say("More cases lie within the radius than the server returns at once.")


def with_unit(name: str, units: Mapping[str, str]) -> str:
    return f"{name} ({units[name]})" if name in units else name


def say_what_fits(fixed: list[PrintedColumn], columns: list[PrintedColumn]) -> list[PrintedColumn]:
    """Prints a table of the `fixed` columns and as many of `columns` as fit, but at least one.

    Returns the columns that did not fit.
    """
    width_left = screen_width() + GAP - sum(map(_width, fixed))
    count = 0
    while count < len(columns) and (width_left := width_left - _width(columns[count])) >= 0:
        count += 1
    count = max(count, 1)
    header, *rows = zip(*fixed, *columns[:count], strict=True)
    say_table(header, rows)
    return columns[count:]


def say_explanation(hit: "likewise.Hit") -> None:
    say(f"Case {hit.id} is at {hit.distance:.4f}:")
    parts = sorted(hit.explanation or (), key=lambda part: -part.share)
    rows = [
        [
            part.measure,
            _cut(brief(part.query_value)),
            _cut(brief(part.case_value)),
            f"{part.distance:.3f}",
            f"{part.weight:.3f}",
            f"{part.share:.4f}",
        ]
        for part in parts[:EXPLAINED_MEASURES]
    ]
    if others := parts[EXPLAINED_MEASURES:]:
        weight, share = sum(part.weight for part in others), sum(part.share for part in others)
        rows.append([f"({len(others)} more)", "", "", "", f"{weight:.3f}", f"{share:.4f}"])
    say_table(["measure", "query", "case", "distance", "weight", "share"], rows)


def _width(column: PrintedColumn) -> int:
    return max(map(text_width, column)) + GAP


def _cut(text: str) -> str:
    return cut(text, WIDEST_VALUE)
