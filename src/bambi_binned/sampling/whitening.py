"""The change of variables from nearly standard normal z to theta, given tau.

The unknowns are set from last to first, each from its approximate normal posterior given the later
ones. That posterior joins the unknown's pooled prior with what everything else says about it, an
*estimate* whose variance grows linearly with each squared tau, as in an analysis of variance. This
acts as the centred form for a group that the data know well and as the non-centred form for one
that they do not, and leaves no ridges between terms.
"""

import math
from dataclasses import fields

import numpy as np
from scipy import sparse

from bambi_binned.latent.elementary import exp, log
from bambi_binned.native import (
    Indices,
    Integers,
    RealMatrix,
    Reals,
    Record,
    add_multiple,
    dot,
    fill,
    sum_of,
    used_once,
)
from bambi_binned.sampling.approximation import Approximation


class Triangle(Record):
    """A strictly upper triangular matrix whose rows are sparse at first and dense at the end.

    Row j has `sparse_value` in the columns `sparse_column`, from `sparse_start[j]` up to
    `sparse_start[j + 1]`. Its last columns are `dense_value[dense_start[j]:dense_start[j + 1]]`.
    """

    sparse_start: Indices
    sparse_column: Indices
    sparse_value: Reals
    dense_start: Integers
    dense_value: Reals


class Conditionals(Record):
    """The approximate posterior of each unknown given the later ones.

    Attributes:
        information: The precision of each estimate at the mode.
        linear: With `cross`, gives the estimates as `(linear - cross @ theta) / information`.
        variance_share: The part of each estimate's variance that is due to each tau at the mode, as
            [scale, unknown].
        pooled: The pooled unknowns. `variance_ratio` and `excess_variance` are as in
            `Approximation`.
    """

    information: Reals
    linear: Reals
    cross: Triangle
    mode_tau: Reals
    variance_share: RealMatrix
    pooled: Indices
    variance_ratio: Reals
    excess_variance: Reals


class Whitening(Record):
    """One chain's values on the way from `z` and `tau` to `theta`, and the slopes on the way back.

    Attributes:
        scale: That of each pooled prior.
        inflation: The variance of each estimate, relative to that at the mode.
        gain: What turns `linear - cross @ theta` into the conditional `mean`.
    """

    conditionals: Conditionals
    z: Reals
    tau: Reals
    log_scale: Reals
    scale: Reals
    theta: Reals
    prior_precision: Reals
    inflation: Reals
    gain: Reals
    mean: Reals
    sd: Reals
    log_sd: Reals
    d_theta: Reals
    d_inflation: Reals
    d_prior_precision: Reals
    d_z: Reals
    d_log_scale: Reals
    d_log_tau: Reals

    @classmethod
    def of(cls, conditionals: Conditionals, **shared: Reals) -> "Whitening":
        """With new arrays for all fields but the `shared` ones."""
        arrays = {field.name: np.zeros(len(conditionals.linear)) for field in fields(cls)[1:]}
        for name in ("log_scale", "scale", "d_log_scale"):
            arrays[name] = np.zeros(len(conditionals.pooled))
        return cls(conditionals, **arrays | shared)


def conditionals_of(around: Approximation) -> Conditionals:
    pooled = around.problem.pooled
    factor = around.factor
    cross = factor.cross_terms
    return Conditionals(
        information=around.information(),
        linear=factor.pivots * around.mean + cross @ around.mean,
        cross=_triangle_of(cross),
        mode_tau=np.exp(around.log_tau),
        variance_share=around.variance_shares(),
        pooled=pooled.index.astype(np.uint32),
        variance_ratio=around.variance_ratio,
        excess_variance=around.excess_variance,
    )


