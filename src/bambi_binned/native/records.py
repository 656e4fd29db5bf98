"""Records of named arrays, which Python and compiled code read alike.

In memory a record is one 64-bit word for each number, record or function, and for each array its
address followed by its shape. Compiled code passes the record as a single pointer. Reading a field
makes an ordinary Numba array, so indexing it obeys `NUMBA_BOUNDSCHECK`.
"""

import inspect
import operator
import struct
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from types import NoneType
from typing import Any, NewType, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates

type Reals = np.ndarray
type RealMatrix = np.ndarray
type RealCube = np.ndarray
type Integers = np.ndarray
type Flags = np.ndarray
type Indices = np.ndarray
"""Of `np.uint32`. An unsigned index spares the test for counting from the end."""

Address = NewType("Address", int)
"""A pointer that foreign code hands to a callback. See `reals_at`."""

_TYPES: dict[Any, Any] = {
    NoneType: types.void,
    bool: types.int64,
    int: types.int64,
    float: types.float64,
    Address: types.voidptr,
    Reals: types.float64[::1],
    RealMatrix: types.float64[:, ::1],
    RealCube: types.float64[:, :, ::1],
    Integers: types.int64[::1],
    Indices: types.uint32[::1],
    Flags: types.boolean[::1],
}
_WORD = ir.IntType(64)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Record:
    """A frozen dataclass that compiled code can read. It may write into the arrays.

    A field is an `int`, `float` or `bool`; a contiguous array (`Reals`, `Integers` and so on);
    another record, or a `tuple[SomeRecord, ...]`; or an entry, annotated as a `Callable`. A record
    or an entry may be None as long as compiled code does not use it.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @cached_property
    def _memory(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The words, and the lists of addresses to which some of them point."""
        words: list[int] = []
        lists = []
        for name, (_, kind) in _layout(type(self)).items():
            value = getattr(self, name)
            if type(kind) is _RecordsType:
                lists.append(np.array([each.address for each in value], dtype=np.int64))
                words += [lists[-1].ctypes.data, len(value)]
            else:
                words += _words_of(value, kind, name)
        # Threads that get here together must all use the first result: a second would free it.
        return vars(self).setdefault("_memory", (np.array(words, dtype=np.int64), lists))

    @property
    def words(self) -> np.ndarray:
        """The record as compiled code reads it."""
        return self._memory[0]

    @cached_property
    def address(self) -> int:
        """Where compiled code finds the record, for as long as this object lives."""
        return self.words.ctypes.data

    def __getstate__(self) -> dict[str, Any]:
        # Addresses mean nothing to a copy.
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]


@dataclass_transform(frozen_default=True)
class Numbers:
    """A frozen dataclass of floats that compiled code can make and read.

    Unlike a `NamedTuple` there, it may have defaults, and it turns integers into floats.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)
        parameters = inspect.signature(cls)
        names = list(parameters.parameters)
        as_tuple = namedtuple(cls.__name__, names)  # type: ignore[misc]
        kind = types.NamedUniTuple(types.float64, len(names), as_tuple)

        class Constructor(templates.AbstractTemplate):
            key = cls

            def generic(self, arguments: Any, keywords: Any) -> Any:
                parameters.bind(*arguments, **keywords)
                return templates.signature(kind, *kind).replace(pysig=parameters)

        templates.infer_global(cls, types.Function(Constructor))

        @extending.lower_builtin(cls, types.VarArg(types.float64))
        def construct(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return context.make_tuple(builder, kind, values)


def python_only() -> Any:
    """Mark a field that compiled code does not see."""
    return field(metadata={"python_only": True})


def _words_of(value: Any, kind: Any, name: str) -> list[int]:
    if type(kind) is types.Array:
        is_right = value.dtype == kind.dtype.name and value.ndim == kind.ndim
        if not (is_right and value.flags.c_contiguous):
            raise TypeError(
                f"`{name}` must be a contiguous {kind}, not {value.dtype}{value.shape}."
            )
        return [value.ctypes.data, *value.shape]
    if kind is types.float64:
        return list(struct.unpack("q", struct.pack("d", value)))
    if kind is types.int64:
        return [int(value)]
    if isinstance(kind, _RecordType) and not isinstance(value, kind.record | None):
        raise TypeError(f"`{name}` must be a {kind.record.__name__}.")
    return [0 if value is None else value.address]


class _RecordType(types.Opaque):
    def __init__(self, record: type[Record]) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__qualname__}")


class _RecordsType(types.Opaque):
    """A tuple of records, as a pointer to two words: where their addresses are, and how many."""

    def __init__(self, member: _RecordType) -> None:
        self.member = member
        super().__init__(f"tuple of {member}")


extending.register_model(_RecordType)(extending.models.OpaqueModel)
extending.register_model(_RecordsType)(extending.models.OpaqueModel)


def numba_type(annotation: Any) -> Any:
    """The type that compiled code gives to a field or argument with this annotation."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Callable:
        arguments, result = parts
        signature = numba_type(result or NoneType)(*map(numba_type, arguments))
        return types.ExternalFunctionPointer(signature, operator.index)
    if origin is tuple:
        return _RecordsType(numba_type(parts[0]))
    return _TYPES[annotation] if annotation in _TYPES else _RecordType(annotation)


