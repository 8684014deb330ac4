"""Makes a call see what its caller has seen, whichever process answers it."""

from collections.abc import Sequence
from contextlib import suppress

from likewise_server.engine.journal import Journal
from likewise_server.errors import InvalidArgument, Unavailable, show

HEADER = "likewise-revision"


class Freshness:
    """`workers` has the revision of each worker. Together they are one server to their clients."""

    def __init__(self, journal: Journal, workers: Sequence[int] = ()) -> None:
        self._journal, self._workers = journal, workers

    def ensure(self, seen: str | None) -> None:
        """Catches up with the caller's revision and the other workers'.

        A store that is behind the caller was replaced, which the reply's revision will show.
        """
        if seen is not None:
            if not (seen.isascii() and seen.isdecimal() and len(seen) < 20):
                raise InvalidArgument(f"The header {HEADER} is {show(seen)}, not a revision.")
            self._reach(int(seen))
        if self._workers:
            with suppress(Unavailable):  # without the database, reads go on
                self._reach(max(self._workers[:]))

    def _reach(self, revision: int) -> None:
        self._journal.catch_up(lambda state: state.revision >= revision)
