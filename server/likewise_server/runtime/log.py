"""Logs events with named fields to the logger "likewise".

This module adds no handlers. The server, or the program that embeds Likewise, configures them.
"""

import logging
from functools import partial
from typing import Any, NamedTuple

logger = logging.getLogger("likewise")


class Event(NamedTuple):
    name: str
    fields: dict[str, object]

    def __str__(self) -> str:
        """Formats the event. Values are quoted, so a user's text cannot fake a field or a line.

        >>> print(Event("call refused", {"caller": "shop", "count": 2}))
        call refused caller='shop' count=2
        """
        return " ".join([self.name, *(f"{key}={value!r}" for key, value in self.fields.items())])


def _log(level: int, name: str, /, exc_info: Any = None, **fields: object) -> None:
    logger.log(level, Event(name, fields), exc_info=exc_info)


debug = partial(_log, logging.DEBUG)
info = partial(_log, logging.INFO)
warning = partial(_log, logging.WARNING)
error = partial(_log, logging.ERROR)
exception = partial(error, exc_info=True)
