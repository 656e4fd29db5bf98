"""Loops that stand in for slice assignment, which would need to create arrays."""

from bambi_binned.native.functions import helper
from bambi_binned.native.records import Reals


@helper
def fill(target: Reals, size: int, value: float) -> None:
    for i in range(size):
        target[i] = value


@helper
def copy(source: Reals, target: Reals, size: int) -> None:
    for i in range(size):
        target[i] = source[i]
