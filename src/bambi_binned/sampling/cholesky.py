"""A sparse Cholesky factor that is cheap to recompute and to differentiate.

Column j of the factor L is `values[first[j]:first[j + 1]]`, in the rows `row[...]`: its diagonal,
the entries below it, and last an extra row `size`. That row starts as the linear term b of a
Gaussian and ends as y = L⁻¹b, so that theta = L⁻ᵀ(y + z) is a draw from it if z is standard
normal. A factored diagonal is stored inverted.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from scipy import sparse

from bambi_binned.latent.native import INTEGERS, REALS, Pointer, caller, compiled, run

# size, first, row, values, then the arrays that each function names.
_HEAD = (types.int64, INTEGERS, INTEGERS, REALS)
_FORWARD = types.float64(*_HEAD, types.int64, REALS, REALS)
_REVERSE = types.void(*_HEAD, types.int64, REALS, REALS, REALS)
call_forward, call_reverse = caller(_FORWARD), caller(_REVERSE)


def compiled_passes() -> tuple[Any, Any]:
    return compiled(_forward, _FORWARD), compiled(_reverse, _REVERSE)


def _forward(
    size: int, first: Pointer, row: Pointer, values: Pointer, fresh: int, z: Pointer, theta: Pointer
) -> float:
    """Factor `values` if `fresh`, then solve for theta. Returns log |d theta / d z|.

    `theta[size]` must hold -1, or 0 to leave the Gaussian's mean out.
    """
    log_volume, volume = 0.0, 1.0
    for j in range(size if fresh else 0):
        diagonal, end = first[j], first[j + 1]
        values[diagonal] = inverse = 1 / math.sqrt(values[diagonal])
        volume *= inverse
        if not 1e-100 < volume < 1e100:
            log_volume, volume = log_volume + math.log(volume), 1.0
        for a in range(diagonal + 1, end):
            values[a] *= inverse
        for a in range(diagonal + 1, end - 1):
            target, factor = first[row[a]], values[a]
            for b in range(a, end):
                while row[target] != row[b]:
                    target += 1
                values[target] -= factor * values[b]
    for j in range(size - 1, -1, -1):
        total = z[j]
        for a in range(first[j] + 1, first[j + 1]):
            total -= values[a] * theta[row[a]]
        theta[j] = total * values[first[j]]
    return log_volume + math.log(volume)


def _reverse(
    size: int,
    first: Pointer,
    row: Pointer,
    values: Pointer,
    fresh: int,
    theta: Pointer,
    slope: Pointer,
    by_value: Pointer,
) -> None:
    """Turn a `slope` in theta into one in z, in place.

    If `fresh`, also give the slope in each unfactored value, with that of the log volume.
    """
    for j in range(size):
        diagonal = first[j]
        slope[j] = own = slope[j] * values[diagonal]
        for a in range(diagonal + 1, first[j + 1]):
            slope[row[a]] -= values[a] * own
        if fresh:
            for a in range(diagonal, first[j + 1]):
                by_value[a] = -own * theta[row[a]]
    for j in range(size - 1 if fresh else -1, -1, -1):
        diagonal, end = first[j], first[j + 1]
        for a in range(diagonal + 1, end - 1):
            target, factor, total = first[row[a]], values[a], 0.0
            for b in range(a, end):
                while row[target] != row[b]:
                    target += 1
                total += by_value[target] * values[b]
                by_value[b] -= by_value[target] * factor
            by_value[a] -= total
        inverse = values[diagonal]
        total = by_value[diagonal] - inverse
        for a in range(diagonal + 1, end):
            by_value[a] *= inverse
            total -= by_value[a] * values[a]
        by_value[diagonal] = total * inverse / 2


@dataclass(frozen=True)
class Structure:
    """Where a factor has entries.

    Attributes:
        order: The unknown that each column stands for.
    """

    order: np.ndarray
    first: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Structure":
        """Unknowns with few neighbours go first: teams, then departments, then the intercept."""
        size = matrix.shape[0]
        order = np.argsort(np.diff(matrix.indptr), kind="stable")
        upper = sparse.triu(matrix[order][:, order], k=1, format="csr")
        columns = [{j, size} for j in range(size)]
        rows = []
        for j, column in enumerate(columns):
            column.update(upper.indices[upper.indptr[j] : upper.indptr[j + 1]].tolist())
            rows.append(np.array(own := sorted(column)))
            if own[1] < size:
                columns[own[1]].update(own[2:])
            column.clear()
        return cls(order, np.cumsum([0, *map(len, rows)]), np.concatenate(rows))

    @property
    def size(self) -> int:
        return len(self.order)

    @cached_property
    def place(self) -> np.ndarray:
        """The column of each unknown."""
        return np.argsort(self.order)

    @property
    def work(self) -> int:
        """About how many products one factorisation takes."""
        return int((np.diff(self.first) ** 2).sum() // 2)


@dataclass(frozen=True)
class Gaussian:
    """A factored Gaussian, with its `mean` in the order of the unknowns."""

    structure: Structure
    factor: np.ndarray
    mean: np.ndarray
    log_volume: float

    @classmethod
    def of(cls, structure: Structure, values: np.ndarray, precision: np.ndarray) -> "Gaussian":
        """From unfactored `values`, and a `precision` to add to their diagonal."""
        size, factor = structure.size, values.copy()
        factor[structure.first[:-1]] += precision[structure.order]
        mean, head = np.full(size + 1, -1.0), (size, structure.first, structure.row, factor, 1)
        log_volume = run(compiled_passes()[0], *head, np.zeros(size), mean)
        return cls(structure, factor, mean[structure.place], log_volume)

    def variance(self) -> np.ndarray:
        """The log volume falls with each precision at half the rate of that unknown's variance."""
        structure, by_value = self.structure, np.empty_like(self.factor)
        head = structure.size, structure.first, structure.row, self.factor, 1
        run(compiled_passes()[1], *head, *np.zeros((2, structure.size + 1)), by_value)
        return -2 * by_value[structure.first[structure.place]]

    def standardise(self, theta: np.ndarray) -> np.ndarray:
        """The z that gives this theta."""
        first, entries = self.structure.first[:-1], self.factor.copy()
        entries[first] **= -1
        extended = np.append(theta[self.structure.order], -1.0)
        return np.add.reduceat(entries * extended[self.structure.row], first)
