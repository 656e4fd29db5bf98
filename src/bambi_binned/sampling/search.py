"""The search for the posterior's modes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from bambi_binned.likelihood.law import Law
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.curvature import Objective
from bambi_binned.sampling.prior_table import typical
from bambi_binned.sampling.problem import Problem

_MOST_STEPS = 60
_MOST_HALVINGS = 30
_LONGEST_STEP = 2.0
"""In a log slope, or a parameter with a log or logit link."""
_NEAR = 3.0
_LEAST_ODDS = 1e-4
_DIFFERENCE = 1e-5

_MOST_POINTS = 200
_TRIES_A_COMPONENT = 8
_STEPS_A_COMPONENT = 10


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
            climb_from(_suggested_starts(problem, fitted, components, rng))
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


def _suggested_starts(
    problem: Problem, fitted: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """At most `count` values of theta, best first. They keep the regression in `fitted`.

    Starts drawn from the priors seldom find a small, far component. These come from many quick fits
    of normal components to the bins' midpoints, seeded far apart as in k-means++.
    """
    law = problem.merged.law
    moves_mu = abs(problem.x[0]).sum(axis=0) > 0
    theta = np.where(moves_mu, fitted, problem.start)
    eta = problem.eta(theta)
    average = eta.mean(axis=0)
    points, within, mass = _midpoints(problem, eta[:, 0] - average[0])
    if len(points) <= law.components:
        return
    means, spreads, shares = _normal_fits(law, points, within, mass, rng)
    tried: list[np.ndarray] = []
    for mean, spread, share in zip(means, spreads, shares, strict=True):
        if len(tried) < count and all((np.abs(mean - x) > spread / 2).any() for x in tried):
            tried.append(mean)
            wanted = _as_eta(law, average, mean, spread, share)
            yield theta + (wanted - average) @ problem.levels


def _midpoints(problem: Problem, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers less their pattern's shift: position, variance within the bin, and share."""
    law = problem.merged.law
    answers = problem.answers
    lower = law.latent.axis.forward(answers.lower)
    upper = law.latent.axis.forward(answers.upper)
    kept = (answers.mass > 0) & (np.isfinite(lower) | np.isfinite(upper))
    kept &= ~law.is_zero(answers.lower, answers.upper)
    lower = lower[kept]
    upper = upper[kept]
    weight = answers.mass[kept]
    if not kept.any():
        return lower, lower, weight
    width = upper - lower
    closed = width[np.isfinite(width)]
    width[np.isinf(width)] = np.median(closed) if len(closed) else 0.0
    middle = np.where(np.isinf(lower), upper - width / 2, lower + width / 2)
    middle -= shift[problem.design.pattern[answers.row[kept]]]
    step = np.ptp(middle) / _MOST_POINTS or 1.0
    place = np.unique(np.round((middle - middle.min()) / step), return_inverse=True)[1]
    mass = np.bincount(place, weight)
    points = np.bincount(place, weight * middle) / mass
    within = np.bincount(place, weight * (width**2 + step**2) / 12) / mass
    return points, within, mass / mass.sum()


def _normal_fits(
    law: Law, points: np.ndarray, within: np.ndarray, mass: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Means, standard deviations and shares as [try, component], by EM. The best try is first."""
    tries = _TRIES_A_COMPONENT * law.components
    seeds = []
    nearest = np.full((tries, len(points)), np.ptp(points) ** 2)
    for _ in range(law.components):
        odds = (mass * nearest).cumsum(axis=1)
        seeds.append(points[(odds < rng.random((tries, 1)) * odds[:, -1:]).sum(axis=1)])
        nearest = np.minimum(nearest, (points - seeds[-1][:, None]) ** 2)
    squares = (points - np.sort(seeds, axis=0).T[..., None]) ** 2
    density = (squares == squares.min(axis=1, keepdims=True)) + 1e-6
    for _ in range(_STEPS_A_COMPONENT * law.components):
        claimed = density * (mass / density.sum(axis=1, keepdims=True))
        share = claimed.sum(axis=-1)
        mean = claimed @ points / share
        squares = (points - mean[..., None]) ** 2 + within
        total = (claimed * squares).sum(axis=-1)
        variance = total.sum(axis=1, keepdims=True) if law.shared_dispersion else total / share
        height = share / np.sqrt(variance)
        density = height[..., None] * np.exp(squares / (-2 * variance[..., None])) + 1e-100
    best = np.argsort(-np.log(density.sum(axis=1)) @ mass)
    results = np.broadcast_arrays(mean, np.sqrt(variance), share)
    return tuple(np.take_along_axis(x, mean.argsort(axis=1), 1)[best] for x in results)


def _as_eta(
    law: Law, usual: np.ndarray, mean: np.ndarray, spread: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """The parameters of such components. Shapes and the share of zeros stay as usual."""
    values = dict(zip(law.links, usual, strict=True)) | {"mu": mean[0]}
    for c, parameters in enumerate(law.component_parameters):
        for own in parameters:
            if own.role == "scale":
                values[own.name] = np.log(spread[c])
            elif own.match:
                values[own.name] = own.match(mean[c], spread[c])
        if c:
            values[f"gap{c + 1}"] = np.log(max(mean[c] - mean[c - 1], spread[c] / 10))
            values[f"share{c + 1}"] = logit(np.clip(share[c] / share[: c + 1].sum(), 1e-4, 0.9999))
    return np.array(list(values.values()))
