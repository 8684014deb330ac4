"""Connects a command to the server, through the public SDK."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli.options import Command, option, with_options
from likewise_server.cli.terminal.output import note_once
from likewise_server.errors import Error, Unavailable

if TYPE_CHECKING:
    import likewise

# The options that secure a connection, each with its default. The keys are the names of the
# arguments of `likewise.connect`.
_CREDENTIALS: dict[str, tuple[Any, Any]] = {
    "token": (
        Annotated[str | None, option("--token TOKEN", "Better set as LIKEWISE_TOKEN.")],
        None,
    ),
    "tls": (Annotated[bool, option("--tls", "Use TLS, and trust the usual authorities.")], False),
    "ca": (Annotated[Path | None, option("--ca PEM", "Use TLS, and trust this authority.")], None),
    "cert": (Annotated[Path | None, option("--cert PEM", "For mutual TLS.")], None),
    "key": (Annotated[Path | None, option("--key PEM", "That certificate's key.")], None),
}
_given: ContextVar[dict[str, Any]] = ContextVar("credentials")


def with_credentials(command: Command) -> Command:
    """Adds --token, --tls and the other security options to a command that takes --server."""
    takes_server = "server" in inspect.signature(command).parameters
    return with_options(command, _CREDENTIALS, _remember) if takes_server else command


def _remember(credentials: dict[str, Any]) -> dict[str, Any]:
    _given.set(credentials)
    return {}


@contextmanager
def sdk_errors() -> Iterator[None]:
    """Turns an error of the SDK into one that ends the command with the same message."""
    import likewise

    try:
        yield
    except likewise.Error as error:
        is_outage = isinstance(error, likewise.Unavailable | likewise.DeadlineExceeded)
        raise (Unavailable if is_outage else Error)(str(error)) from None


@contextmanager
def connected(server: str) -> Iterator["likewise.Client"]:
    import likewise

    with (
        sdk_errors(),
        likewise.connect(server, **_given.get({})) as client,
        warnings.catch_warnings(),
    ):
        for warning in (likewise.PinnedWarning, likewise.LeftOutWarning):
            # The commands report these two situations in their own words.
            warnings.simplefilter("ignore", warning)
        warnings.simplefilter("always", likewise.DoubtWarning)
        warnings.showwarning = lambda message, *_, **__: note_once(f"Note: {message}")
        yield client


@contextmanager
def opened(server: str, name: str, profile: str | None = None) -> Iterator["likewise.CaseBase"]:
    """Connects to the server and yields one case base, under the given profile if there is one."""
    with connected(server) as client:
        yield client[name].profile(profile) if profile else client[name]
