"""Joins the columns that have one name, as issue trackers write a list of labels or comments."""

from collections.abc import Mapping

from likewise_server.cases.prose import is_prose
from likewise_server.errors import show
from likewise_server.files import names
from likewise_server.files.table import SEPARATOR, Source
from likewise_server.files.values import cells
from likewise_server.files.values.missing import Missing


def joined(
    source: Source, name: str, parts: list[list[str]], declared: Mapping[str, str], missing: Missing
) -> list[str]:
    """Joins the columns `parts`, which share a name, into one column.

    Prose becomes one text with a line for each cell. Other cells become a JSON list, which is later
    read as a set.
    """
    batches = [
        [
            [text for cell in row if (text := cells.text(cell)) and cell not in missing]
            for row in zip(*(batch.split(SEPARATOR) for batch in own), strict=True)
        ]
        for own in zip(*parts, strict=True)
    ]
    form = declared.get(names.match(name, declared))
    if form not in (None, "text", "labels", "json"):
        problem = f"{len(parts)} columns are named {show(name)}, so they make a set or a text."
        raise source.fault(1, f"{problem} Rename them, or change the attribute's type.")
    sample = [text for batch in batches[:1] for row in batch for text in row]
    is_text = form == "text" or (not form and is_prose(sample))
    whole = "text" if is_text else "a set"
    source.note(
        f"the {len(parts)} columns named {show(name)} are joined as {whole}. To keep them apart, "
        "rename them."
    )
    return [
        SEPARATOR.join(
            cells.spell("\n".join(row) if is_text else row) if row else "" for row in batch
        )
        for batch in batches
    ]
