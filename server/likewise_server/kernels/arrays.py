"""Array types, and the one way in which functions over arrays are compiled."""

import sys
import zlib
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Texts = NDArray[np.object_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kernel:
    """A function that is compiled, or loaded from the cache, by its first call.

    Not even numba is imported before that, since it would be a third of a start.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.function, self.options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        """The compiled function as Python calls it."""
        return _compiler().dispatcher_of(self.function, self.options, _digest(self.__module__))

    @cached_property
    def step(self) -> Any:
        """The compiled function as other kernels call it."""
        return _compiler().step_of(self.function, self.options)

    @property
    def _numba_type_(self) -> Any:
        """Lets another kernel call it."""
        return self.step._numba_type_


class SlowKernel(Kernel):
    """One that takes so long to compile that no call waits: it raises `StillCompiling`."""

    def __call__(self, *arguments: Any) -> Any:
        if not self.dispatcher.overloads and _compiler().is_deferred(self.dispatcher, arguments):
            raise StillCompiling
        return self.dispatcher(*arguments)

    @cached_property
    def step(self) -> Any:
        return self.dispatcher


class StillCompiling(Exception):
    """A slow kernel is on its way."""


def _compiler() -> ModuleType:
    from likewise_server.kernels import compiler

    return compiler


@cache
def _digest(module_name: str) -> str:
    """Of a module's source, and of the kernels and constants that it has imported."""
    module = sys.modules[module_name]
    imported = [
        _digest(value.__module__) if isinstance(value, Kernel) else value
        for value in vars(module).values()
        if type(value) in (int, float)
        or (isinstance(value, Kernel) and value.__module__ != module_name)
    ]
    source = Path(module.__file__ or "").read_bytes()
    return f"{zlib.crc32(source + repr(imported).encode()):08x}"


def compiled(function: _Function) -> _Function:
    """Compiles a serial kernel that releases the GIL and keeps IEEE arithmetic."""
    return cast(_Function, Kernel(function))


def compiled_meanwhile(function: _Function) -> _Function:
    """As `compiled`, for a `SlowKernel`. Its callers need another way until it is there."""
    return cast(_Function, SlowKernel(function))


def compiled_step(function: _Function) -> _Function:
    """Compiles a step of a kernel that allocates nothing.

    Numba counts references to every array that a call is given, with atomic instructions that
    cost more than a short step does. Here that is switched off.
    """
    return cast(_Function, Kernel(function, _nrt=False))


def compiled_inline(function: _Function) -> _Function:
    """As `compiled_step`, for a step so short that passing its arrays would cost more than it."""
    return cast(_Function, Kernel(function, _nrt=False, forceinline=True))


def compiled_sum(function: _Function) -> _Function:
    """As `compiled_step`, but its sums and products may be reordered so that they vectorise."""
    reordering = {"reassoc", "contract", "nsz", "arcp"}
    return cast(_Function, Kernel(function, _nrt=False, fastmath=reordering))


def compiled_rough(function: _Function) -> _Function:
    """As `compiled_inline`, but a product and a sum may be one step, with one rounding."""
    return cast(_Function, Kernel(function, _nrt=False, forceinline=True, fastmath={"contract"}))


def instruction(function: _Function) -> _Function:
    """For what numba would not compile well. In a kernel, its twin in `instructions.py` runs."""
    return cast(_Function, Kernel(function, is_instruction=True))


@instruction
def prefetch(items: Any, place: int) -> None:
    """Has the processor fetch that item of a contiguous array into its cache, and does not wait."""


@instruction
def at_most(numbers: Any, start: int, limit: Any) -> int:
    """A bit for each of 64 numbers from `start` on, set if it is within the limit."""
    return sum(1 << i for i in range(64) if numbers[start + i] <= limit)


@instruction
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1
