"""A model as a file: what `export_model` gives, in YAML or JSON."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import likewise


def export(cases: "likewise.CaseBase", path: Path) -> int:
    """Writes the live model, and returns its version."""
    from likewise_server.files.schemas import write_schema

    version = cases.model().version
    exported = cases.export_model(version)
    if "model" in exported and path.suffix.lower() != ".json":  # YAML would be far too slow
        exported["model"] = json.dumps(exported["model"])
    write_schema(path, exported)
    return version
