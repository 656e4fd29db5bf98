"""Compiled code sees a record's fields as Python does."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from bambi_binned.native import (
    Address,
    Flags,
    Indices,
    Integers,
    RealMatrix,
    Reals,
    Record,
    entry,
    helper,
    reals_at,
)


class Part(Record):
    values: Reals
    factor: float


class Whole(Record):
    matrix: RealMatrix
    rows: Indices
    wanted: Flags
    order: Integers
    parts: tuple[Part, ...]
    scale: Callable[[Part, float], None]
    unused: Part
    is_negated: bool


@entry
def scale(part: Part, extra: float) -> None:
    for i in range(len(part.values)):
        part.values[i] *= part.factor * extra


@helper
def chosen_sum(whole, column):
    total = 0.0
    for i in range(len(whole.rows)):
        if whole.wanted[i]:
            total += whole.matrix[whole.rows[i], column]
    return total


@entry
def use_everything(whole: Whole, column: int) -> float:
    whole.scale(whole.parts[whole.order[0]], 10.0)
    return -chosen_sum(whole, column) if whole.is_negated else 0.0


def test_fields_of_every_kind_are_read_and_arrays_are_written():
    parts = Part(np.ones(2), 2.0), Part(np.ones(3), 0.5)
    rows, wanted = np.array([3, 0, 1], np.uint32), np.array([True, False, True])
    matrix = np.arange(12.0).reshape(4, 3)
    whole = Whole(matrix, rows, wanted, np.array([1, 0]), parts, scale, None, True)
    assert use_everything(whole, 2) == -(matrix[3, 2] + matrix[1, 2])
    assert [part.values.tolist() for part in parts] == [[1, 1], [5, 5, 5]]


def test_a_copy_points_to_its_own_arrays():
    part = Part(np.ones(2), 2.0)
    scale(part, 1.0)
    twin = copy.deepcopy(part)
    scale(twin, 1.0)
    assert (part.values[0], twin.values[0]) == (2, 4)


def test_threads_that_first_use_a_record_together_get_one_address():
    both = Barrier(2)

    class Slow(float):
        def __int__(self):
            both.wait(timeout=30)
            return 1

    class Sized(Record):
        size: int

    record = Sized(Slow())
    with ThreadPoolExecutor(2) as pool:
        addresses = set(pool.map(lambda _: record.address, range(2)))
    assert addresses == {record.words.ctypes.data}


@pytest.mark.parametrize("values", [np.ones(4)[::2], np.ones(2, int), np.ones((2, 2))])
def test_an_array_of_another_layout_is_refused(values):
    with pytest.raises(TypeError, match="`values` must be a contiguous"):
        scale(Part(values, 1.0), 1.0)


def test_a_callback_reads_foreign_memory():
    @entry
    def sum_of_squares(address: Address, size: int) -> float:
        total = 0.0
        for value in reals_at(address, size):
            total += value**2
        return total

    values = np.array([3.0, 4.0])
    assert sum_of_squares(values.ctypes.data, 2) == 25