def _find_layout(record: Any) -> dict[str, tuple[int, Any]]:
    """The first word and the type of each field."""
    annotations = get_type_hints(record)
    layout = {}
    place = 0
    for name in (each.name for each in fields(record) if not each.metadata):
        kind = numba_type(annotations[name])
        layout[name] = place, kind
        place += 2 if isinstance(kind, _RecordsType) else 1 + getattr(kind, "ndim", 0)
    return layout


_layout: Callable[[type], dict[str, tuple[int, Any]]] = cache(_find_layout)


@extending.infer_getattr
class _FieldTypes(templates.AttributeTemplate):
    key = _RecordType

    def generic_resolve(self, kind: _RecordType, name: str) -> Any:  # type: ignore[override]
        layout = _layout(kind.record)
        return layout[name][1] if name in layout else None


def _word_at(builder: Any, pointer: Any, place: int) -> Any:
    return builder.gep(builder.bitcast(pointer, _WORD.as_pointer()), [_WORD(place)])


def _load(builder: Any, pointer: Any, place: int, kind: Any = _WORD) -> Any:
    value = builder.load(builder.bitcast(_word_at(builder, pointer, place), kind.as_pointer()))
    # The words never change, so the compiler may read them once for a whole loop.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@imputils.lower_getattr_generic(_RecordType)
def _read_field(context: Any, builder: Any, record: _RecordType, pointer: Any, name: str) -> Any:
    place, kind = _layout(record.record)[name]
    if isinstance(kind, _RecordsType):
        return builder.bitcast(_word_at(builder, pointer, place), cgutils.voidptr_t)
    if not isinstance(kind, types.Array):
        return _load(builder, pointer, place, context.get_value_type(kind))
    data = _load(builder, pointer, place, context.get_data_type(kind.dtype).as_pointer())
    shape = [_load(builder, pointer, place + 1 + axis) for axis in range(kind.ndim)]
    return array_view(context, builder, kind, data, shape)


def array_view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """Emit a contiguous array over memory that something else owns."""
    size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


@extending.intrinsic
def _member(typing_context: Any, records: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer, place = values
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, place, _load(builder, pointer, 1))
        addresses = _load(builder, pointer, 0, cgutils.voidptr_t.as_pointer())
        return builder.load(builder.gep(addresses, [place]))

    return records.member(records, types.int64), emit


@extending.overload(operator.getitem)
def _index_records(records: Any, index: Any) -> Any:
    def read(records: Any, index: Any) -> Any:
        return _member(records, index)  # type: ignore[call-arg]

    return read if isinstance(records, _RecordsType) else None


@extending.intrinsic
def _count(typing_context: Any, records: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _load(builder, values[0], 1)

    return types.int64(records), emit


@extending.overload(len)
def _count_records(records: Any) -> Any:
    def count(records: Any) -> Any:
        return _count(records)  # type: ignore[call-arg]

    return count if isinstance(records, _RecordsType) else None


@extending.typeof_impl.register(Record)
def _type_of(record: Record, context: Any) -> _RecordType:
    return _RecordType(type(record))


@imputils.lower_constant(_RecordType)
def _as_constant(context: Any, builder: Any, kind: _RecordType, record: Record) -> Any:
    """A function may refer to a record outside it. It then cannot be cached."""
    return context.add_dynamic_addr(builder, record.address, info=kind.name)
