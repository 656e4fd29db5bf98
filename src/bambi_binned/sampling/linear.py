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

_DENSE_SHARE = 0.2


class Affine(Record):
    """The map `offset + x @ theta`, with x stored by its kinds of column.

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

    @classmethod
    def of(cls, x: sparse.csr_array, offset: np.ndarray | float = 0.0) -> "Affine":
        rows = x.shape[0]
        columns = x.tocsc()
        filled = np.diff(columns.indptr)
        ones = np.diff(np.append(0, (columns.data == 1).cumsum())[columns.indptr])
        is_intercept = (ones == rows) & (filled > 0)
        is_dense = ~is_intercept & (filled > _DENSE_SHARE * rows + 8)
        is_sparse = ~is_intercept & ~is_dense & (filled > 0)
        entries = np.repeat(is_sparse, filled)
        return cls(
            rows=rows,
            offset=np.full(rows, offset, dtype=float) if np.any(offset) else np.zeros(0),
            intercepts=np.flatnonzero(is_intercept).astype(np.uint32),
            dense=columns[:, is_dense].T.toarray(order="C"),
            dense_unknown=np.flatnonzero(is_dense).astype(np.uint32),
            sparse_unknown=np.flatnonzero(is_sparse).astype(np.uint32),
            sparse_start=np.append(0, filled[is_sparse].cumsum()).astype(np.uint32),
            sparse_row=columns.indices[entries].astype(np.uint32),
            sparse_value=columns.data[entries],
        )

    def into(self, values: Reals, d_values: Reals) -> "Predictor":
        return Predictor(self, values[: self.rows], d_values[: self.rows])


class Predictor(Record):
    """A map, with where one chain keeps its values and the log density's slopes in them."""

    affine: Affine
    values: Reals
    d_values: Reals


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
        affine = predictors.members[member].affine
        values = predictors.members[member].values
        level = 0.0
        for c in range(len(affine.intercepts)):
            level += theta[affine.intercepts[c]]
        fill(values, len(values), level)
        add_multiple(values, 1.0, affine.offset)
        for c in range(len(affine.dense_unknown)):
            add_multiple(values, theta[affine.dense_unknown[c]], affine.dense[c])
        for c in range(len(affine.sparse_unknown)):
            coefficient = theta[affine.sparse_unknown[c]]
            for i in range(affine.sparse_start[c], affine.sparse_start[c + 1]):
                values[affine.sparse_row[i]] += coefficient * affine.sparse_value[i]


@entry
def _add_slopes(predictors: Predictors) -> None:
    d_theta = predictors.d_theta
    for member in range(len(predictors.members)):
        affine = predictors.members[member].affine
        d_values = predictors.members[member].d_values
        for c in range(len(affine.intercepts)):
            d_theta[affine.intercepts[c]] += sum_of(d_values)
        for c in range(len(affine.dense_unknown)):
            d_theta[affine.dense_unknown[c]] += dot(affine.dense[c], d_values)
        for c in range(len(affine.sparse_unknown)):
            total = 0.0
            for i in range(affine.sparse_start[c], affine.sparse_start[c + 1]):
                total += d_values[affine.sparse_row[i]] * affine.sparse_value[i]
            d_theta[affine.sparse_unknown[c]] += total
