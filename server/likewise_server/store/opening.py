"""Opens the right kind of store for a data folder or a database URL."""

from pathlib import Path
from typing import TYPE_CHECKING

from likewise_server.errors import FailedPrecondition, InvalidArgument
from likewise_server.store.in_memory import InMemoryStore
from likewise_server.store.sqlite import SqliteStore
from likewise_server.store.store import Store

if TYPE_CHECKING:
    from likewise_server.store.postgresql import PostgresStore

Location = Path | str  # a data folder, or a database's URL
DATABASE_SCHEMES = ("postgresql://", "postgres://")


def open_store(location: Location | None, *, is_worker: bool = False) -> Store:
    """Opens a folder's or a database's store, or a store in memory if `location` is None."""
    if location is None:
        return InMemoryStore()
    if isinstance(location, Path):
        return SqliteStore(location, is_shared=is_worker)
    return open_database(location)


def open_database(url: str, *, for_restore: bool = False) -> "PostgresStore":
    if not url.startswith(DATABASE_SCHEMES):
        raise InvalidArgument("--store takes a postgresql:// URL. For a folder, give --data.")
    try:
        from likewise_server.store.postgresql import PostgresStore
    except ImportError as error:
        raise FailedPrecondition(
            f"--store needs the extra postgresql ({error}). Install it with: "
            "pip install 'likewise[postgresql]'"
        ) from None
    return PostgresStore(url, for_restore=for_restore)
