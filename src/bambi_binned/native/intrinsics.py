"""The few operations that Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from bambi_binned.native.functions import inline
from bambi_binned.native.records import Integers, array_view

# Numba's own annotation shows the typing context as an argument of the call.
_intrinsic: Any = extending.intrinsic


@_intrinsic
def bits_of(typing_context: Any, value: Any) -> Any:
    """The bits of a float, as an integer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(64))

    return types.int64(types.float64), emit


@_intrinsic
def float_of(typing_context: Any, bits: Any) -> Any:
    """The float that has these bits."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.DoubleType())

    return types.float64(types.int64), emit


@_intrinsic
def where(typing_context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """One of two `Numbers`. A branch could make a loop seem not worth vectorising."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first, second = (cgutils.unpack_tuple(builder, each) for each in values[1:])
        parts = [builder.select(values[0], *pair) for pair in zip(first, second, strict=True)]
        return context.make_tuple(builder, chosen, parts)

    return chosen(types.boolean, chosen, chosen), emit


@_intrinsic
def reals_at(typing_context: Any, address: Any, size: Any) -> Any:
    """The array of this size that foreign code has handed to a callback."""
    kind = types.float64[::1]

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = builder.bitcast(values[0], ir.DoubleType().as_pointer())
        return array_view(context, builder, kind, data, [values[1]])

    return kind(types.voidptr, types.int64), emit


@_intrinsic
def _exchange(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.atomic_rmw("xchg", builder.gep(data, [values[1]]), values[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@inline
def acquire(busy: Integers) -> int:
    """Wait for a place of `busy` that holds 0, and take it. Threads share workspaces this way."""
    place = 0
    while _exchange(busy, place, 1):
        place = (place + 1) % len(busy)
    return place


@inline
def release(busy: Integers, place: int) -> None:
    """Give back a place that `acquire` took."""
    _exchange(busy, place, 0)
