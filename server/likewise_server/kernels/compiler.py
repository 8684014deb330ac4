"""Hands kernels to numba, and keeps what it compiles on disk."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FunctionType
from typing import Any, Literal

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys

from likewise_server.kernels import instructions

# Compiling holds the GIL much of the time, so the query that found a kernel lacking goes first.
_HEAD_START_SECONDS = 1

Policy = Literal["defer slow ones", "compile", "refuse"]  # for a kernel that the cache lacks

_policy: ContextVar[Policy] = ContextVar("policy", default="defer slow ones")
_jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_at_work = threading.Lock()  # held by whoever is getting the slow kernels compiled
if hasattr(os, "register_at_fork"):  # a child would inherit numba's lock, with no thread to free it
    os.register_at_fork(
        before=_at_work.acquire, after_in_parent=_at_work.release, after_in_child=_at_work.release
    )


class NotCached(Exception):
    """The cache lacks a kernel, and the policy is to refuse."""


@contextmanager
def if_lacking(policy: Policy) -> Iterator[None]:
    token = _policy.set(policy)
    try:
        yield
    finally:
        _policy.reset(token)


@contextmanager
def at_work() -> Iterator[None]:
    """Says that the block gets the slow kernels compiled, so that no query sets about it too."""
    with _at_work:
        yield


def is_deferred(dispatcher: Any, arguments: tuple[Any, ...]) -> bool:
    """Loads a slow kernel from the cache. True if a thread has to compile it first."""
    if _policy.get() != "defer slow ones":
        return False
    if _at_work.locked():
        return True
    signature = tuple(map(numba.typeof, arguments))
    try:
        with if_lacking("refuse"):
            dispatcher.compile(signature)
    except NotCached:
        if _at_work.acquire(blocking=False):
            # No daemon: a short script must fill the cache too, or each of its runs would scan.
            thread = threading.Timer(_HEAD_START_SECONDS, _compile, (dispatcher, signature))
            thread.daemon = False
            thread.start()
        return True
    return False


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(signature)
    finally:
        _at_work.release()


def step_of(function: Any, options: dict[str, Any]) -> Any:
    """For calls from other kernels. With no way in from Python, it compiles a good deal sooner."""
    if options.get("is_instruction"):
        return instructions.dispatcher_of(function.__name__)
    return _jit(no_cpython_wrapper=True, **options)(function)


def dispatcher_of(own: Any, options: dict[str, Any], source_digest: str) -> Any:
    """For calls from Python."""
    function = FunctionType(own.__code__, own.__globals__, argdefs=own.__defaults__)  # a copy
    # Numba's cache misses an edit in another file, but it does go by the function's name.
    function.__qualname__ += f"_{source_digest}"
    dispatcher = _jit(**options)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # no folder is writable, as in a container
        dispatcher._cache = _ReadOnlyCache(function)
    return dispatcher


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba would import all of its compiler to load a kernel, which only needs its runtime."""

    def load_overload(self, signature: object, context: object) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(signature, context):
                return found
        if _policy.get() == "refuse":
            raise NotCached
        return None


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyCache(_Cache):
    """Loads what `likewise compile` left in the package, which numba would not even look for."""

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = [_ReadOnlyLocator]

    def save_overload(self, *_: object) -> None:
        pass
