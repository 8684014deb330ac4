"""A cache for data that is computed from a pool of stored values, such as an inverted index."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from likewise_server.runtime import deadlines

# How many owners' entries of one kind are kept. Old models keep their measures alive but are seldom
# queried, so without a limit their entries would pile up.
_MOST_OWNERS = 4

_T = TypeVar("_T")

Source = tuple[Any, Any]  # An earlier pool, and the data that was computed from it.


class Derived:
    """The cached data of one pool, which is freed together with the pool.

    Entries are keyed by a `kind` that the caller chooses. If several threads need the same missing
    entry, one computes it and the others wait.
    """

    def __init__(self) -> None:
        self._own: dict[Hashable, Any] = {}
        self._by_kind: dict[Hashable, dict[int, tuple[weakref.ref[Any], Any]]] = {}
        self._making: dict[Hashable, threading.Lock] = {}
        self._inherited: dict[Hashable, list[Source]] = {}
        self._heritable: set[Hashable] = set()

    def get(self, kind: Hashable, make: Callable[[], _T]) -> _T:
        """Returns the cached entry, or computes it with `make`. It must depend on the
        values alone.
        """
        if kind not in self._own:
            with deadlines.holding(self._making.setdefault(kind, threading.Lock())):
                if kind not in self._own:
                    self._own[kind] = make()
        return self._own[kind]  # type: ignore[no-any-return]

    def by_value(self, kind: Hashable, make: Callable[[list[Source]], _T]) -> _T:
        """Like `get`, for data that is computed for each value separately and so can be reused.

        `make` is given the earlier pools that this pool's values came from, each with its own entry
        of this kind. It then needs to compute only the new values.
        """
        made = self.get(kind, lambda: make(self._inherited.get(kind, [])))
        self._heritable.add(kind)
        self._inherited.pop(kind, None)
        return made

    def inherit(self, pool: Any, its: "Derived") -> None:
        """Records that some values came from `pool`, whose cache is `its`, for `by_value`
        to reuse.
        """
        sources = its._inherited | {k: [(pool, its._own[k])] for k in its._heritable.copy()}
        for kind, each in sources.items():
            self._inherited[kind] = self._inherited.get(kind, []) + each

    def disinherit(self) -> None:
        """Drops the references to the earlier pools, so that their memory can be freed."""
        self._inherited = {}

    def for_owner(self, owner: object, kind: Hashable, make: Callable[[], _T]) -> _T:
        """Like `get`, for data that also depends on an owner, such as a fitted measure.

        The entry is dropped when the owner is freed.
        """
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
        """The number of bytes that the cached entries take."""
        owned = [entry[1] for each in [*self._by_kind.values()] for entry in [*each.values()]]
        return _size([*self._own.values(), *owned])

    def _watching(self, owner: object, kind: Hashable) -> weakref.ref[Any]:
        """A weak reference to the owner, which drops the owner's entry when the owner is freed.

        The callback refers to this cache weakly too. A strong reference would form a cycle, which
        only a full garbage collection frees.
        """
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