def _triangle_of(matrix: sparse.csr_array) -> Triangle:
    """The dense end of a row is the longest that is at least half full."""
    size = matrix.shape[0]
    row = np.repeat(np.arange(size), np.diff(matrix.indptr))
    columns_left = size - matrix.indices
    entries_left = matrix.indptr[row + 1] - np.arange(matrix.nnz)
    length = np.zeros(size, dtype=np.int64)
    np.maximum.at(length, row, np.where(2 * entries_left >= columns_left, columns_left, 0))
    is_dense = columns_left <= length[row]
    dense_start = np.append(0, length.cumsum())
    dense_value = np.zeros(dense_start[-1])
    dense_value[(dense_start[row + 1] - columns_left)[is_dense]] = matrix.data[is_dense]
    return Triangle(
        sparse_start=np.searchsorted(row[~is_dense], np.arange(size + 1)).astype(np.uint32),
        sparse_column=matrix.indices[~is_dense].astype(np.uint32),
        sparse_value=matrix.data[~is_dense],
        dense_start=dense_start,
        dense_value=dense_value,
    )


@used_once
def set_theta(w: Whitening) -> float:
    """From `z`, `tau` and `log_scale`. Returns log |d theta / d z|."""
    _set_variances(w)
    given = w.conditionals
    cross = given.cross
    theta = w.theta
    size = len(theta)
    for j in range(size - 1, -1, -1):
        dense = cross.dense_value[cross.dense_start[j] : cross.dense_start[j + 1]]
        total = given.linear[j] - dot(dense, theta[size - len(dense) :])
        for i in range(cross.sparse_start[j], cross.sparse_start[j + 1]):
            total -= cross.sparse_value[i] * theta[cross.sparse_column[i]]
        w.mean[j] = w.gain[j] * total
        theta[j] = w.mean[j] + w.sd[j] * w.z[j]
    return sum_of(w.log_sd)


@used_once
def _set_variances(w: Whitening) -> None:
    given = w.conditionals
    for i in range(len(given.pooled)):
        w.scale[i] = exp(w.log_scale[i])
    for i in range(len(given.pooled)):
        variance = given.variance_ratio[i] * w.scale[i] * w.scale[i] + given.excess_variance[i]
        w.prior_precision[given.pooled[i]] = 1 / variance
    fill(w.inflation, len(w.inflation), 1.0)
    for k in range(len(w.tau)):
        ratio = w.tau[k] / given.mode_tau[k]
        add_multiple(w.inflation, ratio * ratio - 1, given.variance_share[k])
    for j in range(len(w.gain)):
        w.gain[j] = 1 / (given.information[j] + w.prior_precision[j] * w.inflation[j])
        w.sd[j] = math.sqrt(w.gain[j] * w.inflation[j])
    for j in range(len(w.gain)):
        w.log_sd[j] = log(w.sd[j])


@used_once
def pull_back(w: Whitening) -> None:
    """The chain rule through `set_theta` and its result.

    Uses up `d_theta`, sets `d_z`, and adds to `d_log_tau` and `d_log_scale`.
    """
    given = w.conditionals
    cross = given.cross
    d_theta = w.d_theta
    size = len(d_theta)
    for j in range(size):
        d_total = d_theta[j] * w.gain[j]
        dense = cross.dense_value[cross.dense_start[j] : cross.dense_start[j + 1]]
        add_multiple(d_theta[size - len(dense) :], -d_total, dense)
        for i in range(cross.sparse_start[j], cross.sparse_start[j + 1]):
            d_theta[cross.sparse_column[i]] -= d_total * cross.sparse_value[i]
        w.d_z[j] = d_theta[j] * w.sd[j]
        d_log_variance = (w.d_z[j] * w.z[j] + 1) / 2
        d_inverse_gain = -w.gain[j] * (d_theta[j] * w.mean[j] + d_log_variance)
        w.d_prior_precision[j] = d_inverse_gain * w.inflation[j]
        w.d_inflation[j] = d_inverse_gain * w.prior_precision[j] + d_log_variance / w.inflation[j]
    for k in range(len(w.tau)):
        ratio = w.tau[k] / given.mode_tau[k]
        w.d_log_tau[k] += 2 * ratio * ratio * dot(given.variance_share[k], w.d_inflation)
    for i in range(len(given.pooled)):
        precision = w.prior_precision[given.pooled[i]]
        d_log_precision = w.d_prior_precision[given.pooled[i]] * precision
        w.d_log_scale[i] -= 2 * d_log_precision * (1 - given.excess_variance[i] * precision)
