"""Array types, and the one way in which functions over arrays are compiled."""

from collections.abc import Callable
from functools import partial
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
    return _compile(function)


def compiled_step(function: _Function) -> _Function:
    """Compiles a step of a kernel that allocates nothing.

    Numba counts references to every array that a call is given, with atomic instructions that
    cost more than a short step does. Here that is switched off.
    """
    return _compile(function, _nrt=False)


def compiled_sum(function: _Function) -> _Function:
    """As `compiled_step`, but its sums and products may be reordered so that they vectorise."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compile(function: _Function, **options: object) -> _Function:
    compiler = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(_Function, compiler(cache=True)(function))
    except RuntimeError:  # no folder is writable, so compile at every start
        return cast(_Function, compiler()(function))
