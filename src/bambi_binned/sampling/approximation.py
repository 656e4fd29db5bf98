"""A normal approximation to the posterior of theta given tau.

It only chooses the sampler's coordinates. A poor one costs time, never correctness.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bambi_binned.sampling.cholesky import Factor, Matrix
from bambi_binned.sampling.problem import Problem

_SCALE_STEPS = 8


@dataclass(frozen=True)
class Approximation:
    """The likelihood and the fixed priors as a quadratic, and each pooled prior as a normal.

    Attributes:
        slope: The quadratic's gradient at `theta`, and `curvature` minus its Hessian.
        excess_variance: Added to `variance_ratio * scale**2`, to give a pooled prior's variance.
            It lets a clearly large effect escape a heavy-tailed prior.
        log_mass: The log of the posterior mass around here, up to a constant.
    """

    problem: Problem
    theta: np.ndarray
    slope: np.ndarray
    curvature: Matrix
    log_tau: np.ndarray
    excess_variance: np.ndarray
    log_mass: float = -np.inf

    @property
    def variance_ratio(self) -> np.ndarray:
        """A Student-t says as much about its location as a normal with this variance."""
        return 1 + 2 / (self.problem.pooled.nu + 1)

    @cached_property
    def prior_precision(self) -> np.ndarray:
        """That of each unknown's pooled prior, or 0."""
        pooled = self.problem.pooled
        variance = self.variance_ratio * pooled.scale(self.log_tau) ** 2
        precision = np.zeros(self.problem.size)
        precision[pooled.index] = 1 / (variance + self.excess_variance)
        return precision

    @cached_property
    def factor(self) -> Factor:
        return Factor.of(self.curvature, self.prior_precision, self.problem.stages)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.theta + self.factor.solve(self.slope - self.prior_precision * self.theta)

    @property
    def decrement(self) -> float:
        """Newton's: twice what the step from `theta` to the mean promises to gain."""
        return (self.mean - self.theta) @ (self.slope - self.prior_precision * self.theta)

    @cached_property
    def pooled_variance(self) -> np.ndarray:
        """The posterior variance of each pooled unknown."""
        index = self.problem.pooled.index
        return self.factor.variances()[index] if len(index) else np.zeros(0)

    @property
    def reliability(self) -> np.ndarray:
        """The part of each pooled unknown's prior variance that the data remove."""
        precision = self.prior_precision[self.problem.pooled.index]
        return np.maximum(1 - precision * self.pooled_variance, 0)

    def information(self) -> np.ndarray:
        """The precision of each unknown given the later ones, less that of its own pooled prior."""
        pivots = self.factor.pivots
        return np.maximum(pivots - self.prior_precision, 1e-9 * pivots)

    def variance_shares(self) -> np.ndarray:
        """The part of `1 / information()` that is due to each tau, as [scale, unknown]."""
        information = self.information()
        shares = np.zeros((len(self.log_tau), len(information)))
        for share, is_own in zip(shares, np.eye(len(shares)), strict=True):
            doubled = replace(self, log_tau=self.log_tau + is_own * np.log(2) / 2)
            share[:] = np.maximum(information / doubled.information() - 1, 0)
        return shares / np.maximum(shares.sum(axis=0) + 1e-6, 1)

    def principal_axes(self) -> sparse.csr_array:
        """A rotation within each of `problem.block`, to unknowns that the data inform separately.

        It leaves their prior as it is, so they are independent at every value of its scale.
        """
        block = self.problem.block
        root = self.factor.upper_root()
        order = np.argsort(block, kind="stable")
        sizes = np.bincount(block)[block[order]]
        rotation = sparse.csr_array(root.shape)
        for size in np.unique(sizes):
            members = order[sizes == size].reshape(-1, size)
            rows, columns = map(np.ravel, np.broadcast_arrays(members[..., None], members[:, None]))
            own = root[rows, columns].reshape(-1, size, size)
            axes = np.linalg.eigh(own.mT @ own).eigenvectors[..., ::-1]
            rotation += sparse.csr_array((axes.ravel(), (rows, columns)), root.shape)
        return rotation

    def rotated(self, rotation: sparse.csr_array) -> "Approximation":
        """Of `rotation.T @ theta`."""
        curvature = rotation.T @ self.curvature @ rotation
        return replace(
            self,
            theta=self.theta @ rotation,
            slope=self.slope @ rotation,
            curvature=curvature.tocsr() if sparse.issparse(curvature) else curvature,
        )

    def log_tau_sd(self) -> np.ndarray:
        """Roughly the posterior standard deviation of each log tau."""
        from_data = 2 * self.problem.pooled.slopes(self.log_tau).power(2).T @ self.reliability**2
        from_prior = self.problem.scale_prior_table.at(self.log_tau).curvature
        return 1 / np.sqrt(from_data + from_prior + 0.5)

    def squared_distance(self, theta: np.ndarray) -> float:
        """Mahalanobis's, from the mean."""
        gap = theta - self.mean
        return abs(gap @ (self.curvature @ gap + self.prior_precision * gap))

    def with_fitted_scales(self) -> "Approximation":
        """After a few damped steps of MacKay's fixed-point rule for tau, with its prior."""
        pooled = self.problem.pooled
        if not len(self.log_tau):
            return self
        members = pooled.taus.T
        # Taus that multiply one scale share the step that it needs.
        part = 1 / np.diff(pooled.taus.indptr).max(initial=1)
        coupled = np.flatnonzero(members @ pooled.spectra.power)
        here = self
        for _ in range(_SCALE_STEPS):
            precision = here.prior_precision[pooled.index]
            square = here.mean[pooled.index] ** 2
            due_to_tau = 1 - here.excess_variance * precision
            observed = members @ (due_to_tau * precision * square)
            expected = members @ (due_to_tau * here.reliability)
            prior = self.problem.scale_prior_table.at(here.log_tau)
            damping = 1 + prior.curvature / 2
            upward = observed + np.maximum(prior.slope, 0) + damping
            downward = expected + np.maximum(-prior.slope, 0) + damping
            step = part * np.clip(np.log(upward / downward) / 2, -1, 1)
            if len(coupled):
                # A smoother's sigma and ell trade off, so they take one step of Newton's together.
                slopes = pooled.slopes(here.log_tau)[:, coupled].toarray()
                gap = slopes.T @ (precision * square - here.reliability) + prior.slope[coupled]
                weight = (precision * square + here.reliability) * here.reliability
                curvature = slopes.T * weight @ slopes + np.diag(1 + prior.curvature[coupled])
                newton = np.linalg.solve(curvature, gap)
                step[coupled] = newton / max(1, 2 * np.abs(newton).max())
            excess = np.maximum(square - 9 * here.pooled_variance, 0) / (pooled.nu + 1)
            here = replace(here, log_tau=here.log_tau + step, excess_variance=excess)
            if np.abs(step).max() < 0.02:
                break
        return here
