"""Writes queries back as a CSV file, each with its prediction."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cli.files import case_files
from likewise_server.files import writing

if TYPE_CHECKING:
    import likewise


def write(
    path: Path,
    info: "likewise.CaseBaseInfo",
    columns: Iterable[str],
    answers: "Iterable[tuple[int, dict[str, Any], likewise.Prediction]]",
) -> int:
    """Writes each query's `columns` followed by its prediction, and returns the number of rows."""
    types, solution = case_files.types_of(info), info.schema["solution"]
    added = {"predicted": types[solution]}
    if types[solution] == "number":
        added |= {"low": "number", "high": "number"}
    else:
        added |= {"share": "number", "candidates": "set"}
    added["novelty"] = "number"
    prefix = f"{solution}_"
    while any(prefix + name in types for name in added):
        prefix += "_"
    header = {name: types[name] for name in columns} | {prefix + n: t for n, t in added.items()}
    rows = (
        query | {prefix + n: v for n, v in _cells(found).items()} for _, query, found in answers
    )
    with writing.replacing(path) as file:
        return writing.write_csv(file, header, rows)


def _cells(found: "likewise.Prediction") -> dict[str, Any]:
    low, high = found.interval or (None, None)
    return {
        "predicted": found.value,
        "low": low,
        "high": high,
        "share": max(found.shares.values(), default=None),
        "candidates": found.candidates,
        "novelty": found.novelty,
    }
