"""Writes a prediction as a page to print and hand over, which loads nothing from elsewhere."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.files import writing

if TYPE_CHECKING:
    import jinja2


def write(path: Path, appraisal: Mapping[str, Any]) -> None:
    page = _template().render(appraisal)
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing.replacing(path) as file:
        file.write(page)


@cache
def _template() -> "jinja2.Template":
    import jinja2  # slow to import

    text = Path(__file__).with_name("appraisal_page.html").read_text("utf-8")
    return jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)  # type: ignore[no-any-return]
