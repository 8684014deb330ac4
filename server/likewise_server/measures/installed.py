"""Measures that plug-ins bring, and the stand-in for one whose plug-in is gone."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar

from likewise_server.measures.measure import Measure

GROUP = "likewise.measures"


@cache
def load_plugins() -> dict[str, str]:
    """Imports every plug-in, which registers its measures. Gives why any failed, by name."""
    failures = {}
    for entry_point in entry_points(group=GROUP):
        try:
            entry_point.load()
        except Exception as error:
            failures[entry_point.name] = f"{type(error).__name__}: {error}"
    return failures


class Absent(Measure):
    """Keeps a stored measure whole, so that a checkpoint loses nothing of it."""

    kind: ClassVar[str] = "absent"
    types: ClassVar[tuple[str, ...]] = ()

    stored: dict[str, Any]
