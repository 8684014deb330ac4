"""Lets a result put off making an attribute until it is read."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


def lazy(name: str) -> Callable[[_Class], _Class]:
    """Lets a slot be given a `partial`. The first read calls it, and keeps what it gives."""

    def decorate(cls: _Class) -> _Class:
        slot = getattr(cls, name)

        def read(self: Any) -> Any:
            if type(value := slot.__get__(self)) is partial:
                slot.__set__(self, value := value())
            return value

        setattr(cls, name, property(read, slot.__set__))
        return cls

    return decorate
