"""What a user can say about a file that the file leaves open."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Settings:
    """Each is found from the file if it is None."""

    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"


AUTOMATIC = Settings()


class Description(NamedTuple):
    """A setting in the command line's help and in the OpenAPI document."""

    text: str
    takes: str = ""  # a word for its value, unless that is one of the choices
    choices: tuple[str, ...] = ()


_WORDS = {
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
}
DESCRIPTIONS = {
    "sheet": Description("A sheet's name or number, or a myCBR concept or case base", "name"),
    "delimiter": Description("What separates the cells, such as ';' or tab", "character"),
    "encoding": Description("The text's encoding, such as cp1251", "name"),
    "decimal": Description("The decimal mark", choices=(*_WORDS["decimal"],)),
    "date_order": Description("How to read 03/04/20", choices=(*_WORDS["date_order"],)),
}


def setting(name: str, word: str | None) -> str | None:
    """What a user's word for a setting stands for.

    >>> setting("delimiter", "Tab"), setting("decimal", ","), setting("sheet", "2")
    ('\\t', ',', '2')
    """
    choices = _WORDS.get(name)
    if word is None or choices is None or word in choices.values():
        return word
    if name == "delimiter" and len(word) == 1 and word not in '"\r\n':
        return word
    if word.lower() not in choices:
        raise ValueError(f"it must be one of: {', '.join(choices)}.")
    return choices[word.lower()]
