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
