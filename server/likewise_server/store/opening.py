"""From a folder or a URL to its store."""

from pathlib import Path

from likewise_server.errors import FailedPrecondition, InvalidArgument
from likewise_server.store.sqlite import SqliteStore
from likewise_server.store.store import Store

Location = Path | str  # a data folder, or a database's URL


def open_store(location: Location, *, is_worker: bool = False, migrates: bool = True) -> Store:
    """Unless it `migrates`, a database keeps an older format until the first write."""
    if isinstance(location, Path):
        return SqliteStore(location, is_shared=is_worker)
    if not location.startswith(("postgresql://", "postgres://")):
        raise InvalidArgument("--store takes a postgresql:// URL. For a folder, give --data.")
    try:
        from likewise_server.store.postgresql import PostgresStore
    except ImportError as error:
        raise FailedPrecondition(
            f"--store needs the extra postgresql ({error}). Install it with: "
            "pip install 'likewise[postgresql]'"
        ) from None
    return PostgresStore(location, migrates=migrates)
