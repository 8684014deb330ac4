"""Repeats a command's work until it is told to stop."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue

from likewise_server.cli.terminal.output import given_notes, note
from likewise_server.errors import Error, Unavailable

_STOPPING = signal.SIGINT, signal.SIGTERM


def repeat(work: Callable[[], None], seconds: float) -> None:
    """An outage never ends it, and any other error only in the first round, where it is a mistake.

    Ctrl-C or SIGTERM ends it after the present round, and a second one at once.
    """
    stops, trouble, notes = _stop_requests(), "", given_notes.set(set())
    for number in count():
        due = time.monotonic() + seconds
        try:
            work()
        except (Error, OSError) as error:
            if not number and not isinstance(error, Unavailable):
                raise
            if trouble != (trouble := str(error)):
                note(f"Error: {error} It is tried again every {seconds:g} s.")
        else:
            if trouble:
                note("It works again.")
            trouble = ""
        with suppress(Empty):
            stops.get(timeout=max(due - time.monotonic(), 0))
            break
    given_notes.reset(notes)


def _stop_requests() -> SimpleQueue[int]:
    """A signal only leaves a note, since an exception in the midst of gRPC's code can hang it."""
    requests = SimpleQueue[int]()

    def ask_to_stop(number: int, _: object) -> None:
        requests.put(number)
        for each in _STOPPING:
            signal.signal(each, signal.SIG_DFL)

    for each in _STOPPING:
        signal.signal(each, ask_to_stop)
    return requests
