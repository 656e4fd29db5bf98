"""Random hidden values and answers."""

import numpy as np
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
    table = law.table(lower, np.where(zero, top, np.minimum(upper, top)))
    return table[..., 0], table[..., 1]


def draw_between(
    law: Law, eta: np.ndarray, lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A hidden value for each eta[..., parameter], given that it lies between the bounds."""
    low, high = positions(law, lower, upper)
    shares, parts = law.split(eta)
    component = choose(responsibilities(law, shares, parts, low, high), rng)[..., None]
    chosen = parts.map(lambda x: np.take_along_axis(x, component, axis=-1)[..., 0])
    value = law.latent.axis.backward(chosen.between(low, high).draw(rng))
    # The way to the axis and back can round a value just past its bound.
    value = np.clip(value, lower, upper)
    if law.has_zero:
        unknown = np.isinf(lower) & np.isinf(upper)
        value[unknown & (rng.random(value.shape) < law.zero_share(eta))] = 0.0
    return value


def draw_hidden(law: Law, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A hidden value for each eta[..., parameter]."""
    if draw := law.latent.shape.draw:
        parts = law.split(eta)[1]
        return draw(rng, parts.a, parts.b)[..., 0].astype(float)
    return draw_between(law, eta, np.array(-np.inf), np.array(np.inf), rng)
