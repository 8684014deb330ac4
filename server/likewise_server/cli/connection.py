"""The way from a command to the server: the public SDK."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli.options import Command, option, with_options
from likewise_server.cli.terminal.output import note
from likewise_server.errors import Error

if TYPE_CHECKING:
    import likewise

# By their names in `likewise.connect`.
_CREDENTIALS: dict[str, tuple[Any, Any]] = {
    "token": (
        Annotated[
            str | None, option("--token", metavar="TOKEN", help="Better set as LIKEWISE_TOKEN.")
        ],
        None,
    ),
    "tls": (
        Annotated[bool, option("--tls", help="Use TLS, and trust the usual authorities.")],
        False,
    ),
    "ca": (
        Annotated[
            Path | None, option("--ca", metavar="PEM", help="Use TLS, and trust this authority.")
        ],
        None,
    ),
    "cert": (Annotated[Path | None, option("--cert", metavar="PEM", help="For mutual TLS.")], None),
    "key": (
        Annotated[Path | None, option("--key", metavar="PEM", help="That certificate's key.")],
        None,
    ),
}
_given: ContextVar[dict[str, Any]] = ContextVar("credentials")


def with_credentials(command: Command) -> Command:
    """Gives a command that takes --server the options that secure its connection too."""
    takes_server = "server" in inspect.signature(command).parameters
    return with_options(command, _CREDENTIALS, _remember) if takes_server else command


def _remember(credentials: dict[str, Any]) -> dict[str, Any]:
    _given.set(credentials)
    return {}


@contextmanager
def sdk_errors() -> Iterator[None]:
    """The SDK's errors end the command with their message."""
    import likewise

    try:
        yield
    except likewise.Error as error:
        raise Error(str(error)) from None


@contextmanager
def connected(server: str) -> Iterator["likewise.Client"]:
    import likewise

    with (
        sdk_errors(),
        likewise.connect(server, **_given.get({})) as client,
        warnings.catch_warnings(),
    ):
        for warning in (likewise.PinnedWarning, likewise.LeftOutWarning):
            warnings.simplefilter("ignore", warning)  # commands say so themselves
        warnings.simplefilter("always", likewise.DoubtWarning)
        warnings.showwarning = lambda message, *_, **__: note(f"Note: {message}")
        yield client


@contextmanager
def opened(server: str, name: str, profile: str | None = None) -> Iterator["likewise.CaseBase"]:
    """One case base, as the profile sees it."""
    with connected(server) as client:
        yield client[name].profile(profile) if profile else client[name]
