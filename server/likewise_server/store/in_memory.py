"""A store in an in-memory SQLite database. Its data is lost when it is closed."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from likewise_server.runtime import deadlines
from likewise_server.runtime.turns import Turns
from likewise_server.store.folder import FILE_NAME, TABLES
from likewise_server.store.log import Head
from likewise_server.store.sqlite import blocks_of
from likewise_server.store.sqlite_tables import SqliteTables
from likewise_server.store.store import Store
from likewise_server.store.tables import Tables

_FREE_BYTES = 1 << 40  # There is no disk to fill, so report more space than any write needs.


class InMemoryStore(Store):
    """A store with a single connection, which readers and writers take turns to use."""

    def __init__(self) -> None:
        super().__init__("the store in memory", is_shared=False)
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.executescript(f"{TABLES} PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
        self._turns = Turns()

    def close(self) -> None:
        super().close()
        with deadlines.regardless(), self._turns.taken():
            self._db.close()

    def reading(self) -> AbstractContextManager[Tables]:
        return self.writing()

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with self._turns.taken(), self._db:
            self._db.execute("BEGIN")
            yield SqliteTables(self._db, _FREE_BYTES)

    def shrink(self) -> bool:
        while True:
            deadlines.check()
            with self.writing() as tables:
                if not tables.has_garbage():
                    return True
                tables.sweep()

    def size(self) -> int:
        return 0

    def backup(self) -> Iterator[bytes]:
        with TemporaryDirectory(prefix="likewise-") as folder:
            with self._turns.taken(), closing(sqlite3.connect(Path(folder, FILE_NAME))) as copy:
                self._db.backup(copy)
            yield from blocks_of(Path(folder, FILE_NAME))

    # No other process can write to this store, so there is no commit to wait for.

    def watch(self) -> Head:
        with self.reading() as tables:
            return tables.head
