"""What a user can say about a file that the file leaves open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Each is found from the file if it is None."""

    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"


AUTOMATIC = Settings()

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
