"""The way from a command to the server: the public SDK."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from likewise_server.errors import Error

if TYPE_CHECKING:
    import likewise


@contextmanager
def connected(server: str) -> Iterator["likewise.Client"]:
    """A client whose errors end the command with their message."""
    import likewise

    try:
        with likewise.connect(server) as client, warnings.catch_warnings():
            warnings.simplefilter("ignore", likewise.PinnedWarning)  # commands say so themselves
            yield client
    except likewise.Error as error:
        raise Error(str(error)) from None


@contextmanager
def opened(server: str, name: str, profile: str | None = None) -> Iterator["likewise.CaseBase"]:
    """One case base, as the profile sees it."""
    with connected(server) as client:
        yield client[name].profile(profile) if profile else client[name]
