"""The cells of a file that cannot be read with certainty, which one error reports together."""

from collections.abc import Callable, Iterable, Sequence

from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files.table import Source, Values
from likewise_server.files.values import cells
from likewise_server.files.values.missing import missing_remedy

_MOST_SHOWN = 20


class OddCells(Exception):
    """One column's distinct odd cells. `problem` continues the message "price is CELL, "."""

    def __init__(self, odd: Sequence[object], problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem)
        self.odd, self.remedy = odd, remedy

    def located(self, source: Source, name: str, batches: Sequence[Values]) -> InvalidArgument:
        """The error for the user, which names the first line that has each cell."""
        # Values are told apart by their repr, because a list has no hash and 1 equals True.
        shown = {repr(cell): cell for cell in self.odd[:_MOST_SHOWN]}
        lines: dict[str, int] = {}
        for line, value in source.with_lines(batches):
            if repr(value) in shown:
                lines.setdefault(repr(value), line)
        (line, first), *others = [
            (lines[key], show(cell.rstrip(" ") if isinstance(cell, str) else cell))
            for key, cell in shown.items()
        ]
        also = [f"{cell} ({source.unit} {at})" for at, cell in others]
        also += [f"and {len(self.odd) - len(shown):,} more"] * (len(self.odd) > len(shown))
        rest = f" Also odd: {', '.join(also)}." if also else ""
        return source.fault(line, f"{name} is {first}, {self}{rest}", self.remedy)


def wrong_form(
    name: str, odd: Sequence[object], form: str, *, declared: bool, decimal: str = "."
) -> OddCells:
    """Makes the error for cells that do not have their column's form."""
    lead = (
        "Fix the cell, change the attribute's type, or give"
        if declared
        else "Fix the cell, or set {name}: category under attributes in {schema}. If it stands for "
        "no value, give"
    )
    remedy = missing_remedy(lead, name, odd[0])
    return OddCells(odd, f"but the column holds {cells.described(form, decimal)}.", remedy)


def type_each(
    names: Iterable[str], typed: Callable[[str], list[Values]]
) -> dict[str, list[Values]]:
    """Types every column, and only then raises one error, with a line for each column at fault."""
    columns, faults = {}, []
    for name in names:
        try:
            columns[name] = typed(name)
        except InvalidArgument as fault:
            faults.append(fault.message)
    if not faults:
        return columns
    (text, remedy), *others = faults
    if others:
        # The other messages become part of the remedy, so that each front end words their options.
        marked = "".join("\n" + each.worded(lambda option: f"\0{option}\1") for each in others)
        rest = marked.translate({0: "{", 1: "}", ord("{"): "{{", ord("}"): "}}"})
        first = remedy or Remedy("")
        remedy = Remedy(first.template + rest, first.choices, **first.values)
    raise InvalidArgument(text, remedy=remedy)
