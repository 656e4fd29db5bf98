"""The log likelihood with the fixed priors as a function of theta, with two derivatives."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bambi_binned.sampling.cholesky import SMALL, Matrix
from bambi_binned.sampling.prior_table import PriorTable
from bambi_binned.sampling.problem import Problem

_STEP = 1e-5
_MOST_DENSE_VALUES = 200_000


@dataclass(frozen=True)
class Curvature:
    """Minus the Hessian in theta, and minus the second derivative in each pattern's `mu`."""

    matrix: Matrix
    of_mu: np.ndarray


class Objective:
    """A parameter either *varies* between patterns or, like the log slopes, is *shared* by all."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.work = problem.likelihood.workspace()
        self.fixed_priors = PriorTable.of(problem.fixed_priors)
        self.varies = problem.varies
        patterns = problem.design.patterns
        is_small = problem.size <= SMALL and patterns * problem.size <= _MOST_DENSE_VALUES

        def stored(matrix: sparse.csr_array) -> Matrix:
            return matrix.toarray() if is_small else matrix

        shared = [x[:1] for x, varies in zip(problem.x, self.varies, strict=True) if not varies]
        self.varying_x = [stored(problem.x[j]) for j in np.flatnonzero(self.varies)]
        self.shared_x = stored(sparse.vstack([*shared, problem.to_log_slopes], format="csr"))
        self.to_priors = stored(problem.to_priors)
        self.to_near_priors = stored(problem.to_near_priors)

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient. The value is NaN if the gradient is not finite."""
        value, d_varying, d_shared = self._likelihood(*self.predictors(theta))
        prior = self.fixed_priors.at(self.to_priors @ theta)
        slope = self.shared_x.T @ d_shared + self.to_priors.T @ prior.slope
        for x, d_own in zip(self.varying_x, d_varying, strict=True):
            slope += x.T @ d_own
        return value + prior.value if np.isfinite(slope).all() else np.nan, slope

    def predictors(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The varying parameters as [parameter, pattern], and the shared ones."""
        offset = self.problem.design.offset.T
        varying = offset[self.varies]
        for own, x in zip(varying, self.varying_x, strict=True):
            own += x @ theta
        shared = self.shared_x @ theta
        shared[: (~self.varies).sum()] += offset[~self.varies, 0]
        return varying, shared

    def mean_eta(self, theta: np.ndarray) -> np.ndarray:
        varying, shared = self.predictors(theta)
        eta = np.empty(len(self.varies))
        eta[self.varies] = varying.mean(axis=1)
        eta[~self.varies] = shared[: (~self.varies).sum()]
        return eta

    def curvature(self, theta: np.ndarray) -> Curvature:
        within, cross, among_shared = self._second_derivatives(theta)
        within = _semi_definite(within)
        prior = self.fixed_priors.at(self.to_priors @ theta)
        matrix = self.to_near_priors.T @ (self.to_near_priors * prior.curvature[:, None])
        border = self.shared_x.T @ among_shared / 2
        for p, x in enumerate(self.varying_x):
            weighted = sum(other * within[:, p, [q]] for q, other in enumerate(self.varying_x))
            matrix = matrix + x.T @ weighted
            border += x.T @ cross[:, p].T
        border = (sparse.csr_array(border) if sparse.issparse(matrix) else border) @ self.shared_x
        matrix = matrix + border + border.T
        if sparse.issparse(matrix):
            matrix = matrix.tocsr() if self.problem.stages else matrix.toarray()
        return Curvature(matrix, within[:, 0, 0] if self.varies[0] else np.zeros(len(within)))

    def _second_derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minus those of the log likelihood, by central differences of its gradient.

        Returns [pattern, varying, varying], [shared, varying, pattern] and [shared, shared].
        Patterns are independent, so one difference serves them all.
        """
        varying, shared = self.predictors(theta)
        steps = np.full(len(self.varies), _STEP)
        steps[0] *= self.problem.merged.law.split(self.mean_eta(theta))[1].scale.min()
        slope_steps = np.full(len(self.work.log_slopes), _STEP)
        steps = np.concatenate([steps[self.varies], steps[~self.varies], slope_steps])
        count = len(varying)
        of_varying = np.empty((len(steps), *varying.shape))
        of_shared = np.empty((len(steps), len(shared)))
        for j, move in enumerate(np.diag(steps)):
            _, *below = self._likelihood(varying - move[:count, None], shared - move[count:])
            _, *above = self._likelihood(varying + move[:count, None], shared + move[count:])
            for result, low, high in zip((of_varying, of_shared), below, above, strict=True):
                result[j] = (low - high) / (2 * steps[j])
        of_varying[~np.isfinite(of_varying)] = 0.0
        of_shared[~np.isfinite(of_shared)] = 0.0
        within = of_varying[:count].T
        return (within + within.mT) / 2, of_varying[count:], of_shared[count:]

    def _likelihood(
        self, varying: np.ndarray, shared: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        work = self.work
        likelihood = self.problem.likelihood
        is_shared = ~self.varies
        scalars = len(shared) - len(work.log_slopes)
        work.eta[self.varies] = varying
        work.eta[is_shared, 0] = shared[:scalars]
        work.log_slopes[:] = shared[scalars:]
        value = likelihood.evaluate(likelihood, work)
        d_shared = np.concatenate([work.d_eta[is_shared, 0], work.d_log_slopes])
        return value, work.d_eta[self.varies], d_shared


def _semi_definite(blocks: np.ndarray) -> np.ndarray:
    """Mend each block, then undo what that did to their sum.

    One answer's block is seldom definite. Mending thousands would inflate the sum, and blur the
    weakly informed directions that matter most.
    """
    diagonals = blocks.diagonal(axis1=1, axis2=2)
    is_dominant = (2 * diagonals >= np.abs(blocks).sum(axis=2)).all(axis=1)
    if is_dominant.all():
        return blocks
    unit = np.sqrt(np.abs(diagonals).sum(axis=0))
    unit[unit == 0] = 1.0
    scaled = blocks / unit / unit[:, None]
    mended = scaled.copy()
    mended[~is_dominant] = _absolute_power(scaled[~is_dominant], 1.0)
    undo = _absolute_power(scaled.sum(axis=0), 0.5) @ _absolute_power(mended.sum(axis=0), -0.5)
    undo *= unit[:, None]
    return undo @ mended @ undo.T


def _absolute_power(matrices: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * (np.abs(values[..., None, :]) + 1e-14) ** power @ vectors.mT
