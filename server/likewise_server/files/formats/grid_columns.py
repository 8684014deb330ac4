"""From a grid's columns of joined cells to typed values."""

from collections import Counter
from itertools import chain

from likewise_server.files.table import SEPARATOR, Source, Values
from likewise_server.files.values import cells, columns, doubts
from likewise_server.files.values.columns import TEXT_MARK, CellFormat
from likewise_server.files.values.odd_cells import OddCells
from likewise_server.files.values.typed import Declared, typed, without_zero_fractions

LARGE_ROWS = 20_000
"""From this many rows on, Arrow saves more time than it takes to load."""

_FEW_CELLS = 2_000


def type_column(
    source: Source, name: str, batches: list[str], declared: Declared, cell_format: CellFormat
) -> list[Values]:
    """Converts a column to its declared form, or else to the form that its cells suggest."""
    # `shared` lets equal cells be one object, to save memory.
    form, shared = declared.form, dict[str, str]()
    if _is_large(source):
        from likewise_server.files.formats import arrow

        mark = _known_decimal_mark(batches, cell_format)
        may_be_plain = form == "number" or not (form or columns.VERSION_NAME.search(name))
        if may_be_plain and (plain := arrow.plain_numbers(batches, mark)):
            if mark == "," and any("," in batch for batch in batches):
                source.notations[name] = "comma"
            if not form and (doubt := doubts.about_numbers(name, batches)):
                source.note(*doubt)
            return plain
        texts = [arrow.shared_cells(batch, shared) for batch in batches]
    else:
        split = (batch.split(SEPARATOR) for batch in batches)
        texts = [list(map(shared.setdefault, batch, batch)) for batch in split]
    # Counting every cell is needed only if the cells may differ in form or in unit. For a column of
    # plain text, the distinct cells are enough.
    is_uniform = form == "text" or (
        len(shared) <= _FEW_CELLS
        and not any(cell[:1].isdigit() for cell in shared)
        and set(map(cells.looks_like, shared)) == {"text"}
    )
    counts = Counter(shared.keys() if is_uniform else chain(*texts))
    try:
        _, values = typed(
            source,
            name,
            counts,
            form or columns.guess_form(counts, name=name),
            declared,
            cell_format,
        )
    except OddCells as odd:
        raise odd.located(source, name, texts) from None
    if all(value == cell for cell, value in values.items()):
        return list(texts)
    return [list(map(values.__getitem__, batch)) for batch in texts]


def type_ids(source: Source, batches: list[str]) -> list[Values]:
    """Reads the id column. Ids are text, but a large file's are kept as integers if that
    is exact.
    """
    has_points = any(".0" in batch for batch in batches[:1])
    if has_points and (whole := without_zero_fractions(SEPARATOR.join(batches).split(SEPARATOR))):
        return [list(map(whole.get, batch.split(SEPARATOR))) for batch in batches]
    typed: list[Values] = []
    for batch in batches:
        wholes = None
        if _is_large(source):
            from likewise_server.files.formats import arrow

            wholes = arrow.plain_ids(batch)
        typed.append(list(map(cells.text, batch.split(SEPARATOR))) if wholes is None else wholes)
    return typed


def _is_large(source: Source) -> bool:
    return sum(map(len, source.lines)) >= LARGE_ROWS


def _known_decimal_mark(batches: list[str], cell_format: CellFormat) -> str | None:
    if cell_format.is_workbook:
        return None if any(TEXT_MARK in batch for batch in batches) else "."
    return cell_format.decimal or ("." if cell_format.plain_points else None)
