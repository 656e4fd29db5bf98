"""Where an answer lies in the distribution that the model gives its respondent.

The probability integral transform (PIT) of an answer falls evenly from F(lower) to F(upper), and
is uniform under a right model. Functions give values[draw, cell, kind] from eta[draw, cell, :].
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from bambi_binned.checks.categories import Categories
from bambi_binned.checks.respondents import Respondents
from bambi_binned.latent.distribution import Distribution
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import positions, responsibilities

DECILES = np.linspace(0, 1, 11)


def pit_average(
    law: Law,
    average: Callable[[np.ndarray, np.ndarray], np.ndarray],
    respondents: Respondents,
    eta: np.ndarray,
    log_slopes: np.ndarray | None,
) -> np.ndarray:
    """The expected value of functions of the PIT, given their `average` between two values."""
    if respondents.longest_run == 1:
        return average(*_transform(law, eta, respondents, log_slopes))
    lower, upper, log_chance = _possible_counts(law, respondents)
    counts = law.split(eta, respondents.trials)[1]
    chance = softmax(log_chance + _log_mass(counts, lower, upper), axis=-1)
    runs = [replace(respondents, lower=a, upper=b) for a, b in zip(lower.T, upper.T, strict=True)]
    values = np.stack([average(*_transform(law, eta, run)) for run in runs], axis=-2)
    return np.einsum("dsk,dskc->dsc", chance, values)


def decile_shares(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The part of each stretch that lies in each decile. A point lies in one."""
    low, width = low[..., None], np.maximum(high - low, 1e-300)[..., None]
    return np.diff(np.clip((DECILES[1:-1] - low) / width, 0, 1), prepend=0.0, append=1.0)


def legendre_means(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The means over each stretch of the polynomials of Neyman's smooth test, of degrees 1 to 4.

    They are orthonormal on (0, 1), and answer to location, spread, skew and tail weight.
    """
    first = low + high - 1
    square = first**2
    variance = (high - low) ** 2 / 3
    second = square + variance
    third = first * (square + 3 * variance)
    fourth = square * (square + 6 * variance) + 1.8 * variance**2
    means = (
        first,
        1.5 * second - 0.5,
        2.5 * third - 1.5 * first,
        (35 * fourth - 30 * second + 3) / 8,
    )
    return np.stack(means, axis=-1) * np.sqrt([3, 5, 7, 9])


def class_shares(
    law: Law,
    classes: Categories,
    respondents: Respondents,
    eta: np.ndarray,
    log_slopes: np.ndarray | None,
) -> np.ndarray:
    """The probability of each class of counts, given what was published."""
    lower, upper, log_chance = _possible_counts(law, respondents)
    counts = law.split(eta, respondents.trials)[1].map(lambda x: x[..., None])
    lower = np.maximum(lower[..., None], classes.lower)
    upper = np.minimum(upper[..., None], classes.upper)
    joint = log_chance[..., None] + _log_mass(counts, lower, upper)
    return softmax(logsumexp(joint, axis=-2), axis=-1)


def _possible_counts(
    law: Law, respondents: Respondents
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ranges as [cell, range], with the log probability that each is published as the count was."""
    lower, upper, published = (
        x[:, None] for x in (respondents.lower, respondents.upper, respondents.rounded)
    )
    if respondents.longest_run == 1:
        return lower, upper, np.zeros_like(lower)
    step = np.arange(respondents.longest_run)
    is_rounded = ~np.isnan(published)
    count = np.minimum(lower + step, upper)
    chance = law.chance_of_printing(count, published) * (lower + step <= upper)
    with np.errstate(divide="ignore"):
        log_chance = np.log(np.where(is_rounded, chance, step == 0))
    return np.where(is_rounded, count, lower), np.where(is_rounded, count, upper), log_chance


def _log_mass(counts: Distribution, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    log_mass = counts.between(counts.latent.axis.forward(lower), upper + 1).log_mass()
    return np.where(lower <= upper, log_mass, -np.inf)


def _transform(
    law: Law, eta: np.ndarray, respondents: Respondents, log_slopes: np.ndarray | None = None
) -> list[np.ndarray]:
    """The probability below each end of an answer. A point mass at zero counts as lowest."""
    shares, parts = law.split(eta, respondents.trials)
    lower = respondents.lower
    upper = respondents.upper

    def on_axis(lower: np.ndarray, upper: np.ndarray) -> list[np.ndarray]:
        ends = [end[None] for end in positions(law, lower, upper)]
        return [law.learned_axis(log_slopes).forward(end) for end in ends] if law.knots else ends

    ends = [end[..., None] for end in on_axis(lower, upper)]
    limits = law.limits(respondents.seen_above, respondents.seen_below)
    if law.is_truncated(*limits).any():
        bottom, top = on_axis(*limits)
        shares = responsibilities(law, shares, parts, bottom, top)
        below = list(map(parts.between(bottom[..., None], top[..., None]).share_below, ends))
    else:
        below = [parts.tails(end)[0] for end in ends]
    zero = law.zero_share(eta)
    is_zero = law.is_zero(lower, upper)
    low, high = (zero + (1 - zero) * (shares * x).sum(axis=-1) for x in below)
    return [np.where(is_zero, 0.0, low), np.where(is_zero, zero, high)]
