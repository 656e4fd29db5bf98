"""The loops over vectors that the compiled passes share."""

from bambi_binned.native import Reals, helper, summing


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


@helper
def copy(target: Reals, source: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@helper
def fill(target: Reals, value: float) -> None:
    for i in range(len(target)):
        target[i] = value
