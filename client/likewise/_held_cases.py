"""A case base in this process that belongs to one object, and is pickled and dropped with it."""

import os
import threading
import uuid
import weakref
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, cast

from likewise._client import CaseBase, Client
from likewise._errors import Error
from likewise._hits import Result
from likewise._in_process import InProcessConnection
from likewise._in_process import open as open_client
from likewise._rows import Rows
from likewise._values import Values

_A_DAY = 86_400

_opening = threading.Lock()


@cache
def _shared(process_id: int) -> tuple[Client, SimpleQueue[str]]:
    """The process's one client, so that one trainer serves all, and a queue of names to drop."""
    client = open_client(timeout=None, training_timeout=_A_DAY, limits={"reply_hits": 1 << 40})
    unused: SimpleQueue[str] = SimpleQueue()

    # A thread of its own drops the case bases, since the garbage collector may run in a thread that
    # holds a lock.
    def drop_unused() -> None:
        while name := unused.get():
            with suppress(Error):
                client.drop(name)

    threading.Thread(target=drop_unused, name="likewise-drop", daemon=True).start()
    return client, unused


class HeldCases:
    """Rows and a schema, from which each process makes a case base when it first needs one.

    After training, set `schema` to the exported model. A pickled copy then has that model live.
    """

    def __init__(self, rows: Rows, schema: Values) -> None:
        self.rows, self.schema = rows, schema
        # by process id, since a forked process needs its own
        self._opened: dict[int, CaseBase] = {}

    @property
    def case_base(self) -> CaseBase:
        if (process_id := os.getpid()) not in self._opened:
            with _opening:
                client, unused = _shared(process_id)
            made = client.create(name := uuid.uuid4().hex, self.rows, self.schema)
            weakref.finalize(self, unused.put, name)
            self._opened.setdefault(process_id, made)
        return self._opened[process_id]

    def neighbours(self, rows: Rows, k: int | None, radius: float | None) -> list[Result]:
        """The cases nearest to each row, whose missing values count as those of a case do."""
        cases = self.case_base
        connection = cast(InProcessConnection, cases._connection)
        return [*connection.neighbours(cases.name, rows, k, radius)]

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldCases, (self.rows, self.schema)
