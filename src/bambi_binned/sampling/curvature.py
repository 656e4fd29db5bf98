"""The log likelihood with the fixed priors as a function of theta, with two derivatives."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.merging import Merged
from bambi_binned.sampling.cholesky import Matrix
from bambi_binned.sampling.prior_table import PriorTable
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.unknowns import varying_parameters
from bambi_binned.spec.design import Design

_STEP = 1e-5
_FULL_SHARE = 0.1


@dataclass(frozen=True)
class Curvature:
    """Minus the Hessian in theta, and in each pattern's eta as [pattern, parameter, parameter].

    The second is 0 for a parameter that is the same in all patterns.
    """

    matrix: Matrix
    of_eta: np.ndarray


class LogLikelihood:
    """That of theta, where eta is `design.offset + x[parameter] @ theta`.

    A parameter either *varies* between patterns or, like the log slopes, is *shared* by all.
    """

    def __init__(
        self,
        design: Design,
        merged: Merged,
        x: list[sparse.csr_array],
        to_log_slopes: sparse.csr_array,
    ) -> None:
        self.design = design
        self.law = merged.law
        self.varies = varying_parameters(design)
        self.likelihood = merged.compiled(self.varies)
        self.work = self.likelihood.workspace()
        shared = [own[:1] for own, varies in zip(x, self.varies, strict=True) if not varies]
        # The rows of one pattern lie together.
        rows = np.arange(len(x) * design.patterns).reshape(len(x), -1)[self.varies].T
        self.varying_x = sparse.vstack(x, format="csr")[rows.ravel()]
        self.shared_x = sparse.vstack([*shared, to_log_slopes], format="csr")

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient."""
        value, d_varying, d_shared = self._likelihood(*self.predictors(theta))
        return value, d_shared @ self.shared_x + d_varying.T.ravel() @ self.varying_x

    def predictors(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The varying parameters as [parameter, pattern], and the shared ones."""
        offset = self.design.offset.T
        varying = offset[self.varies] + (self.varying_x @ theta).reshape(len(offset.T), -1).T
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
        x = self.varying_x
        border = self.shared_x.T @ among_shared / 2 + x.T @ cross.T.reshape(x.shape[0], len(cross))
        border = sparse.csr_array(border) @ self.shared_x
        matrix = border + border.T
        if self.varies.any():
            places = np.arange(len(within) + 1)
            blocks = sparse.bsr_array((within, places[:-1], places)).tocsr()
            matrix = matrix + _quadratic_form(blocks, x)
        of_eta = np.zeros((len(within), len(self.varies), len(self.varies)))
        of_eta[:, *np.ix_(self.varies, self.varies)] = within
        return Curvature(matrix, of_eta)

    def _second_derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minus those of the log likelihood, by central differences of its gradient.

        Returns [pattern, varying, varying], [shared, varying, pattern] and [shared, shared].
        Patterns are independent, so one difference serves them all.
        """
        varying, shared = self.predictors(theta)
        steps = np.full(len(self.varies), _STEP)
        steps[0] *= self.law.split(self.mean_eta(theta))[1].scale.min()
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
        is_shared = ~self.varies
        scalars = len(shared) - len(work.log_slopes)
        work.eta[self.varies] = varying
        work.eta[is_shared, 0] = shared[:scalars]
        work.log_slopes[:] = shared[scalars:]
        value = self.likelihood.evaluate(self.likelihood, work)
        d_shared = np.concatenate([work.d_eta[is_shared, 0], work.d_log_slopes])
        return value, work.d_eta[self.varies], d_shared


class Objective:
    """The log likelihood with the fixed priors."""

    def __init__(self, problem: Problem) -> None:
        self.likelihood = LogLikelihood(
            problem.design, problem.merged, problem.x, problem.to_log_slopes
        )
        self.is_staged = bool(problem.stages)
        self.fixed_priors = PriorTable.of(problem.fixed_priors)
        self.to_priors = problem.to_priors
        self.to_near_priors = problem.to_near_priors

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient. The value is NaN if the gradient is not finite."""
        value, slope = self.likelihood(theta)
        prior = self.fixed_priors.at(self.to_priors @ theta)
        slope += self.to_priors.T @ prior.slope
        return value + prior.value if np.isfinite(slope).all() else np.nan, slope

    def curvature(self, theta: np.ndarray) -> Curvature:
        found = self.likelihood.curvature(theta)
        prior = self.fixed_priors.at(self.to_priors @ theta)
        near = self.to_near_priors
        matrix = found.matrix + near.T @ (near * prior.curvature[:, None])
        return Curvature(matrix.tocsr() if self.is_staged else matrix.toarray(), found.of_eta)


def _quadratic_form(middle: sparse.csr_array, x: sparse.csr_array) -> sparse.csr_array:
    """`x.T @ middle @ x`. The full columns of x are several times quicker as an array."""
    is_full = np.bincount(x.indices, minlength=x.shape[1]) > _FULL_SHARE * x.shape[0]
    rest = x @ sparse.diags_array(1.0 * ~is_full)
    # Each product of two full columns comes again with the transpose.
    columns = x.T @ (middle @ x[:, is_full].toarray()) / np.where(is_full, 2, 1)[:, None]
    border = sparse.csr_array(columns) @ sparse.eye_array(x.shape[1], format="csr")[is_full]
    return rest.T @ (middle @ rest) + border + border.T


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
