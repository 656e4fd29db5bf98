"""Compiled functions that call each other by address.

Each is compiled once and cached on disk by itself, so a new family or model compiles only what is
new. They pass raw pointers, which keeps Numba's compile time short and its reference counts out
of the sampler's threads.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

type Pointer = Any
"""A C array inside compiled code."""

REALS = types.CPointer(types.float64)
INTEGERS = types.CPointer(types.int64)

# Numba's own annotation shows the typing context as an argument of the call.
intrinsic: Any = extending.intrinsic

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_compiled: dict[Callable[..., Any], Any] = {}


def helper(function: Callable[..., Any]) -> Any:
    """Mark a function that only compiled code calls."""
    options: Any = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)


def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """Compile on first use. Only our own functions are sure to have a file to cache beside."""
    # Not `functools.cache`: hashing a signature takes longer than many of the calls.
    if function not in _compiled:
        ours = str(function.__module__).startswith("bambi_binned.")
        _compiled.setdefault(function, numba.cfunc(signature, cache=ours, **_OPTIONS)(function))
    return _compiled[function]


def run(function: Any, *arguments: Any) -> Any:
    """Call a compiled function from Python. Arrays must be contiguous and of the declared type."""
    addresses = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments]
    return _taking_addresses(function)(*addresses)


@cache
def _taking_addresses(function: Any) -> Any:
    native, numbers = function.ctypes, (ctypes.c_int64, ctypes.c_double)
    kinds = [kind if kind in numbers else ctypes.c_void_p for kind in native.argtypes]
    return ctypes.CFUNCTYPE(native.restype, *kinds)(function.address)


def caller(signature: Any) -> Any:
    """Make `call(address, (arguments, ...))` for compiled functions of this signature."""

    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            kinds = [context.get_value_type(kind) for kind in signature.args]
            prototype = ir.FunctionType(context.get_value_type(signature.return_type), kinds)
            given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
            cast = [
                context.cast(builder, value, source, target)
                for (value, source), target in zip(given, signature.args, strict=True)
            ]
            return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), cast)

        return signature.return_type(types.int64, arguments), emit

    return call


@intrinsic(prefer_literal=True)
def stack(typing_context: Any, size: Any) -> Any:
    """Scratch space for a fixed number of reals, valid until the calling function returns."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), size=size.literal_value)

    return REALS(size), emit


@intrinsic
def advance(typing_context: Any, pointer: Any, steps: Any) -> Any:
    """The pointer `steps` elements further on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), emit


@intrinsic
def data_of(typing_context: Any, array: Any) -> Any:
    """A pointer to a contiguous array, which the caller must keep alive."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


def unpacker(record: Any) -> Any:
    """Make `unpack(pointer)`, which reads what `pack` wrote for a NamedTuple of this class."""
    kinds = {int: types.int64, Reals: REALS, Integers: INTEGERS}
    fields = types.NamedTuple([kinds[kind] for kind in record.__annotations__.values()], record)

    @intrinsic
    def unpack(typing_context: Any, pointer: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            layout = context.get_value_type(fields).as_pointer()
            return builder.load(builder.bitcast(values[0], layout))

        return fields(pointer), emit

    return unpack


type Reals = Any
"""A float64 array in Python, and a pointer to it in compiled code."""

type Integers = Any
"""An int64 array in Python, and a pointer to it in compiled code."""


def pack(record: Any) -> np.ndarray:
    """A NamedTuple as one word a field. It points into the record's arrays: keep those alive."""
    words = []
    for value, kind in zip(record, type(record).__annotations__.values(), strict=True):
        if kind is not int:
            dtype = np.float64 if kind is Reals else np.int64
            if value.dtype != dtype or not value.flags.c_contiguous:
                raise TypeError(f"Expected a contiguous {dtype.__name__} array, got {value.dtype}.")
        words.append(value if kind is int else value.ctypes.data)
    return np.array(words, dtype=np.int64)
