"""Repeats a command's work until it is told to stop."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from likewise_server.cli.terminal.output import given_notes, note
from likewise_server.errors import Error, Unavailable


def repeat(work: Callable[[], None], seconds: float) -> None:
    """An outage never ends it, and any other error only in the first round, where it is a mistake.

    A write is applied whole or not at all, so Ctrl-C and SIGTERM may stop it at any point.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    trouble, notes = "", given_notes.set(set())
    with suppress(KeyboardInterrupt):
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
            time.sleep(max(due - time.monotonic(), 0))
    given_notes.reset(notes)
