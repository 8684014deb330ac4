"""Rows of cells under a row of names, as CSV files and workbooks have them."""

import re
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from likewise_server.cases.grammar import amounts, units
from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files.formats import margins
from likewise_server.files.formats.margins import Row
from likewise_server.files.formats.repeats import joined
from likewise_server.files.names import fold
from likewise_server.files.settings import Settings
from likewise_server.files.table import BATCH_ROWS, SEPARATOR, Source
from likewise_server.files.values import cells, columns
from likewise_server.files.values.columns import SAMPLED_CELLS, CellFormat
from likewise_server.files.values.missing import missing_by_column


class Grid:
    """Collects a file's cells. To save memory, each batch of a column is one joined string."""

    def __init__(self, source: Source, header: Row, delimiter: str | None) -> None:
        self.source = source
        self.delimiter = delimiter  # A workbook has no delimiter, so this is None.
        self.header_line, names = header
        self.names = [cells.text(name) or "" for name in names]
        self.columns: list[list[str]] = [[] for _ in names]
        self.has_header = True
        # Each column's unit, if the file has a row of units under the names.
        self.units: list[str] = []
        # True for a binary workbook, where a cell that shows 27% cannot be told from 0.27.
        self.hides_percentages = False

    @classmethod
    def under(
        cls, source: Source, head: Sequence[Row], delimiter: str | None, settings: Settings
    ) -> tuple["Grid", int]:
        """Finds the header among a file's first rows, `head`, and makes an empty grid for it.

        Also returns how many of those rows come before the first case.
        """
        if settings.columns:
            names = [name.strip() for name in settings.columns.split(",")]
            first = margins.first_case_position(source, head, names)
            grid = cls(source, (head[min(first, len(head) - 1)][0], names), delimiter)
            grid.has_header = False
            return grid, first
        position = margins.header_position(source, head)
        grid = cls(source, head[position], delimiter)
        position += margins.starts_with_remark(source, head[position + 1 :], len(grid.names))
        grid.units = margins.units_in(source, head[position + 1 :])
        return grid, position + 1 + bool(grid.units)

    def add_batch(self, joined: list[str], lines: Sequence[int]) -> None:
        self.source.lines.append(lines)
        for batches, batch in zip(self.columns, joined, strict=True):
            batches.append(batch)

    def add_rows(self, rows: Iterable[Row]) -> None:
        width, before = len(self.names), self.header_line
        rows = margins.without_closing_lines(self.source, rows, width)
        while True:
            flat: list[str] = []
            lines = array("q")
            for line, row in islice(rows, BATCH_ROWS):
                flat += row if len(row) == width else self._padded_or_cut(line, row, before, rows)
                lines.append(before := line)
            if not lines:
                return
            self.add_batch([SEPARATOR.join(flat[at::width]) for at in range(width)], lines)

    def named_columns(
        self, declared: Mapping[str, str], settings: Settings
    ) -> dict[str, list[str]]:
        """Returns the columns by name, without any sums and remarks below the table.

        `declared` has the form of each column whose type the schema gives.
        """
        margins.drop_footer(self.source, self.columns)
        if self.has_header:
            self._refuse_cases_as_names(declared)
        positions = self._positions(declared)
        if len(positions) > 1:
            self._refuse_repeated_header(min(positions.values())[0])
        if self.has_header:
            self._refuse_names_among_values(declared)
        named, missing = {}, missing_by_column(settings.missing, positions)
        for name, (first, *others) in positions.items():
            if first < len(self.units) and self.units[first]:
                self.source.units[name] = self.units[first]
            parts = [self.columns[position] for position in (first, *others)]
            named[name] = (
                joined(self.source, name, parts, declared, missing[name]) if others else parts[0]
            )
        return named

    def _positions(self, declared: Collection[str]) -> dict[str, list[int]]:
        """Maps each name to the positions of the columns that have it.

        Two names that differ only in case or spacing are refused as a likely mistake, unless the
        schema declares both.
        """
        positions: dict[str, list[int]] = {}
        spellings: dict[str, str] = {}
        for position, name in enumerate(self.names):
            if not (name := name or self._name_for(position, is_first=not positions)):
                continue
            twin = spellings.setdefault(fold(name), name)
            told_apart = all(one in declared or one == "id" for one in (twin, name))
            if (name in positions and fold(name) == "id") or (twin != name and not told_apart):
                twin = name if name in positions else twin
                both = show(name) if twin == name else f"{show(twin)} or {show(name)}"
                raise self.source.fault(
                    self.header_line,
                    f"columns {positions[twin][0] + 1} and {position + 1} are both named "
                    f"{both}. Rename one of them.",
                )
            positions.setdefault(name, []).append(position)
        return positions

    def cell_format(self, settings: Settings, typed: Iterable[list[str]]) -> CellFormat:
        """Infers how the file writes numbers and dates, from the first cells of the `typed`
        columns.
        """
        starts = ("".join(batches[:1]).split(SEPARATOR, SAMPLED_CELLS) for batches in typed)
        samples = (start[:SAMPLED_CELLS] for start in starts)
        return columns.cell_format_of(settings, samples, self.delimiter)

    def _padded_or_cut(
        self, line: int, row: list[str], before: int, rest: Iterable[Row]
    ) -> list[str]:
        """Brings a row to the header's width, or refuses it.

        Extra cells are allowed if they are empty. Cells may be lacking if their columns have no
        names.
        """
        width = len(self.names)
        spare = "".join(row[width:]).strip() or any(self.names[len(row) :])
        is_last = bool(spare) and not any(rest)
        if not spare or (is_last and margins.is_remark(line, row, before, width)):
            return (row + [""] * width)[:width]
        counts = f"the number of cells is {len(row)}, but on line {self.header_line} it is {width}."
        if len(row) < width:
            advice = f"Add the cells from {show(self.names[len(row)])} on; they may be empty."
            advice += " This is the last line, so the file may be cut off." if is_last else ""
            raise self.source.fault(line, f"{counts} {advice}")
        raise self.source.fault(
            line,
            f"{counts} Column {width + 1} would be {show(row[width])}.",
            Remedy(
                "Put quotes around a cell that holds {mark}, or name another {delimiter}. Put an "
                "empty line under a title.",
                mark=show(self.delimiter),
            ),
        )

    def _name_for(self, position: int, *, is_first: bool) -> str:
        """Decides on a column that has no name: returns "id" to use it as the ids, or "" to drop
        it.

        Such a column is refused unless it is empty or looks like the index that pandas and R write.
        """
        texts = SEPARATOR.join(self.columns[position]).split(SEPARATOR)
        if not "".join(texts).strip():
            return ""
        counting = (list(map(str, range(start, start + len(texts)))) for start in (0, 1))
        has_ids = "id" in map(str.lower, self.names)
        # pandas keeps the rows' old numbers when it filters, sorts or concatenates tables.
        is_index = all(map(str.isdigit, texts)) and (
            has_ids if len(set(texts)) == len(texts) else texts[:3] == ["0", "1", "2"]
        )
        if is_first and (texts in counting or is_index):
            self.source.note(f"column {position + 1} only counts the rows, and is left out.")
            return ""
        if is_first and len(set(texts)) == len(texts) and not has_ids:
            self.source.note(f"column {position + 1} has no name, and is taken for the ids.")
            return "id"
        raise self.source.fault(
            self.header_line,
            f"column {position + 1} has no name, but holds "
            f"{show(next(filter(str.strip, texts)))}. Name it or remove it.",
        )

    def _refuse_cases_as_names(self, declared: Collection[str]) -> None:
        """Refuses a file whose first row seems to be a case and not a header.

        The sign is that the supposed names are numbers or dates wherever the next row's cells are.
        """
        first_cells = [
            (name, "".join(batches[:1]).partition(SEPARATOR)[0])
            for name, batches in zip(self.names, self.columns, strict=True)
            if name and name not in declared
        ]
        for name, cell in first_cells:
            if _are_amounts_of_one_kind(name, cell):
                raise self._no_header(f"{show(name)} looks like a value, not a column's name.")
        typed_forms = ("number", "datetime", "boolean")
        measured = [name for name, cell in first_cells if cells.looks_like(cell) in typed_forms]
        years = [int(name) for name in measured if re.fullmatch(r"(19|20)\d\d", name)]
        if len(years) == len(measured) > 1 and years == list(range(years[0], years[-1] + 1)):
            return  # Consecutive years are real names, in a table with a column for each year.
        if measured and all(cells.looks_like(name) != "text" for name in measured):
            raise self._no_header(f"{show(measured[0])} looks like a value, not a column's name.")

    def _refuse_names_among_values(self, declared: Collection[str]) -> None:
        """Refuses a file of text that seems to lack a header, since its names recur as values."""
        recurring = [
            name
            for name, batches in zip(self.names, self.columns, strict=True)
            if name and name not in declared and batches and name in batches[0]
            if name in map(str.strip, batches[0].split(SEPARATOR))
        ]
        if len(recurring) > 1:
            first, second = map(show, recurring[:2])
            raise self._no_header(f"{first} and {second} are also values in their columns.")
        for name in recurring:
            self.source.note(
                f"{show(name)} names a column and is also a value in it. "
                f"If {self.source.unit} {self.header_line} is a case, add a header."
            )

    def _no_header(self, sign: str) -> InvalidArgument:
        return self.source.fault(
            self.header_line,
            sign,
            Remedy(
                "Add a header: a row of names; or give them with {columns}. If these are the "
                "names, list them under attributes in {schema}."
            ),
        )

    def _refuse_repeated_header(self, first: int) -> None:
        for number, batch in enumerate(self.columns[first]):
            if self.names[first] and self.names[first] in batch:
                split = [batches[number].split(SEPARATOR) for batches in self.columns]
                for line, *row in zip(self.source.lines[number], *split, strict=True):
                    if row[first].lstrip("\ufeff") == self.names[first] and (
                        [cell.strip() for cell in row[first + 1 :]] == self.names[first + 1 :]
                    ):
                        raise self.source.fault(line, "the header is repeated. Remove this row.")


def _are_amounts_of_one_kind(*texts: str) -> bool:
    found = [amounts.unit_of(text) or "" for text in texts]
    # A column named 100m may hold times, so m is not taken for minutes here.
    return all(found) and units.shared(dict.fromkeys(found, 1)) == found[0]
