"""Brings a store that an older release wrote up to this release's format."""

from collections.abc import Callable

from likewise_server.store.log import FORMAT_VERSION
from likewise_server.store.tables import Damage, Tables

# For each version, the steps that make it from the one before. A step runs on both databases, and
# must not commit, as SQLite's `executescript` does.
_STEPS: dict[int, list[Callable[[Tables], None]]] = {
    2: [],  # It adds kinds of model and measure, and fields. Older records are valid as they are.
    3: [],  # It adds kinds of record. `service/admin/upgrading.py` then corrects older fits.
}


def migrate(tables: Tables) -> None:
    """Call it with the write lock held. All steps and the new version are that one transaction."""
    if tables.format_version < 1:
        raise Damage(f"its format version is {tables.format_version}")
    for version in range(tables.format_version + 1, FORMAT_VERSION + 1):
        for step in _STEPS[version]:
            step(tables)
        tables.set_format_version(version)
