"""Makes a call see what its caller has seen, whichever process answers it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from likewise_server.engine.journal import Journal
from likewise_server.errors import InvalidArgument, Unavailable, show

_REVISION_HEADER = "likewise-revision"
_IF_STALE_HEADER = "likewise-if-stale"
# A reply has this header, with the reason, if it may be out of date.
STALE_HEADER = "likewise-stale"


class Freshness:
    """Keeps a reply from being older than an earlier reply to the same caller.

    `workers` has the revision of each worker process. Clients see all the workers as one server, so
    each worker must also catch up with the others.
    """

    def __init__(
        self, journal: Journal, why_stale: Callable[[], str], workers: Sequence[int] = ()
    ) -> None:
        self._journal, self._why_stale, self._workers = journal, why_stale, workers

    def reply_headers(self) -> dict[str, str]:
        """The headers that mark a reply as stale.

        Read them before the call, since the server may catch up while the call runs.
        """
        return {STALE_HEADER: reason} if (reason := self._why_stale()) else {}

    def ensure(self, headers: Mapping[str, str]) -> None:
        """Catches up with the caller's revision, and with the other workers' revisions.

        If the store itself is behind the caller, it was replaced by an older one. The call then
        goes on, and the reply's revision tells the caller.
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
