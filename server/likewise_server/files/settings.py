"""The options for reading a file, such as its delimiter, for when detection is not enough."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from likewise_server.errors import as_flag


@dataclass(frozen=True)
class Settings:
    """How to read a file. A setting that is None is detected from the file."""

    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    separator: str | None = None  # What separates the items of a set or a sequence within a cell.
    columns: str | None = None  # Column names separated by commas, for a file without a header.
    missing: tuple[str, ...] = ()
    number_rows: bool = False


AUTOMATIC = Settings()


def as_flags(settings: Settings) -> list[str]:
    """The command-line flags that would give these settings."""
    flags = []
    for name, given in vars(settings).items():
        for word in given if isinstance(given, tuple) else filter(None, [given]):
            flags.append(as_flag(name) if word is True else f"{as_flag(name)}={word}")
    return flags


class Description(NamedTuple):
    """How a setting is described in the command line's help and in the OpenAPI document."""

    text: str
    takes: str = ""  # The placeholder for the value in the help, if there are no choices.
    choices: tuple[str, ...] = ()
    kind: type = str  # `tuple` for a setting that may be repeated, and `bool` for a switch.


_WORDS: dict[str, dict[str, Any]] = {
    "delimiter": {
        "comma": ",",
        "semicolon": ";",
        "tab": "\t",
        "\\t": "\t",
        "bar": "|",
        "space": " ",
    },
    "decimal": {"point": ".", "comma": ","},
    "date_order": {order: order for order in ("dmy", "mdy", "ymd")},
    "number_rows": {"true": True, "false": False},
}
DESCRIPTIONS = {
    "sheet": Description("A sheet's name or number, or a myCBR concept or case base", "name"),
    "delimiter": Description("What separates the cells, such as ';' or tab", "character"),
    "encoding": Description("The text's encoding, such as cp1251", "name"),
    "decimal": Description("The decimal mark", choices=(*_WORDS["decimal"],)),
    "date_order": Description("How to read 03/04/20", choices=(*_WORDS["date_order"],)),
    "separator": Description("What separates the items of a set, if not ';' or '|'", "text"),
    "columns": Description("The columns' names, for a file without a header", "a,b,..."),
    "missing": Description(
        "A cell that stands for no value: COLUMN=TEXT in one column, or TEXT in all",
        "[column=]text",
        kind=tuple,
    ),
    "number_rows": Description("Number the cases, and make a column id an attribute", kind=bool),
}


def setting(name: str, word: Any) -> Any:
    """Converts what a user typed into a setting's value.

    A repeatable setting takes one value a line.

    >>> setting("delimiter", "Tab"), setting("decimal", ","), setting("sheet", "2")
    ('\\t', ',', '2')
    """
    if DESCRIPTIONS[name].kind is tuple:
        return tuple(word.splitlines() if isinstance(word, str) else word or ())
    if DESCRIPTIONS[name].kind is bool and not isinstance(word, str):
        return bool(word)
    choices = _WORDS.get(name)
    if word is None or choices is None or word in choices.values():
        return word
    if name == "delimiter" and len(word) == 1 and word not in '"\r\n':
        return word
    if word.lower() not in choices:
        raise ValueError(f"it must be one of: {', '.join(choices)}.")
    return choices[word.lower()]
