"""Random hidden values and answers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from bambi_binned.latent.distribution import Distribution
from bambi_binned.likelihood.law import Law


def choose(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw of a position along the last axis, in proportion to `probabilities`."""
    running = np.cumsum(probabilities, axis=-1)
    share = rng.random((*running.shape[:-1], 1))
    return (running[..., :-1] <= share * running[..., -1:]).sum(axis=-1)


def responsibilities(
    law: Law, shares: np.ndarray, parts: Distribution, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """The probability of each component, given a value between bounds on the family's axis."""
    if law.components == 1:
        return shares
    lower, upper = lower[..., None], upper[..., None]
    log_mass = parts.between(lower, upper).log_mass()
    if (point := np.isinf(log_mass).all(axis=-1, keepdims=True)).any():
        log_mass = np.where(point, parts.log_density(np.where(point, lower, 0.0)), log_mass)
    with np.errstate(divide="ignore"):
        return softmax(np.log(shares) + log_mass, axis=-1)


def positions(law: Law, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on the family's axis. A non-answer, and the point mass, become the whole support."""
    bottom, top = law.bounds()
    zero = law.is_zero(lower, upper)
    lower = np.where(zero, bottom, np.maximum(lower, bottom))
    low, high, _width = law.on_axis(lower, np.where(zero, top, np.minimum(upper, top)))
    return low, high


def draw_between(
    law: Law,
    eta: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    rng: np.random.Generator,
    log_slopes: np.ndarray | None = None,
    trials: ArrayLike | None = None,
    seen_above: ArrayLike = -np.inf,
    seen_below: ArrayLike = np.inf,
) -> np.ndarray:
    """A hidden value for each eta[..., parameter], given that it lies between the bounds.

    The leading axes of `log_slopes[..., K]` are the first of eta's. All else broadcasts.
    """
    is_unknown = np.isinf(lower) & np.isinf(upper)
    is_zero = law.is_zero(lower, upper)
    bottom, top = law.limits(seen_above, seen_below)
    lower = np.maximum(lower, bottom)
    upper = np.minimum(upper, top)
    low, high = positions(law, *(np.where(is_zero, 0.0, end) for end in (lower, upper)))
    if law.knots:
        axis = law.learned_axis(log_slopes)
        low, high = (axis.forward(np.array(end, ndmin=eta.ndim - 1)) for end in (low, high))
    shares, parts = law.split(eta, trials)
    component = choose(responsibilities(law, shares, parts, low, high), rng)[..., None]
    chosen = parts.map(lambda x: np.take_along_axis(x, component, axis=-1)[..., 0])
    position = chosen.between(low, high).draw(rng)
    value = law.latent.axis.backward(axis.backward(position) if law.knots else position)
    # The way to the axis and back can round a value just past its bound.
    value = np.clip(value, lower, upper)
    if law.has_zero:
        is_zero = is_zero | (is_unknown & (rng.random(value.shape) < law.zero_share(eta)))
        value = np.where(is_zero, 0.0, value)
    return value


def draw_hidden(
    law: Law,
    eta: np.ndarray,
    rng: np.random.Generator,
    log_slopes: np.ndarray | None = None,
    trials: ArrayLike | None = None,
    seen_above: ArrayLike = -np.inf,
    seen_below: ArrayLike = np.inf,
) -> np.ndarray:
    """A hidden value for each eta[..., parameter], among those that can be seen."""
    is_truncated = law.is_truncated(*law.limits(seen_above, seen_below)).any()
    if law.latent.is_count and law.latent.shape.draw and not is_truncated:
        return law.split(eta, trials)[1].draw_count(rng)[..., 0]
    whole = np.array(-np.inf), np.array(np.inf)
    return draw_between(law, eta, *whole, rng, log_slopes, trials, seen_above, seen_below)
