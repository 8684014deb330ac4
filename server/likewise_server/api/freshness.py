"""Makes a call see what its caller has seen, whichever process answers it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from likewise_server.engine.journal import Journal
from likewise_server.errors import InvalidArgument, Unavailable, show

_REVISION_HEADER = "likewise-revision"
_IF_STALE_HEADER = "likewise-if-stale"
STALE_HEADER = "likewise-stale"  # of a reply: why it may be out of date


class Freshness:
    """`workers` has the revision of each worker. Together they are one server to their clients."""

    def __init__(
        self, journal: Journal, why_stale: Callable[[], str], workers: Sequence[int] = ()
    ) -> None:
        self._journal, self._why_stale, self._workers = journal, why_stale, workers

    def reply_headers(self) -> dict[str, str]:
        """Take these before the call, since the server may catch up while the call runs."""
        return {STALE_HEADER: reason} if (reason := self._why_stale()) else {}

    def ensure(self, headers: Mapping[str, str]) -> None:
        """Catches up with the caller's revision and the other workers'.

        A store that is behind the caller was replaced, which the reply's revision will show.
        """
        if (seen := headers.get(_REVISION_HEADER)) is not None:
            if not (seen.isascii() and seen.isdecimal() and len(seen) < 20):
                raise InvalidArgument(
                    f"The header {_REVISION_HEADER} is {show(seen)}, not a revision."
                )
            self._reach(int(seen))
        if self._workers:
            with suppress(Unavailable):  # without the database, reads go on
                self._reach(max(self._workers[:]))
        if headers.get(_IF_STALE_HEADER) == "refuse" and (reason := self._why_stale()):
            raise Unavailable(f"The server's answer may be out of date, since {reason}.")

    def _reach(self, revision: int) -> None:
        self._journal.catch_up(lambda state: state.revision >= revision)
