"""Array types, and the one way in which functions over arrays are compiled."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime.nrt import rtsys
from numba.extending import is_jitted
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Texts = NDArray[np.object_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a serial kernel that releases the GIL and keeps IEEE arithmetic."""
    return _compile(function)


def compiled_step(function: _Function) -> _Function:
    """Compiles a step of a kernel that allocates nothing.

    Numba counts references to every array that a call is given, with atomic instructions that
    cost more than a short step does. Here that is switched off.
    """
    return _compile(function, _nrt=False)


def compiled_inline(function: _Function) -> _Function:
    """As `compiled_step`, for a step so short that passing its arrays would cost more than it."""
    return _compile(function, _nrt=False, forceinline=True)


def compiled_sum(function: _Function) -> _Function:
    """As `compiled_step`, but its sums and products may be reordered so that they vectorise."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compile(function: _Function, **options: Any) -> _Function:
    # Numba's cache misses an edit in another file, but it does go by the function's name.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        kernel._cache = _Cache(function)  # type: ignore[no-untyped-call]
    except RuntimeError:  # no folder is writable, as in a container
        kernel._cache = _ReadOnlyCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, kernel)


class _Cache(caching.FunctionCache):
    """Numba would import all of its compiler to load a kernel, which only needs its runtime."""

    def load_overload(self, signature: object, context: object) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyCache(_Cache):
    """Loads what `likewise compile` left in the package, which numba would not even look for."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_ReadOnlyLocator]

    def save_overload(self, *_: object) -> None:
        pass


@cache
def _digest(module_name: str) -> str:
    """Of a module's source, and of the kernels and constants that it has imported."""
    module = sys.modules[module_name]
    imported = [
        value.py_func.__qualname__ if is_jitted(value) else value
        for value in vars(module).values()
        if is_jitted(value) or type(value) in (int, float)
    ]
    source = Path(module.__file__ or "").read_bytes()
    return f"{zlib.crc32(source + repr(imported).encode()):08x}"
