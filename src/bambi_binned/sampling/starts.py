"""Where the answers suggest that a mixture's components lie.

Starts drawn from the priors seldom find a small, far component. These come from many quick fits
of normal components to the bins' midpoints, seeded far apart as in k-means++.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from bambi_binned.likelihood.law import Law
from bambi_binned.sampling.problem import Problem

_MOST_POINTS = 200
_TRIES_A_COMPONENT = 8
_STEPS_A_COMPONENT = 10


def suggested_starts(
    problem: Problem, fitted: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """At most `count` values of theta, best first. They keep the regression in `fitted`."""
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
