"""Linear predictors and their transposes, for compiled code."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bambi_binned.native import (
    Indices,
    RealMatrix,
    Reals,
    Record,
    add_multiple,
    dot,
    entry,
    fill,
    sum_of,
)

_BLOCK_ROWS = 16_384
"""The values of this many rows stay in the cache while the columns pass over them."""
_DENSE_SHARE = 0.2


class Block(Record):
    """Some rows of `offset + x @ theta`.

    Attributes:
        offset: Empty if it is zero.
        intercepts: The unknowns whose column of x is all ones.
        dense: The other columns that have few zeros, as [column, row].
        dense_unknown: The place in theta of each.
        sparse_unknown: The same for the other columns. Column c has the entries `sparse_value` in
            the rows `sparse_row`, from `sparse_start[c]` up to `sparse_start[c + 1]`.
    """

    rows: int
    offset: Reals
    intercepts: Indices
    dense: RealMatrix
    dense_unknown: Indices
    sparse_unknown: Indices
    sparse_start: Indices
    sparse_row: Indices
    sparse_value: Reals


class Predictor(Record):
    """A block, with where one chain keeps its values and the log density's slopes in them."""

    block: Block
    values: Reals
    d_values: Reals


def blocks_of(x: sparse.csr_array, offset: np.ndarray) -> list[Block]:
    """For the first rows of x, as many as `offset` has."""
    blocks = []
    for first in range(0, len(offset), _BLOCK_ROWS):
        rows = slice(first, min(first + _BLOCK_ROWS, len(offset)))
        part = x[rows].tocsc()
        filled = np.diff(part.indptr)
        ones = np.diff(np.append(0, (part.data == 1).cumsum())[part.indptr])
        is_intercept = ones == part.shape[0]
        is_dense = ~is_intercept & (filled > _DENSE_SHARE * part.shape[0] + 8)
        is_sparse = ~is_intercept & ~is_dense & (filled > 0)
        entries = np.repeat(is_sparse, filled)
        dense = np.empty((0, 0))
        if is_dense.any():
            dense = part[:, is_dense].T.toarray(order="C")
        block = Block(
            rows=part.shape[0],
            offset=offset[rows].astype(float) if offset[rows].any() else np.zeros(0),
            intercepts=np.flatnonzero(is_intercept).astype(np.uint32),
            dense=dense,
            dense_unknown=np.flatnonzero(is_dense).astype(np.uint32),
            sparse_unknown=np.flatnonzero(is_sparse).astype(np.uint32),
            sparse_start=np.append(0, filled[is_sparse].cumsum()).astype(np.uint32),
            sparse_row=part.indices[entries].astype(np.uint32),
            sparse_value=part.data[entries],
        )
        blocks.append(block)
    return blocks


def predictors_of(blocks: list[Block], values: Reals, d_values: Reals) -> list[Predictor]:
    predictors = []
    first = 0
    for block in blocks:
        rows = slice(first, first + block.rows)
        predictors.append(Predictor(block, values[rows], d_values[rows]))
        first = rows.stop
    return predictors


class Predictors(Record):
    """Predictors of one vector. `predict` sets their values, and `add_slopes` is its chain rule."""

    predict: "Callable[[Predictors], None]"
    add_slopes: "Callable[[Predictors], None]"
    members: tuple[Predictor, ...]
    theta: Reals
    d_theta: Reals

    @classmethod
    def of(cls, members: list[Predictor], theta: Reals, d_theta: Reals) -> "Predictors":
        return cls(_predict, _add_slopes, tuple(members), theta, d_theta)


@entry
def _predict(predictors: Predictors) -> None:
    theta = predictors.theta
    for member in range(len(predictors.members)):
        block = predictors.members[member].block
        values = predictors.members[member].values
        level = 0.0
        for c in range(len(block.intercepts)):
            level += theta[block.intercepts[c]]
        fill(values, len(values), level)
        add_multiple(values, 1.0, block.offset)
        for c in range(len(block.dense_unknown)):
            add_multiple(values, theta[block.dense_unknown[c]], block.dense[c])
        for c in range(len(block.sparse_unknown)):
            coefficient = theta[block.sparse_unknown[c]]
            for i in range(block.sparse_start[c], block.sparse_start[c + 1]):
                values[block.sparse_row[i]] += coefficient * block.sparse_value[i]


@entry
def _add_slopes(predictors: Predictors) -> None:
    d_theta = predictors.d_theta
    # Backwards, so that the first blocks are still in the cache for the next prediction.
    for member in range(len(predictors.members) - 1, -1, -1):
        block = predictors.members[member].block
        d_values = predictors.members[member].d_values
        for c in range(len(block.intercepts)):
            d_theta[block.intercepts[c]] += sum_of(d_values)
        for c in range(len(block.dense_unknown)):
            d_theta[block.dense_unknown[c]] += dot(block.dense[c], d_values)
        for c in range(len(block.sparse_unknown)):
            total = 0.0
            for i in range(block.sparse_start[c], block.sparse_start[c + 1]):
                total += d_values[block.sparse_row[i]] * block.sparse_value[i]
            d_theta[block.sparse_unknown[c]] += total
