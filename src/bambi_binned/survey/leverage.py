"""The sampling error that residuals cannot show, because the fit has absorbed it.

A coefficient that rests on one cluster fits that cluster exactly, and the sandwich alone would
call it certain. With H_c the curvature of cluster c and A that of the posterior, the scores have
lost the variance Σ H_c A⁻¹ H_c. It is put back as the model would have it.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse

from bambi_binned.survey.design import Survey
from bambi_binned.survey.precision import outer_products

_VALUES_AT_ONCE = 2_000_000
_LEAST_LEVERAGE = 0.02
"""All the clusters below this together hide at most this share of any variance."""


def absorbed_variance(
    survey: Survey,
    pattern: np.ndarray,
    x: sparse.csr_array,
    basis: np.ndarray,
    information: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """The covariance to add to the coefficients of one linear predictor, `x @ basis`.

    Args:
        pattern: Each entry's row of `x`.
        information: What a unit of weight tells of the predictor, in each pattern.
        prior: The prior's precision of the coefficients.
    """
    answers = survey.answers
    precision = answers.mass * answers.answered * information[pattern]
    by_pattern = np.bincount(pattern, precision, x.shape[0])
    curvature = basis.T @ (x.T @ sparse.diags_array(by_pattern) @ x @ basis)
    root = linalg.inv(linalg.cholesky(curvature + prior))
    whitened = basis @ root
    step = _VALUES_AT_ONCE // len(root)
    parts = (x[start : start + step] @ whitened for start in range(0, x.shape[0], step))
    leverage = np.concatenate([(rows**2).sum(axis=1) for rows in parts])
    if not survey.is_clustered:
        each = precision * answers.weight**2 * information[pattern]
        squares = np.bincount(pattern, each, len(leverage))
        return root @ outer_products(x, squares * leverage, whitened) @ root.T
    unit = survey.clusters.unit[survey.cluster]
    is_large = np.bincount(unit, precision * leverage[pattern]) > _LEAST_LEVERAGE
    weight = mean_weights(unit, precision, answers.weight)
    kept = is_large[unit]
    where = unit[kept], pattern[kept]
    by_unit = sparse.csr_array((precision[kept], where), (len(weight), len(leverage)))[is_large]
    lost = np.zeros_like(curvature)
    for factor, own in zip(weight[is_large], _curvatures(by_unit, x, whitened), strict=True):
        lost += factor * own @ own
    return root @ lost @ root.T


def mean_weights(
    group: np.ndarray, mass: np.ndarray, weight: np.ndarray, groups: int = 0
) -> np.ndarray:
    """Σw² / Σw: the ratio of the variance of each group's score to its curvature."""
    total = np.bincount(group, mass, groups)
    squares = np.bincount(group, mass * weight, groups)
    return np.divide(squares, total, out=np.ones(len(total)), where=total > 0)


def _curvatures(
    precision: sparse.csr_array, x: sparse.csr_array, basis: np.ndarray
) -> Iterator[np.ndarray]:
    """Each cluster's curvature, from precision[cluster, pattern]."""
    batch = precision.indptr[:-1] * basis.shape[1] // _VALUES_AT_ONCE
    starts = np.flatnonzero(np.diff(batch, prepend=-1))
    for first, last in pairwise([*starts, len(batch)]):
        some = precision[first:last]
        rows = (x[some.indices] @ basis) * np.sqrt(some.data)[:, None]
        for start, stop in pairwise(some.indptr):
            yield rows[start:stop].T @ rows[start:stop]
