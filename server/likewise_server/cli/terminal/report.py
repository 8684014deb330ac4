"""Describes how a file's columns were typed and compared, and advises on what to change."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal.output import cut, text_width
from likewise_server.errors import Error, listing, show
from likewise_server.reports.formatting import brief, counted

if TYPE_CHECKING:
    from likewise_server.files.table import FileTable
    from likewise_server.service.admin.inspection import ColumnStatistics, Inspection

_HEADER = ["column", "type", "measure", "range", "missing", "share"]
_WIDEST = 28


def after_import(table: "FileTable", schema: Mapping[str, Any]) -> list[str]:
    """The report on a case base that has just been created with this schema."""
    from likewise_server.service.admin.inspection import inspect_imported

    try:
        found = inspect_imported(schema, table.batches())
    except Error as error:
        # This happens if the schema uses a plug-in that only the server has installed.
        return [f"The columns cannot be described here. {error}", *decided(schema, table)]
    return lines(found, table)


def lines(found: "Inspection", table: "FileTable") -> list[str]:
    """The report's lines: a table of the columns, then what was inferred, then advice."""
    from likewise_server.service.admin.inspection import SAMPLED_CASES

    sampled = found.case_count > SAMPLED_CASES
    rows = [_HEADER, *(_row(column, found, sampled) for column in found.columns)]
    rows = [[cut(cell, _WIDEST) for cell in row] for row in rows]
    widths = [max(map(text_width, cells)) for cells in zip(*rows, strict=True)]
    legend = "A share is a column's part of the mean distance between cases"
    legend += ", in a sample." if sampled else "."
    return [*(_aligned(row, widths) for row in rows), legend, *advice(found, table)]


def advice(found: "Inspection", table: "FileTable") -> Iterator[str]:
    """Yields each piece of advice, followed by the line of schema that would carry it out."""
    yield from decided(found.schema, table)
    yield from _lead(found, table.schema)
    yield from _idle_columns(found, table.schema)
    for far in found.outliers:
        stretch = f"{far.scale / far.scale_without:.1f}"
        effect = f"so its scale is {stretch} times what the others need"
        if stretch == "1.0":
            effect = "which its scale leaves out"
        yield (
            f"Outliers: {show(far.measure)} has {counted(far.cases, 'value')} as far out as "
            f"{brief(far.farthest)}, {effect}. "
            "Mend the values, or write:"
        )
        mended = found.schema["measures"][far.measure] | {"scale": _rounded(far.scale_without)}
        yield _schema_line("measures", {far.measure: mended})


def _lead(found: "Inspection", given: Mapping[str, Any]) -> Iterator[str]:
    stated = (given.get("measures") or {}).items()
    chosen = [name for name, each in stated if isinstance(each, dict) and "weight" in each]
    light = {
        name: found.schema["measures"][name].get("weight", 1)
        for name, reads in found.reads.items()
        if name in found.schema["measures"] and name not in chosen and reads[0] not in found.leading
    }
    if found.leading and min(light.values(), default=1) < 1:
        yield f"{found.lead} Feedback can raise them. To raise one yourself, write:"
        yield _schema_line("measures", {min(light, key=light.__getitem__): {"weight": 1}})


def _idle_columns(found: "Inspection", given: Mapping[str, Any]) -> Iterator[str]:
    """Advises ignoring the compared columns that are constant or nearly unique."""
    compared = {attribute for attributes in found.reads.values() for attribute in attributes}
    chosen = {name for title in given.get("measures") or () for name in found.reads.get(title, ())}
    constant = [c.name for c in found.columns if c.constant and c.name in compared]
    unique = [c.name for c in found.columns if c.unique and c.name in compared - chosen]
    constant = constant if len(constant) < len(compared) else []
    remedy = " To leave that out, write in place of any measure on it:"
    if unique:
        leaves_some = len(constant) + len(unique) < len(compared)
        yield (
            f"Nearly unique: {listing(unique)}. A name or a row number says nothing of how alike "
            f"cases are, but is compared.{remedy if leaves_some else ''}"
        )
        unique = unique if leaves_some else []
    if constant:
        yield f"Constant: {listing(constant)}. One value in all cases tells none apart.{remedy}"
    if unique or constant:
        yield _schema_line("ignore", [*found.schema.get("ignore", ()), *unique, *constant])


def decided(schema: Mapping[str, Any], table: "FileTable") -> Iterator[str]:
    """Yields each decision of inference, followed by the line of schema that would undo it."""
    from likewise_server.service.admin.decisions import decisions

    for finding, alternative, undoing in decisions(schema, table.schema, table.batches()):
        yield f"{finding} {alternative}, write:"
        yield from (_schema_line(*entry) for entry in undoing.items())


def _row(column: "ColumnStatistics", found: "Inspection", sampled: bool) -> list[str]:
    name, schema = column.name, found.schema
    measures = [measure for measure, reads in found.reads.items() if name in reads]
    kinds = [schema.get("measures", {}).get(measure, {}).get("kind", "-") for measure in measures]
    role = "(solution)" if name == schema.get("solution") else "(not compared)"
    share, unit = found.share_of(name), schema.get("units", {}).get(name, "")
    return [
        name,
        schema["attributes"][name],
        ", ".join(kinds) or role,
        f"{_range(column, schema['attributes'][name], sampled)} {unit}".strip(),
        _percent(column.missing),
        "-" if share is None else _percent(share),
    ]


def _range(column: "ColumnStatistics", type_name: str, sampled: bool) -> str:
    if column.range and type_name == "number":
        return " to ".join(map(brief, sorted(set(column.range))))
    if column.range:
        days = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=int(s)) for s in column.range)
        return "~" * sampled + " to ".join(day.date().isoformat() for day in days)
    at_least = sampled and not column.constant
    return ">= " * at_least + counted(column.distinct, "value") if column.distinct else "-"


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _aligned(row: list[str], widths: list[int]) -> str:
    """Pads a row's cells to the widths. The last two are numbers, so they are aligned right."""
    gaps = [" " * (width - text_width(cell)) for cell, width in zip(row, widths, strict=True)]
    pairs = enumerate(zip(row, gaps, strict=True))
    return "  ".join(cell + gap if i < len(row) - 2 else gap + cell for i, (cell, gap) in pairs)


def _rounded(scale: float) -> float:
    rounded = float(f"{scale:.3g}")
    return int(rounded) if rounded.is_integer() and rounded < 1e15 else rounded


def _schema_line(key: str, value: object) -> str:
    import yaml

    text = yaml.safe_dump(
        value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9
    )
    return f"  {key}: {text.splitlines()[0]}"  # After a lone value, YAML marks the document's end.
