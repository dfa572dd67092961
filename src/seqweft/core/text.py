"""Writes text inside kernels. Each function writes at `out[at]` and returns the position after what it wrote."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqweft.core.jit import Array, routine


@intrinsic(prefer_literal=True)
def put(typing: Any, out: Any, at: Any, text: Any) -> Any:
    """A string literal."""
    if not isinstance(text, types.StringLiteral):
        return None
    letters = cgutils.make_bytearray(text.literal_value.encode())

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(out)(context, builder, arguments[0]).data, [arguments[1]])
        builder.store(letters, builder.bitcast(address, letters.type.as_pointer()), align=1)
        return builder.add(arguments[1], ir.IntType(64)(letters.type.count))

    return types.int64(out, types.int64, text), emit


@intrinsic
def put_bytes(typing: Any, out: Any, at: Any, source: Any, start: Any, end: Any) -> Any:
    """`source[start:end]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to = builder.gep(context.make_array(out)(context, builder, arguments[0]).data, [arguments[1]])
        origin = builder.gep(context.make_array(source)(context, builder, arguments[2]).data, [arguments[3]])
        size = builder.sub(arguments[4], arguments[3])
        cgutils.raw_memcpy(builder, to, origin, size, 1)
        return builder.add(arguments[1], size)

    return types.int64(out, types.int64, source, types.int64, types.int64), emit


@routine
def put_number(out: Array, at: int, number: int) -> int:
    if number < 0:
        at, number = put(out, at, "-"), -number
    end, bound = at + 1, 10
    while number >= bound:
        end, bound = end + 1, bound * 10
    for position in range(end - 1, at - 1, -1):
        out[position] = 48 + number % 10
        number //= 10
    return end


@routine
def put_fraction(out: Array, at: int, fraction: float) -> int:
    """A number from 0 to 1, with four decimals."""
    scaled = int(fraction * 10000 + 0.5)
    end = put_number(out, at + 1, 10000 + scaled % 10000)
    put(out, put_number(out, at, scaled // 10000), ".")
    return end
