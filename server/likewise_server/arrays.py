"""Array types, and the one way in which functions over arrays are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a serial kernel that releases the GIL and keeps IEEE arithmetic.

    The cache on disk misses edits to a callee in another file, so a kernel calls only kernels
    of its own file.
    """
    return _compile(function, fastmath=False)


def compiled_loosely(function: _Function) -> _Function:
    """As `compiled`, but sums may be reordered so that they vectorise. NaN still works."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compile(function: _Function, fastmath: bool | set[str]) -> _Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so compile at every start
        return cast(_Function, numba.njit(**options)(function))
