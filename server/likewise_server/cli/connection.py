"""The way from a command to the server: the public SDK."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli.options import option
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


def with_credentials(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command that takes --server the options that secure its connection too."""
    signature = inspect.signature(command)
    if "server" not in signature.parameters:
        return command

    @functools.wraps(command)
    def secured(**given: Any) -> None:
        _given.set({name: given.pop(name) for name in _CREDENTIALS})
        command(**given)

    parameters = [*signature.parameters.values()]
    for name, (annotation, default) in _CREDENTIALS.items():
        parameters.append(
            signature.parameters["server"].replace(
                name=name, default=default, annotation=annotation
            )
        )
    vars(secured)["__signature__"] = signature.replace(parameters=parameters)
    secured.__annotations__ = {each.name: each.annotation for each in parameters}
    return secured


@contextmanager
def connected(server: str) -> Iterator["likewise.Client"]:
    """A client whose errors end the command with their message."""
    import likewise

    try:
        with likewise.connect(server, **_given.get({})) as client, warnings.catch_warnings():
            warnings.simplefilter("ignore", likewise.PinnedWarning)  # commands say so themselves
            yield client
    except likewise.Error as error:
        raise Error(str(error)) from None


@contextmanager
def opened(server: str, name: str, profile: str | None = None) -> Iterator["likewise.CaseBase"]:
    """One case base, as the profile sees it."""
    with connected(server) as client:
        yield client[name].profile(profile) if profile else client[name]
