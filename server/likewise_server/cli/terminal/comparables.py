"""Prints the hits behind a prediction as tables that fit the terminal."""

from typing import TYPE_CHECKING

from likewise_server.cli.terminal.hits import say_what_fits
from likewise_server.cli.terminal.output import cut, say, text_width
from likewise_server.reports.comparables import Comparables

if TYPE_CHECKING:
    import likewise

_GRID_HITS = 3
_WIDEST = 18


def say_comparables(comparables: Comparables) -> None:
    """Prints how the heaviest hits were adjusted, and then what each hit adds to the answer."""
    if comparables.is_adjusted:
        say()
        _say_grid(comparables, comparables.hits[: None if comparables.show_all else _GRID_HITS])
    say()
    (ids, *needed), further = comparables.columns()
    needed, further = ([[*map(_cut, one)] for one in each] for each in (needed, further))
    say_what_fits([[cut(id_, 24) for id_ in ids], *needed[:-1]], [needed[-1], *further])
    if comparables.is_abridged:
        say("--all shows every case in full.")


def _say_grid(comparables: Comparables, hits: "list[likewise.Hit]") -> None:
    rows, columns = comparables.grid(hits), []
    for place, hit in enumerate(hits):
        own = [(_cut(row.cells[place][0]), _cut(row.cells[place][1])) for row in rows]
        width = max(text_width(left) + bool(left) + text_width(right) for left, right in own)
        cells = (left + " " * (width - text_width(left + right)) + right for left, right in own)
        columns.append([f"| case {_cut(hit.id)}", *(f"| {cell}" for cell in cells)])
    fixed = [["", *(_cut(r.title) for r in rows)], ["query", *(_cut(r.asked) for r in rows)]]
    while columns := say_what_fits(fixed, columns):
        say()


def _cut(text: str) -> str:
    return cut(text, _WIDEST)
