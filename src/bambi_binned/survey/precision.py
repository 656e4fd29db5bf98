"""The posterior's precision as the sum of the likelihood's curvature and the prior's."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import SuperLU, splu

from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.design import Design, Term
from bambi_binned.survey.curvature import Coefficients, Expansion

_MANY_LEVELS = 60
_SWEEPS = 6
_LEAST_VARIANCE = 1e-30
_LEAST_CURVATURE = 0.25
"""As a multiple of the scores' variance, which under a right model it equals."""


@dataclass(frozen=True)
class Precision:
    """The effects of one grouping with many levels are *local*, and are integrated out.

    That leaves dense matrices over the other, *shared*, coefficients only.

    Attributes:
        local: The places of the local coefficients, and `shared` those of the others.
        basis: How all coefficients move, on average, with the shared ones: [coefficient, shared].
        local_factor: Of the local coefficients' precision, given the others.
        diagonal_prior: The prior's precision of each coefficient.
        prior: What that makes of the shared ones, as a matrix.
        total: Their posterior precision.
    """

    local: np.ndarray
    shared: np.ndarray
    basis: np.ndarray
    local_factor: SuperLU
    diagonal_prior: np.ndarray
    prior: np.ndarray
    total: np.ndarray

    @classmethod
    def of(
        cls,
        coefficients: Coefficients,
        expansion: Expansion,
        weight: np.ndarray,
        draws: np.ndarray,
    ) -> "Precision":
        """`weight` is each cell's, and `draws` are the unadjusted ones as [draw, coefficient]."""
        size = draws.shape[1]
        mean = draws.mean(axis=0)
        # A coefficient that never moves is one with a very tight prior.
        variance = np.maximum(draws.var(axis=0), _LEAST_VARIANCE)
        diagonal = _group_precisions(coefficients, mean, variance)
        is_local = np.zeros(size, dtype=bool)
        for term in local_terms(coefficients.design):
            is_local[coefficients.places[term.name]] = True
        local, shared = np.flatnonzero(is_local), np.flatnonzero(~is_local)
        what = f"Adjusting {len(shared):,} coefficients for the sampling design"
        require_room(10 * size * len(shared), what, "Use fewer terms with many levels.")

        rows = expansion.curvature[local]
        factor = splu(sparse.csc_array(rows[:, local] + sparse.diags_array(diagonal[local])))
        basis = np.zeros((size, len(shared)))
        basis[shared] = np.eye(len(shared))
        basis[local] = -factor.solve(rows[:, shared].toarray())

        curvature = basis.T @ (expansion.curvature @ basis)
        # Between the modes of a mixture the curvature can vanish, and the sandwich explode.
        floor = _LEAST_CURVATURE * outer_products(expansion.scores, weight, basis)
        curvature += positive_part(floor - curvature, floor + np.diag(1 / variance[shared]))
        pooling = (basis.T * diagonal) @ basis
        unknown = np.flatnonzero(diagonal[shared] == 0)
        found = _prior_from_draws(curvature + pooling, unknown, variance[shared], len(draws))
        diagonal[shared] += found
        prior = pooling + np.diag(found)
        return cls(local, shared, basis, factor, diagonal, prior, curvature + prior)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """`total`⁻¹ @ values."""
        return linalg.cho_solve(linalg.cho_factor(self.total), values)


def local_terms(design: Design) -> list[Term]:
    """The terms of the grouping with most levels, if those are many."""
    largest = max(design.terms, key=lambda term: term.levels)
    if largest.level is None or largest.levels < _MANY_LEVELS:
        return []
    level = largest.level
    return [x for x in design.terms if x.level is not None and np.array_equal(x.level, level)]


def outer_products(scores: sparse.csr_array, weight: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The weighted sum of the outer products of the rows of `scores @ basis`."""
    total = np.zeros((basis.shape[1], basis.shape[1]))
    step = 2_000_000 // len(total)
    for start in range(0, len(weight), step):
        rows = scores[start : start + step] @ basis
        total += (rows.T * weight[start : start + step]) @ rows
    return total


def _group_precisions(
    coefficients: Coefficients, mean: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """A group effect's prior variance is the mean square of its term's effects. Others get 0."""
    precision = np.zeros(len(mean))
    for term in coefficients.design.terms:
        if term.kind == "group":
            place = coefficients.places[term.name]
            squares = (mean[place] ** 2 + variance[place]).reshape(term.levels, -1)
            precision[place] = np.tile(1 / squares.mean(axis=0), term.levels)
    return precision


def positive_part(matrix: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """A symmetric matrix without its negative eigenvalues, in units that make `metric` plain."""
    values, directions = linalg.eigh(matrix, metric)
    duals = metric @ directions
    return (duals * values.clip(0)) @ duals.T


def _prior_from_draws(
    known: np.ndarray, unknown: np.ndarray, variance: np.ndarray, draws: int
) -> np.ndarray:
    """The diagonal to add to `known`, so that the inverse has the draws' variances.

    This serves any prior, potentials among them. It is found one coefficient at a time (iterative
    proportional scaling). A prior that is lost in the noise of the draws counts as flat.
    """
    noise = min(0.5, 6 / np.sqrt(draws))
    flat = 1e-6 / variance
    prior = np.zeros(len(variance))
    prior[unknown] = 1 / variance[unknown]
    for _ in range(_SWEEPS):
        covariance = linalg.cho_solve(linalg.cho_factor(known + np.diag(prior)), np.eye(len(prior)))
        for j in unknown:
            needed = prior[j] + 1 / variance[j] - 1 / covariance[j, j]
            change = (needed if needed * variance[j] > noise else flat[j]) - prior[j]
            if abs(change) > flat[j]:
                prior[j] += change
                column = covariance[j].copy()
                covariance -= np.outer(column, column * change / (1 + change * column[j]))
    return prior
