"""Converts between feedback items of every kind and the rows of a file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.errors import Error, InvalidArgument, show, suggest
from likewise_server.files import writing
from likewise_server.files.opening import label, plain_name
from likewise_server.files.values.cells import to_json

if TYPE_CHECKING:
    from likewise._feedback import Item
    from likewise_server.files.table import FileTable

COLUMNS = {
    "kind": "category",
    "anchor": "category",
    "query": "json",
    "closer": "category",
    "farther": "category",
    "answer": "category",
    "chosen": "category",
    "shown": "json",
    "order": "json",
    "a": "category",
    "b": "category",
    "similar": "boolean",
    "case": "category",
    "helped": "boolean",
    "source": "category",
    "time": "datetime",
    "seen": "json",
}
SCHEMA = {"attributes": COLUMNS}
NEEDED = {
    "triplet": ["anchor", "closer", "farther"],
    "pick": ["anchor", "chosen", "shown"],
    "ranking": ["anchor", "order"],
    "pair": ["a", "b", "similar"],
    "outcome": ["anchor", "case", "helped"],
}
_EXPECTED = "Feedback has the columns " + "; or ".join(map(", ".join, NEEDED.values())) + "."


def items_of(table: "FileTable") -> "list[tuple[int, Item]]":
    """The line number and the feedback item of each row. The table must have been read
    with SCHEMA.
    """
    path = label(table.source.path)
    if not {"anchor", "query", "a"} & set(table.columns):
        raise InvalidArgument(f'{path} has no column "anchor". {_EXPECTED}')
    for column in table.columns:
        # An unknown column cannot be ignored, because it might say to skip or reverse the answer.
        if column not in COLUMNS:
            hint = suggest(column, COLUMNS) or f" Remove it. {_EXPECTED}"
            raise InvalidArgument(f"{path} has the unknown column {show(column)}.{hint}")
    items = []
    for line, row in table.rows():
        try:
            items.append((line, _item(row)))
        except InvalidArgument as error:
            raise table.source.fault(line, str(error)) from None
    return items


def _item(row: dict[str, Any]) -> "Item":
    import likewise

    if "query" in row:
        if "anchor" in row or not isinstance(row["query"], dict):
            raise InvalidArgument('give an anchor, or else a query such as {"price": 9000}.')
        row["anchor"] = row.pop("query")
    kind = str(row.pop("kind", None) or _kind_of(row)).strip().lower()
    if kind not in NEEDED:
        raise InvalidArgument(f"kind is {show(kind)}, but must be one of {', '.join(NEEDED)}.")
    for name in NEEDED[kind]:
        if name not in row:
            hint = " If none was chosen, write []." if name == "chosen" else ""
            raise InvalidArgument(
                f"{name} is empty. A {kind} needs {', '.join(NEEDED[kind])}.{hint}"
            )
    item_type: type[Item] = getattr(likewise, kind.title())
    for name in row.keys() - {field.name for field in fields(item_type)}:
        raise InvalidArgument(f"a {kind} has no {name}. Leave it empty.")
    for name in ("shown", "order"):
        if not isinstance(row.get(name, []), list):
            raise InvalidArgument(f'{name} must be a list of ids, such as ["4", "9"].')
    if kind == "pick":
        row["chosen"] = _chosen(row["chosen"], row["shown"])
    seen = row.get("seen", {})
    if not (isinstance(seen, dict) and all(isinstance(case, dict) for case in seen.values())):
        raise InvalidArgument('seen must hold values by id, such as {"4": {"price": 9000}}.')
    return item_type(**row)


def _chosen(cell: Any, shown: list[Any]) -> Any:
    """Reads a pick's `chosen` cell, which holds either one id or a JSON list of ids."""
    if not (isinstance(cell, str) and cell.startswith("[")) or cell in shown:
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        raise InvalidArgument('chosen must be an id, or a list such as ["4", "9"].') from None


def _kind_of(row: dict[str, Any]) -> str:
    """Guesses the kind of a row's feedback: the kind whose required columns it fills most."""
    return max(NEEDED, key=lambda kind: len(row.keys() & NEEDED[kind][1:]))


def as_row(item: "Item") -> dict[str, Any]:
    """The row for a feedback item, in the form that `items_of` reads back."""
    row = {"kind": type(item).__name__.lower(), **vars(item)}
    if isinstance(row.get("anchor"), dict):
        row["query"] = row.pop("anchor")
    return {name: row[name] for name in COLUMNS if row.get(name) is not None}


def write(path: Path, items: "Iterable[Item]") -> None:
    """Writes CSV if the name ends in .csv, and else JSON Lines."""
    rows: Iterator[dict[str, Any]] = map(as_row, items)
    with writing.replacing(path) as file:
        if plain_name(path).suffix.lower() == ".csv":
            writing.write_csv(file, COLUMNS, rows)
        else:
            file.writelines(to_json(row) + "\n" for row in rows)


def refuse_to_replace_other_files(path: Path) -> None:
    """Refuses a path that holds anything but feedback, so an export can replace only an export."""
    from likewise_server.files.reading import read_table

    if path.is_file() and path.stat().st_size:
        try:
            items_of(read_table(path, SCHEMA))
        except Error:
            raise InvalidArgument(
                f"{path} exists and is not a file of feedback, so it is left as it is. "
                "Export to another name."
            ) from None
