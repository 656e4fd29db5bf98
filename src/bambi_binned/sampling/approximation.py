"""A Gaussian approximation to the posterior of theta given tau, and the search for its centre.

It only chooses the sampler's coordinates. A poor one costs time, never correctness.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bambi_binned.sampling.cholesky import Gaussian, Structure
from bambi_binned.sampling.curvature import pattern_curvature, spread_slopes
from bambi_binned.sampling.prior_table import log_prior, typical
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.quadratic import Assembly
from bambi_binned.sampling.starts import suggested_starts

_MOST_STEPS = 60
_LONGEST_STEP = 2.0
"""In a parameter with a log or logit link."""
_MOST_COUPLED = 100
"""The intercept's prior ties a factor's levels together. Beyond this many, that is left out."""
_RIVAL_ODDS = 0.1


@dataclass(frozen=True)
class Approximation:
    """The likelihood and the fixed priors as a quadratic, and each pooled prior as a normal.

    Attributes:
        values: The quadratic, laid out by `structure`.
        stretch: A pooled prior is taken to have the variance `stretch * tau**2 + slack`.
        slack: Lets a clearly large effect escape a heavy-tailed prior.
        log_mass: The log of the posterior mass around here, up to a constant.
    """

    problem: Problem
    structure: Structure
    theta: np.ndarray
    log_tau: np.ndarray
    values: np.ndarray
    stretch: np.ndarray
    slack: np.ndarray
    log_mass: float = -np.inf

    def precision(self) -> np.ndarray:
        """That of each unknown's pooled prior, or 0."""
        pooled, precision = self.problem.pooled, np.zeros(self.problem.size)
        variance = self.stretch * np.exp(2 * self.log_tau[pooled.scale]) + self.slack
        precision[pooled.index] = 1 / variance
        return precision

    def gaussian(self) -> Gaussian:
        return Gaussian.of(self.structure, self.values, self.precision())


