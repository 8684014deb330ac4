"""Brings a store that an older release wrote up to this release's format."""

from collections.abc import Callable

from likewise_server.store.log import FORMAT_VERSION
from likewise_server.store.tables import Damage, Tables

# For each format version, the steps that upgrade a store from the version before. A step must work
# on both SQLite and PostgreSQL. It must not commit, so it cannot use SQLite's `executescript`.
_STEPS: dict[int, list[Callable[[Tables], None]]] = {
    2: [],  # Version 2 adds fields and kinds of model and measure. Older records stay valid.
    # Version 3 adds kinds of record. `service/admin/upgrading.py` corrects older fits afterwards.
    3: [],
}


def migrate(tables: Tables) -> None:
    """Upgrades the tables to the current format, within the caller's write transaction."""
    if tables.format_version < 1:
        raise Damage(f"its format version is {tables.format_version}")
    for version in range(tables.format_version + 1, FORMAT_VERSION + 1):
        for step in _STEPS[version]:
            step(tables)
        tables.set_format_version(version)
