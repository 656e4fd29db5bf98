"""The search for the posterior's modes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.curvature import Objective
from bambi_binned.sampling.prior_table import typical
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.starts import suggested_starts

_MOST_STEPS = 60
_MOST_HALVINGS = 30
_LONGEST_STEP = 2.0
"""In a log slope, or a parameter with a log or logit link."""
_NEAR = 3.0
_LEAST_ODDS = 1e-4
_DIFFERENCE = 1e-5


class Search:
    """Newton's method in theta, with tau and the dispersion at about their marginal modes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.objective = Objective(problem)
        self.pooled_squares = problem.x[0][:, problem.pooled.index].power(2)

    def modes(self, rng: np.random.Generator) -> list[Approximation]:
        """The main mode, then any others that may have some mass."""
        problem = self.problem
        components = problem.merged.law.components
        found: list[Approximation] = []

        def climb_from(starts: Iterable[np.ndarray]) -> None:
            for start in starts:
                mode = self._climb(start, found)
                if mode and np.isfinite(mode.log_mass):
                    found.append(mode)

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
        return [mode for mode in found if mode.log_mass >= found[0].log_mass + np.log(_LEAST_ODDS)]

    def centred_on(self, old: Approximation, theta: np.ndarray, tau: np.ndarray) -> Approximation:
        """The approximation with this mean, for a skewed posterior."""
        curvature = self.objective.curvature(theta).matrix
        new = replace(old, theta=theta, curvature=curvature, log_tau=np.log(tau))
        return replace(new, slope=new.prior_precision * theta)

    @np.errstate(all="ignore")
    def _climb(self, theta: np.ndarray, known: list[Approximation]) -> Approximation | None:
        """The mode uphill from theta, unless it is already known or there is no way up."""
        problem = self.problem
        log_tau = typical(problem.scale_priors)[0] - 1
        excess = np.zeros(len(problem.pooled.index))
        reliability = np.zeros(len(problem.pooled.index))
        value, slope = self.objective(theta)
        if not np.isfinite(value):
            return None
        for _ in range(_MOST_STEPS):
            if any(mode.squared_distance(theta) < 1 + len(theta) / 4 for mode in known):
                return None
            curvature = self.objective.curvature(theta)
            d_volume = self._volume_slope(theta, curvature.of_eta[:, 0, 0], reliability)
            here = Approximation(
                problem, theta, slope + d_volume, curvature.matrix, log_tau, excess
            )
            # Far from the mode the quadratic says nothing of the scales.
            if here.decrement < _NEAR * len(theta):
                here = here.with_fitted_scales()
            log_tau = here.log_tau
            excess = here.excess_variance
            reliability = here.reliability

            precision = here.prior_precision
            height = value - precision @ theta**2 / 2
            step = here.mean - theta
            if not here.decrement > 0.01 + 1e-3 * len(theta):
                break
            step *= _LONGEST_STEP / max(_LONGEST_STEP, self._longest_move(step))
            for halvings in range(_MOST_HALVINGS):
                trial = theta + step * 0.5**halvings
                value, slope = self.objective(trial)
                if value - precision @ trial**2 / 2 + d_volume @ (trial - theta) > height:
                    theta = trial
                    break
            else:
                break
        log_volume = np.log(precision[problem.pooled.index]).sum() - here.factor.log_determinant
        log_mass = height + problem.scale_prior_table.at(log_tau).value + log_volume / 2
        return replace(here, log_mass=log_mass)

    def _longest_move(self, step: np.ndarray) -> float:
        problem = self.problem
        links = problem.design.links.values()
        linked = [x for x, link in zip(problem.x, links, strict=True) if link != "identity"]
        return max(np.abs(x @ step).max(initial=0) for x in [*linked, problem.to_log_slopes])

    def _volume_slope(
        self, theta: np.ndarray, curvature_of_mu: np.ndarray, reliability: np.ndarray
    ) -> np.ndarray:
        """The slope in theta of the log volume that the pooled effects take up.

        Left out, group effects soak up the spread within groups: the dispersion comes out too
        small, and can slide towards zero together with tau. REML makes the same correction.
        """
        squares = self.pooled_squares
        if not (reliability.any() and squares.nnz):
            return np.zeros(len(theta))
        information = squares.T @ curvature_of_mu + 1e-300
        leverage = curvature_of_mu * (squares @ (reliability / information))
        slopes = _spread_slopes(self.problem.merged.law, self.objective.likelihood.mean_eta(theta))
        return slopes @ [x.T @ leverage for x in self.problem.x]


def _spread_slopes(law: Law, eta: np.ndarray) -> np.ndarray:
    """How fast the log of the components' interquartile range grows with each part of one eta."""
    if law.latent.is_count:
        return np.zeros(len(eta))
    shares, parts = law.split(eta + _DIFFERENCE * np.eye(len(eta) + 1, len(eta), -1))
    centred = replace(parts, location=np.zeros(1))
    quarter = np.log([0.25])
    spread = np.log(centred.quantile(quarter, True) - centred.quantile(quarter, False))
    slopes = (spread[1:] - spread[0]) @ shares[0] / _DIFFERENCE
    return np.nan_to_num(slopes, posinf=0.0, neginf=0.0)
