"""From the curvature of each pattern and prior to a quadratic in theta, laid out for factoring."""

from typing import Any

import numpy as np
from numba import types
from scipy import sparse

from bambi_binned.latent.native import INTEGERS, REALS, Pointer, compiled, run
from bambi_binned.sampling.cholesky import Structure

_SIGNATURE = types.void(types.int64, *[INTEGERS] * 5, *[REALS] * 4)


def compiled_sum() -> Any:
    return compiled(_sum, _SIGNATURE)


class Assembly:
    """Quadratics with the matrix `rows.T @ blocks @ rows`, where `blocks` is block-diagonal.

    Args:
        sizes: The number of rows in each block.
    """

    def __init__(self, rows: sparse.csr_array, sizes: np.ndarray) -> None:
        self.rows = rows
        block = np.repeat(np.arange(len(sizes)), sizes)
        # Ones in place of the values: a product that underflows must keep its place.
        entries = rows.tocoo()
        where, shape = (block[entries.row], entries.col), (len(sizes), rows.shape[1])
        reached = sparse.csr_array((np.ones(entries.nnz), where), shape)
        self.structure = structure = Structure.of((reached.T @ reached).tocsr())
        ordered = rows[:, structure.order].sorted_indices()
        places = np.cumsum(np.append(0, sizes)), ordered.indptr, ordered.indices
        self._places = [x.astype(np.int64) for x in (*places, structure.first, structure.row)]
        self._x = ordered.data

    def values(self, blocks: np.ndarray, theta: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The one with this slope at theta. `blocks` are flattened and laid end to end."""
        first, order = self.structure.first, self.structure.order
        values, count = np.zeros(first[-1]), len(self._places[0]) - 1
        run(compiled_sum(), count, *self._places, self._x, blocks, self.rows @ theta, values)
        # Rounding must not make it indefinite, however collinear the predictors are.
        ridge = 1e-11 * values[first[:-1]]
        values[first[:-1]] += ridge
        values[first[1:] - 1] += ridge * theta[order] + slope[order]
        return values


def _sum(
    count: int,
    start: Pointer,
    x_first: Pointer,
    x_column: Pointer,
    first: Pointer,
    row: Pointer,
    x: Pointer,
    blocks: Pointer,
    centre: Pointer,
    values: Pointer,
) -> None:
    entry = 0
    for block in range(count):
        for r in range(start[block], start[block + 1]):
            for s in range(start[block], start[block + 1]):
                for a in range(x_first[r], x_first[r + 1]):
                    column, factor = x_column[a], blocks[entry] * x[a]
                    target = first[column]
                    values[first[column + 1] - 1] += factor * centre[s]
                    for b in range(x_first[s], x_first[s + 1]):
                        if x_column[b] >= column:
                            while row[target] != x_column[b]:
                                target += 1
                            values[target] += factor * x[b]
                entry += 1
