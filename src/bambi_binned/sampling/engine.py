"""Choosing the sampler's coordinates, and making each chain's copy of the log density."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from scipy.special import ndtr

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.density import KNOTS, Density, State, log_density, set_draw
from bambi_binned.sampling.linear import Affine, Predictors
from bambi_binned.sampling.prior_table import PriorTable
from bambi_binned.sampling.ridges import Ridge, fit_shifts, ridge_axes, terms_of
from bambi_binned.sampling.spectra import Decay
from bambi_binned.sampling.whitening import Whitening, conditionals_of

_NORMAL_SD = 0.08
"""A log tau that is known better than this is as good as normal."""
_MOST_CANDIDATES = 64
"""A ridge may run along the coordinates that are not group effects, up to this many."""
_TRIALS = 25
_PROBES = np.sinh(np.linspace(-5.2, 3.6, 26))
"""In rough standard deviations. The tail towards a tau of zero is the long one."""
_GRID = np.sinh(np.linspace(-5.2, 3.6, 500))


class Engine:
    """What the chains share."""

    def __init__(self, around: Approximation) -> None:
        problem = around.problem
        self.rotation = around.principal_axes()
        self.around = around = around.rotated(self.rotation)
        self.problem = problem
        self.dimension = problem.size + len(problem.scale_priors)
        self.conditionals = conditionals_of(around)

        parameters = zip(problem.x, problem.design.offset.T, problem.likelihood.varies, strict=True)
        self.from_theta = [
            Affine.of(x, offset) if varies else Affine.of(x[:1], offset[0])
            for x, offset, varies in parameters
        ]
        self.from_theta += [Affine.of(problem.to_log_slopes), Affine.of(problem.to_priors)]
        self.to_theta = Affine.of(self.rotation)
        self.to_log_scales = Affine.of(problem.pooled.taus, np.log(problem.pooled.factor))

        self.axes = np.zeros(0, dtype=np.int64)
        self.shifts = np.zeros((0, self.dimension))
        sd = around.log_tau_sd()
        self.log_tau_quantiles = around.log_tau[:, None] + sd[:, None] * KNOTS
        if (sd > _NORMAL_SD).any():
            self._fit_margins(sd)

    def _fit_margins(self, sd: np.ndarray) -> None:
        """Whatever tau is, z is about standard normal, so the density at a usual z is that of u."""
        density = self.density()
        usual = np.zeros(self.dimension)
        usual[: self.problem.size] = np.random.default_rng(0).choice([-1, 1], self.problem.size)

        def height(k: int, u: float) -> float:
            along = u * (np.arange(self.dimension) == self.problem.size + k)
            return (density.at(along + usual) + density.at(along - usual)) / 2

        for k in np.flatnonzero(sd > _NORMAL_SD).tolist():
            quantiles = _quantiles_of(partial(height, k))
            self.log_tau_quantiles[k] = self.around.log_tau[k] + sd[k] * quantiles

    @np.errstate(all="ignore")
    def straighten(self, rng: np.random.Generator) -> None:
        """Follow a curved ridge, if there is one and that brings the posterior nearer to normal."""
        plain = self.density()
        candidates = min(self.dimension - self.problem.group_effects, _MOST_CANDIDATES)
        axes = ridge_axes(plain.gradient_at, self.dimension, candidates)
        if not len(axes):
            return
        self.axes = axes
        self.shifts = np.zeros((terms_of(len(axes)).shape[1], self.dimension))
        curved = self.density()
        fit_shifts(curved.gradient_at, axes, self.shifts)
        trials = rng.standard_normal((_TRIALS, self.dimension))
        gains = [curved.at(x) - plain.at(x) for x in (*trials, *-trials)]
        if not np.mean(gains) > 0:
            self.axes = axes[:0]
            self.shifts = self.shifts[:0]

    def density(self) -> Density:
        """With work arrays of its own, for one thread."""
        problem = self.problem
        size = problem.size
        work = problem.likelihood.workspace()
        fixed_priors = PriorTable.of(problem.fixed_priors)
        scale_priors = PriorTable.of(problem.scale_priors)
        state = np.zeros(len(State._fields) * self.dimension)
        position, gradient, draw = State.of(state)
        whitened = np.zeros(self.dimension)
        whitening = Whitening.of(
            self.conditionals,
            z=whitened[:size],
            d_z=gradient[:size],
            tau=draw[size:],
            d_log_tau=scale_priors.slope,
        )
        theta, d_theta = draw[:size], np.zeros(size)
        of_rotated = [self.to_theta.into(theta, d_theta)]
        values = [*work.eta, work.log_slopes, fixed_priors.values]
        slopes = [*work.d_eta, work.d_log_slopes, fixed_priors.slope]
        of_theta = list(map(Affine.into, self.from_theta, values, slopes))
        of_log_tau = [self.to_log_scales.into(whitening.log_scale, whitening.d_log_scale)]
        ridge = Ridge.of(self.axes, self.shifts, whitened, gradient) if len(self.axes) else None
        spectra = problem.pooled.spectra
        shared = whitening.tau, whitening.log_scale, whitening.d_log_scale, whitening.d_log_tau
        decay = Decay.of(spectra, *shared) if spectra.power.any() else None
        return Density(
            evaluate=log_density,
            set_draw=set_draw,
            state=state,
            position=position,
            gradient=gradient,
            draw=draw,
            whitened=whitened,
            ridge=cast(Ridge, ridge),
            has_ridge=ridge is not None,
            decay=cast(Decay, decay),
            has_decay=decay is not None,
            log_tau_quantiles=self.log_tau_quantiles,
            whitening=whitening,
            of_rotated=Predictors.of(of_rotated, whitening.theta, whitening.d_theta),
            of_theta=Predictors.of(of_theta, theta, d_theta),
            of_log_tau=Predictors.of(of_log_tau, scale_priors.values, scale_priors.slope),
            likelihood=problem.likelihood,
            workspace=work,
            fixed_priors=fixed_priors,
            scale_priors=scale_priors,
            pooled_nu=problem.pooled.nu,
        )

    def position_of(self, theta: np.ndarray) -> np.ndarray:
        """Where theta lies, with tau at about its median."""
        factor = self.around.factor
        gap = theta @ self.rotation - self.around.mean
        z = (factor.pivots * gap + factor.cross_terms @ gap) / np.sqrt(factor.pivots)
        return np.append(z, np.zeros(len(self.around.log_tau)))


def _quantiles_of(log_density: Callable[[float], float]) -> np.ndarray:
    """Those of a roughly standardised variable, at the normal probabilities of the `KNOTS`."""
    heights = np.array([log_density(probe) for probe in _PROBES])
    if not np.isfinite(heights.max()):
        return KNOTS
    density = np.exp(np.interp(_GRID, _PROBES, np.maximum(heights - heights.max(), -50)))
    cumulative = np.append(0, ((density[1:] + density[:-1]) * np.diff(_GRID)).cumsum())
    return np.interp(ndtr(KNOTS), cumulative / cumulative[-1], _GRID)
