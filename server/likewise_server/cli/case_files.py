"""What `serve`, `inspect` and `import` share: a file of cases, its schema and its name."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cli.output import progress

if TYPE_CHECKING:
    from likewise_server.files.table import Table


def name_for(path: Path) -> str:
    """The file's stem, made to fit the rule for names."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", path.stem))
    return re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_").lstrip("_-") or "cases"


def given_schema(path: Path | None, id_column: str | None, solution: str | None) -> dict[str, Any]:
    """The schema file's content, with --id and --solution laid over it."""
    from likewise_server.files.schemas import read_schema

    overrides = {"id": id_column, "solution": solution}
    return (read_schema(path) if path else {}) | {
        key: value for key, value in overrides.items() if value is not None
    }


def read(path: Path, schema: Mapping[str, Any]) -> "Table":
    """The file's table, read under a progress bar."""
    from likewise_server.files.reading import read_table

    with progress(f"Reading {path.name}", path.stat().st_size or None) as report:
        return read_table(path, schema, report)
