"""The errors that a caller can act on, and the wording that their messages share."""

import difflib
import json
from collections.abc import Iterable

_LONGEST_SHOWN = 80


class Error(Exception):
    """A refusal with a message for the user. `field` names the part of the request at fault."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class InvalidArgument(Error):
    """The request is wrong whatever the server holds."""


class NotFound(Error):
    """The request names something that does not exist."""


class AlreadyExists(Error):
    """The name is taken."""


class FailedPrecondition(Error):
    """The request would work in another state."""


class ResourceExhausted(Error):
    """A limit was reached."""


class Unavailable(Error):
    """A retry may work."""


class Unauthenticated(Error):
    """The caller has no valid token."""


class PermissionDenied(Error):
    """The caller's token does not allow the call."""


class DeadlineExceeded(Error):
    """The caller no longer waits for the reply."""


def show(value: object) -> str:
    """A user's value as it appears in a message: quoted, escaped and short.

    >>> show("a\\nb"), show(3.5), show(None)
    ('"a\\\\nb"', '3.5', 'null')
    """
    try:
        text = json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        text = f"a {type(value).__name__}"
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 3] + "..."


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def listing(names: Iterable[str], most: int = 8) -> str:
    """
    >>> listing("abc", most=2)
    '"a", "b" and 1 more'
    """
    shown = [show(name) for name in dict.fromkeys(names)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def suggest(name: str, names: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence that offers the nearest valid name, or nothing if none is near.

    >>> suggest("prize", ["make", "Price"])
    ' Did you mean "Price"?'
    """
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name[:_LONGEST_SHOWN].casefold(), by_folded, 1, closeness)
    return f" Did you mean {show(by_folded[nearest[0]])}?" if nearest else ""
