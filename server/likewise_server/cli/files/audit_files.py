"""Writes an audit's findings as a CSV file, each with its case."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cli.files import case_files
from likewise_server.cli.terminal.findings import Findings
from likewise_server.errors import InvalidArgument
from likewise_server.files import writing
from likewise_server.files.opening import plain_name

if TYPE_CHECKING:
    import likewise

_CASES_A_CALL = 1000

Finding = tuple[str, dict[str, Any]]  # a case's id, and the cells that say what was found


def check_writable(path: Path) -> None:
    """Checks the output path early, so that a wrong name fails before the slow audit starts."""
    if plain_name(path).suffix.lower() != ".csv":
        raise InvalidArgument("--output writes a .csv file, which any spreadsheet opens.")
    writing.check_folder(path)


def write(
    path: Path, cases: "likewise.CaseBase", info: "likewise.CaseBaseInfo", found: Findings
) -> int:
    """Writes one row for each finding, and returns the number of rows."""
    types = case_files.types_of(info)
    added = {"finding": "text", "group": "number"}
    if found.solution:
        added |= {"suggested": types[found.solution], "score": "number", "neighbours": "sequence"}
    prefix = ""
    while any(prefix + name in types for name in added):
        prefix += "_"
    first = {name: types[name] for name in (info.id_column, found.solution) if name}
    header = first | {prefix + name: kind for name, kind in added.items()} | types

    def rows() -> Iterator[dict[str, Any]]:
        each = _in_order(found)
        while chunk := [*islice(each, _CASES_A_CALL)]:
            stored = cases.get([case_id for case_id, _ in chunk])
            for (case_id, cells), case in zip(chunk, stored, strict=True):
                finding = {prefix + name: cell for name, cell in cells.items()}
                yield (case or {info.id_column: case_id}) | finding

    with writing.replacing(path) as file:
        return writing.write_csv(file, header, rows())


def _in_order(found: Findings) -> Iterator[Finding]:
    yield from _duplicates(found, "duplicate, disagrees", disagrees=True)
    for one in found.suspects:
        nearest = [neighbour.id for neighbour in one.neighbours]
        cells = {"suggested": one.suggested, "score": round(one.score, 3), "neighbours": nearest}
        record = f", helped {one.helped} of {one.tried}" if one.tried else ""
        yield one.id, {"finding": f"suspect{record}", **cells}
    yield from _duplicates(found, "duplicate", disagrees=False)
    for case_id in found.redundant or ():
        yield case_id, {"finding": "redundant"}


def _duplicates(found: Findings, finding: str, *, disagrees: bool) -> Iterator[Finding]:
    for number, group in enumerate(found.duplicates, 1):
        if group.disagrees == disagrees:
            yield from ((case_id, {"finding": finding, "group": number}) for case_id in group)