class Search:
    """Newton's method in theta, with tau and the dispersion at about their marginal modes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        to_priors = problem.to_priors.copy()
        lengths = np.diff(to_priors.indptr)
        to_priors.data[np.repeat(lengths > _MOST_COUPLED, lengths) & (to_priors.data != 1)] = 0.0
        to_priors.eliminate_zeros()
        self.slope_map = sparse.vstack([problem.x, problem.to_priors]).T.tocsr()

        patterns, size = problem.design.offset.shape
        self.is_linked = np.array([link != "identity" for link in problem.design.links.values()])
        sizes = np.repeat([size, 1], [patterns, len(lengths)])
        self.assembly = Assembly(sparse.vstack([problem.x, to_priors], format="csr"), sizes)
        self.pooled_squares = problem.x[::size][:, problem.pooled.index].power(2)

    def modes(self, rng: np.random.Generator) -> list[Approximation]:
        """The main mode, then any others with a mass that comes near it."""
        problem, components = self.problem, self.problem.merged.law.components
        found: list[Approximation] = []

        def climb_from(starts: Iterable[np.ndarray]) -> None:
            for start in starts:
                mode = self._climb(start, found)
                found.extend([mode] if mode and np.isfinite(mode.log_mass) else [])

        climb_from([problem.start])
        if components > 1:
            fitted = found[0].theta if found else problem.start
            climb_from(suggested_starts(problem, fitted, components, rng))
            climb_from(rng.normal(problem.start, problem.spread) for _ in range(3 * components - 5))
        if not found:
            raise ValueError(
                "The answers have no finite probability under the default priors' central values. "
                "Check the bounds, any offset, and that the predictors are of a sane size."
            )
        found.sort(key=lambda mode: -mode.log_mass)
        return [mode for mode in found if mode.log_mass >= found[0].log_mass + np.log(_RIVAL_ODDS)]

    def centred_on(self, old: Approximation, draws: np.ndarray) -> Approximation:
        """The approximation at the mean of draws[draw, theta and tau], for a skewed posterior."""
        theta, tau = np.split(draws.mean(axis=0), [self.problem.size])
        new = replace(old, theta=theta, log_tau=np.log(tau))
        _, slopes, bends = self._evaluate(theta)
        blocks, _ = self._curvature(theta, slopes, bends)
        return replace(new, values=self.assembly.values(blocks, theta, new.precision() * theta))

    def _evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The likelihood with the fixed priors, its slope by row, and the priors' curvature."""
        problem, weight = self.problem, self.problem.merged.weight
        logp, slope = problem.merged.evaluate(problem.eta(theta))
        prior, prior_slope, bends = log_prior(problem.fixed_priors, problem.to_priors @ theta)
        slopes = np.append(slope, prior_slope)
        value = weight @ np.where(weight != 0, logp, 0.0) + prior
        return value if np.isfinite(slopes).all() else np.nan, slopes, bends

    def _curvature(
        self, theta: np.ndarray, slopes: np.ndarray, bends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """That of every pattern and prior, as `Assembly` takes it, and of each pattern's `mu`."""
        eta = self.problem.eta(theta)
        blocks = pattern_curvature(self.problem.merged, eta, slopes[: eta.size].reshape(eta.shape))
        return np.append(blocks, bends + 1e-100), blocks[:, 0, 0]

    def _widening(self, theta: np.ndarray, by_mu: np.ndarray, informed: np.ndarray) -> np.ndarray:
        """The slope in theta of the log volume that the pooled effects take up.

        Left out, group effects soak up the spread within groups: the dispersion comes out too
        small, and can slide towards zero together with tau. REML makes the same correction.
        """
        if not informed.any():
            return np.zeros(len(theta))
        problem, squares = self.problem, self.pooled_squares
        leverage = by_mu * (squares @ (informed / (by_mu @ squares + 1e-300)))
        slopes = spread_slopes(problem.merged.law, problem.eta(theta).mean(axis=0))
        return np.outer(leverage, slopes).ravel() @ problem.x

    @np.errstate(all="ignore")
    def _climb(self, theta: np.ndarray, known: list[Approximation]) -> Approximation | None:
        """The mode uphill from theta, unless it is already known or there is no way up."""
        problem, pooled = self.problem, self.problem.pooled
        # A Student-t says as much about its location as a normal with this variance.
        stretch = pooled.factor**2 * (1 + 2 / (pooled.nu + 1))
        log_tau = typical(problem.scale_priors)[0] - 1
        structure = self.assembly.structure
        here = Approximation(problem, structure, theta, log_tau, theta, stretch, 0 * stretch)
        around = [mode.gaussian() for mode in known]
        value, slopes, bends = self._evaluate(theta)
        if not np.isfinite(value):
            return None
        informed = np.zeros(len(pooled.index))
        for _ in range(_MOST_STEPS):
            if any((mode.standardise(theta) ** 2).sum() < 1 + len(theta) / 4 for mode in around):
                return None
            blocks, by_mu = self._curvature(theta, slopes, bends)
            widening = self._widening(theta, by_mu, informed)
            slope = self.slope_map @ slopes + widening
            values = self.assembly.values(blocks, theta, slope)
            here, gaussian = _fit_scales(replace(here, theta=theta, values=values))
            precision, step = here.precision(), gaussian.mean - theta
            informed = np.maximum(1 - precision * gaussian.variance(), 0)[pooled.index]
            height = value - precision @ theta**2 / 2
            gain = step @ (slope - precision * theta)
            if not gain > 0.01 + 1e-3 * len(theta):
                break
            moves = (problem.x @ step).reshape(problem.design.offset.shape)[:, self.is_linked]
            step *= min(1.0, _LONGEST_STEP / np.abs(moves).max(initial=1e-300))
            for trial in (theta + step * 0.5**halvings for halvings in range(30)):
                value, slopes, bends = self._evaluate(trial)
                if value - precision @ trial**2 / 2 + widening @ (trial - theta) > height:
                    theta = trial
                    break
            else:
                break
        scales = log_prior(problem.scale_priors, here.log_tau)[0]
        volume = gaussian.log_volume + np.log(precision[pooled.index]).sum() / 2
        return replace(here, log_mass=height + scales + volume)


def _fit_scales(here: Approximation) -> tuple[Approximation, Gaussian]:
    """A few damped steps of MacKay's fixed-point rule for tau, with its prior."""
    pooled, priors = here.problem.pooled, here.problem.scale_priors
    gaussian = here.gaussian()
    for _ in range(8 if len(priors) else 0):
        precision = here.precision()[pooled.index]
        square, variance = gaussian.mean[pooled.index] ** 2, gaussian.variance()[pooled.index]
        share = 1 - here.slack * precision
        seen = np.bincount(pooled.scale, share * precision * square, len(priors))
        informed = np.bincount(pooled.scale, share * (1 - precision * variance), len(priors))
        _, slope, bend = log_prior(priors, here.log_tau)
        up, down = seen + np.maximum(slope, 0), np.maximum(informed, 0) + np.maximum(-slope, 0)
        step = np.clip(np.log((up + 1 + bend / 2) / (down + 1 + bend / 2)) / 2, -1, 1)
        slack = np.maximum(square - 9 * variance, 0) / (pooled.nu + 1)
        here = replace(here, log_tau=here.log_tau + step, slack=slack)
        gaussian = here.gaussian()
        if np.abs(step).max() < 0.02:
            break
    return here, gaussian
