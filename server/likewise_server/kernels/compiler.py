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

# Compiling holds the GIL much of the time. So background compiling starts after this delay, which
# lets the query that missed the kernel finish first.
_HEAD_START_SECONDS = 1

# What to do when a kernel is called that is not in the cache.
Policy = Literal["defer slow ones", "compile", "refuse"]

_policy: ContextVar[Policy] = ContextVar("policy", default="defer slow ones")
_jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_at_work = threading.Lock()  # Held while any thread or child process compiles the slow kernels.
# A fork waits until compiling is done. Otherwise the child would inherit numba's lock in the locked
# state, without the thread that would release it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_at_work.acquire, after_in_parent=_at_work.release, after_in_child=_at_work.release
    )


class NotCached(Exception):
    """A kernel is not in the cache, and the current `Policy` forbids compiling it."""


@contextmanager
def if_lacking(policy: Policy) -> Iterator[None]:
    token = _policy.set(policy)
    try:
        yield
    finally:
        _policy.reset(token)


@contextmanager
def at_work() -> Iterator[None]:
    """Marks the block as compiling the slow kernels, so that no query starts to compile
    them too.
    """
    with _at_work:
        yield


def is_deferred(dispatcher: Any, arguments: tuple[Any, ...]) -> bool:
    """Tries to load a slow kernel from the cache, and returns True if it cannot be called yet.

    If the cache lacks the kernel, this starts a background thread that compiles it.
    """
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
            # The thread is not a daemon, so that even a short script fills the cache before it
            # exits. Otherwise every run of that script would search by the slow scan.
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
    """Compiles a function for other kernels to call.

    Leaving out the wrapper for calls from Python makes compiling a good deal quicker.
    """
    if options.get("is_instruction"):
        return instructions.dispatcher_of(function.__name__)
    return _jit(no_cpython_wrapper=True, **options)(function)


def dispatcher_of(own: Any, options: dict[str, Any], source_digest: str) -> Any:
    """Compiles a function for Python to call, and caches the result on disk."""
    # Copy the function, so that the original keeps its name.
    function = FunctionType(own.__code__, own.__globals__, argdefs=own.__defaults__)
    # Numba's cache does not notice an edit in a file that the kernel imports from. The cache is
    # keyed by the function's name, so putting the digest in the name makes such an edit count.
    function.__qualname__ += f"_{source_digest}"
    dispatcher = _jit(**options)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # No cache folder is writable, as in a read-only container.
        dispatcher._cache = _ReadOnlyCache(function)
    return dispatcher


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, changed to load a kernel without importing all of numba's compiler."""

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
    """Loads the kernels that `likewise compile` cached inside a package that is now read-only.

    Numba's own cache does not look in a folder that it cannot write to.
    """

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = [_ReadOnlyLocator]

    def save_overload(self, *_: object) -> None:
        pass
