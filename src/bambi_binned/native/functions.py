"""Compiling functions.

Entries call each other by address, through the fields of records. Each is therefore compiled and
cached by itself, on first use, and a new family or model compiles only what is new. Compiled code
creates no arrays and holds no Python objects, so it counts no references and runs in any thread.
"""

import ctypes
import gc
from collections.abc import Callable
from functools import cached_property, update_wrapper
from inspect import signature
from typing import Any, get_type_hints

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from bambi_binned.native.cache import cache_for
from bambi_binned.native.records import Record, numba_type

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_C_TYPES: dict[Any, Any] = {
    types.void: None,
    types.int64: ctypes.c_int64,
    types.float64: ctypes.c_double,
}


def helper[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Mark a function that only compiled code calls. It may return anything but an array."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True} | options
    return numba.njit(**options)(function)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A helper that is always copied into its caller, whose loop can then be vectorised."""
    return helper(function, forceinline=True)


def used_once[F: Callable[..., Any]](function: F) -> F:
    """A helper with one caller, into which it is copied without being compiled by itself."""
    return helper(function, inline="always")


def summing[F: Callable[..., Any]](function: F) -> F:
    """A helper whose sums may be taken in any order, without which they cannot be vectorised."""
    return helper(function, fastmath={"contract", "reassoc"})


class Entry[**P, R]:
    """A compiled function of records, ints and floats, whose annotations give its signature.

    Call it from Python, which releases the interpreter's lock, or store it in a record.
    If it is `interleaved`, its loops work on two vectors at once, which hides the waits in a long
    chain of arithmetic.
    """

    def __init__(
        self, function: Callable[P, R], *, cached: bool = True, interleaved: bool = False
    ) -> None:
        update_wrapper(self, function)
        self._function = function
        self._interleaved = interleaved
        self._cached = cached and function.__module__.startswith("bambi_binned.")

    @cached_property
    def _signature(self) -> Any:
        annotations = get_type_hints(self._function)
        arguments = [annotations[name] for name in signature(self._function).parameters]
        return numba_type(annotations["return"])(*map(numba_type, arguments))

    @property
    def compiled(self) -> Any:
        """Numba's `CFunc`."""
        # Two threads must not each compile a copy: the loser's address would dangle.
        with global_compiler_lock:
            return self._compiled

    @cached_property
    def _compiled(self) -> Any:
        parts = self._signature.args, self._signature.return_type
        compiled: Any = CFunc(self._function, parts, locals={}, options=_OPTIONS)
        if self._cached:
            compiled._cache = cache_for(self._function)
        # Compiling makes many objects, and collecting them on the way adds a fifth.
        was_collecting = gc.isenabled()
        gc.disable()
        llvm.set_option("", f"-force-vector-interleave={2 if self._interleaved else 0}")
        try:
            compiled.compile()
        finally:
            llvm.set_option("", "-force-vector-interleave=0")
            if was_collecting:
                gc.enable()
        return compiled

    @cached_property
    def address(self) -> int:
        return self.compiled.address

    @cached_property
    def _from_python(self) -> Any:
        arguments = [_C_TYPES.get(kind, ctypes.c_void_p) for kind in self._signature.args]
        return ctypes.CFUNCTYPE(_C_TYPES[self._signature.return_type], *arguments)(self.address)

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        return self._from_python(*(x.address if isinstance(x, Record) else x for x in arguments))


def entry[**P, R](function: Callable[P, R]) -> Entry[P, R]:
    """Mark an entry."""
    return Entry(function)
