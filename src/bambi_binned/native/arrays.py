"""Work arrays, and loops that stand in for slice assignment, which would need to create arrays."""

import numpy as np

from bambi_binned.native.functions import helper, inline, summing
from bambi_binned.native.records import RealMatrix, Reals

_LINE = 8
"""How many floats a line of the cache holds."""


@helper
def fill(target: Reals, size: int, value: float) -> None:
    for i in range(size):
        target[i] = value


@helper
def copy(source: Reals, target: Reals, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@summing
def dot(left: Reals, right: Reals) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing
def sum_of(values: Reals) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@helper
def add_multiple(target: Reals, factor: float, source: Reals) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@inline
def whole_lines(size: int) -> int:
    """Rounded up, within the room that `aligned_rows` leaves."""
    return (size + _LINE - 1) // _LINE * _LINE


def aligned_rows(count: int, size: int) -> RealMatrix:
    """Rows of at least `size` zeros, each of which begins a line of the processor's cache.

    A vector that straddles two lines costs two reads. An odd number of lines a row also keeps the
    rows from competing for the same places in the cache.
    """
    width = (-(-size // _LINE) | 1) * _LINE
    room = np.zeros(count * width + _LINE)
    start = -room.ctypes.data // room.itemsize % _LINE
    return room[start : start + count * width].reshape(count, width)
