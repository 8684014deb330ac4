"""The errors that a caller can act on, and the wording that their messages share."""

import difflib
import json
from collections.abc import Callable, Iterable
from string import Formatter
from typing import NamedTuple, Self

_LONGEST_SHOWN = 80


OptionWords = Callable[[str], str]
"""Turns an option's name into the words that one front end uses for it, such as a flag."""


def as_flag(option: str) -> str:
    """The command line's words for an option."""
    phrases = {"schema": "a --schema file", "id": "with --id"}
    return phrases.get(option, "--" + option.replace("_", "-"))


class Remedy:
    """Advice on what the user can do about an error, as a template.

    A {name} in the template is filled from `values` if it is there. Any other {name} is an option,
    which each front end words in its own way. `choices` lists the values that the option may be set
    to.

    >>> remedy = Remedy("If {column} has the year first, give {date_order} ymd.", column="sold")
    >>> remedy.worded(as_flag)
    'If sold has the year first, give --date-order ymd.'
    >>> remedy.worded(show)
    'If sold has the year first, give "date_order" ymd.'
    """

    def __init__(self, template: str, choices: Iterable[str] = (), /, **values: str) -> None:
        self.template, self.choices, self.values = template, list(choices), values
        names = (name for _, name, _, _ in Formatter().parse(template))
        self.options = [name for name in names if name and name not in values]

    def worded(self, words: OptionWords) -> str:
        return self.template.format(**self.values, **{name: words(name) for name in self.options})


class Message(NamedTuple):
    """The text of an error or a note, and its remedy. `str` words options as command-line flags."""

    text: str
    remedy: Remedy | None = None

    def worded(self, words: OptionWords) -> str:
        return f"{self.text} {self.remedy.worded(words)}" if self.remedy else self.text

    def __str__(self) -> str:
        return self.worded(as_flag)


class Error(Exception):
    """A refusal with a message for the user. `field` names the part of the request at fault."""

    item = 0  # the number of the query or feedback item at fault, counting from 1
    limit = ""  # the name of the limit that was reached

    def __init__(self, text: str, field: str = "", *, remedy: Remedy | None = None) -> None:
        self.message, self.field = Message(text, remedy), field
        super().__init__(str(self.message))

    def about_item(self, noun: str, number: int, field: str = "") -> Self:
        """Copies the error, and says in it which item of the request is at fault."""
        copy = type(self)(f"{noun} {number}: {self}", field or self.field)
        copy.item = number
        return copy

    def worded(self, words: OptionWords) -> Self:
        """Copies the error, with the options in its remedy worded by `words` and not as flags."""
        copy = type(self)(self.message.worded(words), self.field)
        copy.message = self.message
        return copy


class InvalidArgument(Error):
    """The request is wrong in itself, whatever data the server holds."""


class NotFound(Error):
    """The request names something that does not exist."""


class AlreadyExists(Error):
    """The request would create something under a name that is already in use."""


class FailedPrecondition(Error):
    """The request is valid, but the current state of the server or its data does not allow it."""


class ResourceExhausted(Error):
    """The request would pass one of the server's limits, or the disk is full."""


class Unavailable(Error):
    """The server cannot answer at the moment, and a retry may work."""


class Unauthenticated(Error):
    """The caller has no valid token."""


class PermissionDenied(Error):
    """The caller's token does not allow the call."""


class DeadlineExceeded(Error):
    """The call's deadline has passed, so the caller is no longer waiting for the reply."""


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
    """Quotes the distinct names for a message. Names after the first `most` are only counted.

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
