"""What measures work out from stored values once, and keep for as long as it is of use."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from likewise_server.runtime import deadlines

# Of one kind. Old models keep their measures alive, though hardly anyone asks under them.
_MOST_OWNERS = 4

_T = TypeVar("_T")

Source = tuple[Any, Any]  # a pool, and what was worked out of it


class Derived:
    """It goes with the values that it belongs to. Callers who need one thing wait for one maker."""

    def __init__(self) -> None:
        self._own: dict[Hashable, Any] = {}
        self._by_kind: dict[Hashable, dict[int, tuple[weakref.ref[Any], Any]]] = {}
        self._making: dict[Hashable, threading.Lock] = {}
        self._inherited: dict[Hashable, list[Source]] = {}
        self._heritable: set[Hashable] = set()

    def get(self, kind: Hashable, make: Callable[[], _T]) -> _T:
        """What depends on the values alone."""
        if kind not in self._own:
            with deadlines.holding(self._making.setdefault(kind, threading.Lock())):
                if kind not in self._own:
                    self._own[kind] = make()
        return self._own[kind]  # type: ignore[no-any-return]

    def by_value(self, kind: Hashable, make: Callable[[list[Source]], _T]) -> _T:
        """As `get`, for what is worked out value by value.

        `make` is given the pools that these values came from, each with what it has of the kind.
        """
        made = self.get(kind, lambda: make(self._inherited.get(kind, [])))
        self._heritable.add(kind)
        self._inherited.pop(kind, None)
        return made

    def inherit(self, pool: Any, its: "Derived") -> None:
        """Notes that some of the values came from that pool."""
        sources = its._inherited | {k: [(pool, its._own[k])] for k in its._heritable.copy()}
        for kind, each in sources.items():
            self._inherited[kind] = self._inherited.get(kind, []) + each

    def disinherit(self) -> None:
        """Lets the earlier pools go, once all that is still of use has been taken from them."""
        self._inherited = {}

    def for_owner(self, owner: object, kind: Hashable, make: Callable[[], _T]) -> _T:
        """What depends on an owner too, such as a fitted measure. It is freed with that."""
        entries = self._by_kind.setdefault(kind, {})
        if not (entry := entries.get(key := id(owner))):
            with deadlines.holding(self._making.setdefault(kind, threading.Lock())):
                if not (entry := entries.get(key)):
                    for oldest in list(entries)[: 1 - _MOST_OWNERS]:
                        entries.pop(oldest, None)
                    entry = entries[key] = self._watching(owner, kind), make()
        return entry[1]

    @property
    def size(self) -> int:
        """Bytes held."""
        owned = [entry[1] for each in [*self._by_kind.values()] for entry in [*each.values()]]
        return _size([*self._own.values(), *owned])

    def _watching(self, owner: object, kind: Hashable) -> weakref.ref[Any]:
        """A strong reference to self would be a cycle, which only a full collection frees."""
        holder, key = weakref.ref(self), id(owner)

        def forget(_: object) -> None:
            if derived := holder():
                derived._by_kind[kind].pop(key, None)

        return weakref.ref(owner, forget)


def _size(held: Any) -> int:
    if hasattr(held, "nbytes"):
        return int(held.nbytes)
    parts = [*held.values()] if isinstance(held, dict) else held
    return sum(map(_size, parts)) if isinstance(parts, list | tuple) else 0
