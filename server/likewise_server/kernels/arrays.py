"""Array types, and the decorators that turn a function over arrays into a compiled kernel."""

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
    """A function that is compiled, or loaded from numba's cache, when it is first called.

    Numba itself is not imported until then, because that import would take a third of the server's
    start-up time.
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
        """The attribute by which numba recognises this object when another kernel calls it."""
        return self.step._numba_type_


class SlowKernel(Kernel):
    """A kernel that takes so long to compile that callers do not wait for it.

    Until it has been compiled in the background, a call raises `StillCompiling`.
    """

    def __call__(self, *arguments: Any) -> Any:
        if not self.dispatcher.overloads and _compiler().is_deferred(self.dispatcher, arguments):
            raise StillCompiling
        return self.dispatcher(*arguments)

    @cached_property
    def step(self) -> Any:
        return self.dispatcher


class StillCompiling(Exception):
    """A `SlowKernel` was called while it is still being compiled in the background."""


def _compiler() -> ModuleType:
    from likewise_server.kernels import compiler

    return compiler


@cache
def _digest(module_name: str) -> str:
    """A checksum of a module's source, and of the kernels and constants that the module imports.

    It becomes part of a kernel's name in the cache, so that an edit to any of these compiles the
    kernel again.
    """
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
    """Like `compiled`, but makes a `SlowKernel`. Callers need a fallback for `StillCompiling`."""
    return cast(_Function, SlowKernel(function))


def compiled_step(function: _Function) -> _Function:
    """Compiles a function that kernels call and that allocates no arrays.

    Numba normally counts references to every array that a call is given, with atomic instructions
    that cost more than a short function does. This decorator switches the counting off.
    """
    return cast(_Function, Kernel(function, _nrt=False))


def compiled_inline(function: _Function) -> _Function:
    """Like `compiled_step`, but inlined, for a function that costs less than a call to it would."""
    return cast(_Function, Kernel(function, _nrt=False, forceinline=True))


def compiled_sum(function: _Function) -> _Function:
    """Like `compiled_step`, but sums and products may be reordered so that they vectorise."""
    reordering = {"reassoc", "contract", "nsz", "arcp"}
    return cast(_Function, Kernel(function, _nrt=False, fastmath=reordering))


def compiled_rough(function: _Function) -> _Function:
    """Like `compiled_inline`, but a multiplication and an addition may be fused and
    rounded once.
    """
    return cast(_Function, Kernel(function, _nrt=False, forceinline=True, fastmath={"contract"}))


def instruction(function: _Function) -> _Function:
    """Marks a function that numba would not compile well.

    Inside a kernel, the LLVM version of the same name in `instructions.py` runs in place of the
    Python body.
    """
    return cast(_Function, Kernel(function, is_instruction=True))


@instruction
def prefetch(items: Any, place: int) -> None:
    """Asks the processor to load `items[place]` into its cache, without waiting for the load."""


@instruction
def at_most(numbers: Any, start: int, limit: Any) -> int:
    """A 64-bit mask in which bit i is set if `numbers[start + i]` is at most `limit`."""
    return sum(1 << i for i in range(64) if numbers[start + i] <= limit)


@instruction
def lowest_bit(bits: int) -> int:
    """The index of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1
