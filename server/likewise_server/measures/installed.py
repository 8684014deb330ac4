"""Loads the measures of plug-ins, and stands in for a measure whose plug-in is not installed."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar

from likewise_server.measures.measure import Measure

GROUP = "likewise.measures"


@cache
def load_plugins() -> dict[str, str]:
    """Imports every plug-in, which registers its measures. Returns the error of each that
    failed.
    """
    failures = {}
    for entry_point in entry_points(group=GROUP):
        try:
            entry_point.load()
        except Exception as error:
            failures[entry_point.name] = f"{type(error).__name__}: {error}"
    return failures


class Absent(Measure):
    """Stands in for a stored measure that cannot be loaded, as when its plug-in is not installed.

    It keeps the stored JSON unchanged, so that a checkpoint does not lose the measure.
    """

    kind: ClassVar[str] = "absent"
    types: ClassVar[tuple[str, ...]] = ()

    stored: dict[str, Any]
