"""LLVM versions of the `@instruction` functions in `arrays.py`. They suit any processor."""

from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

_LANES = 64


def dispatcher_of(name: str) -> Any:
    function = {
        "prefetch": lambda items, place: _prefetch(items, place),
        "at_most": lambda numbers, start, limit: _at_most(numbers, start, limit),
        "lowest_bit": lambda bits: trailing_zeros(bits),
    }[name]
    return numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True)(function)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of an array's item. The first two `arguments` are the array and the index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: object, items: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, *[int32_t] * 3])
        to_read_data_into_every_cache = map(int32_t, (0, 3, 1))
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *to_read_data_into_every_cache])

    return numba.void(items, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _at_most(_: object, numbers: Any, start: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(arguments[2].type, _LANES)
        address = _address(context, builder, signature, arguments)
        values = builder.load(builder.bitcast(address, lanes.as_pointer()), align=1)
        first = builder.insert_element(lanes(None), arguments[2], int32_t(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(int32_t, _LANES)(None))
        return builder.bitcast(builder.fcmp_ordered("<=", values, limits), ir.IntType(_LANES))

    return numba.int64(numbers, numba.int64, numbers.dtype), generate
