"""Each family as the textbooks give it, in mpmath and in SciPy. A new family adds one row."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from scipy import stats
from scipy.special import expit, logit


@dataclass(frozen=True)
class Textbook:
    """`tails(x, **parameters)` is (P(Y < x), P(Y >= x)), each to its own full precision."""

    typical: dict[str, float]
    extreme: dict[str, float]
    tails: Callable
    scipy: Callable

    def near(self, size):
        """Typical parameters, in a unit that puts the median near `size` (at most 0.4 of a top)."""
        values, twin = self.typical, self.scipy(**self.typical)
        (bottom, top), factor = twin.support(), size / twin.ppf(0.5)
        if top == 1:
            return {"mu": logit(min(size, 0.4)), "kappa": 4 / min(size, 0.4)}
        if bottom < 0:
            return values | {"mu": values["mu"] * factor, "sigma": values["sigma"] * factor}
        return values | {"mu": values["mu"] + np.log(factor)}


def _normal(z):
    return mp.ncdf(z), mp.ncdf(-z)


def _logistic(z):
    return 1 / (1 + mp.exp(-z)), 1 / (1 + mp.exp(z))


def _hazard(total):
    return -mp.expm1(-total), mp.exp(-total)


def _gamma(shape, x):
    if x < shape:
        below = mp.gammainc(shape, 0, x, regularized=True)
        return below, 1 - below
    above = mp.gammainc(shape, x, regularized=True)
    return 1 - above, above


def _beta(a, b, odds):
    if odds > a / b:
        return _beta(b, a, 1 / odds)[::-1]
    below = mp.betainc(a, b, 0, odds / (1 + odds), regularized=True)
    return below, 1 - below


def _t(z, nu):
    small = _beta(nu / 2, mp.mpf(0.5), nu / z**2)[0] / 2
    return (small, 1 - small) if z < 0 else (1 - small, small)


def _power(x, mu, sigma):
    return mp.exp((mp.log(x) - mu) / sigma)


TEXTBOOK = {
    "normal": Textbook(
        {"mu": 10.0, "sigma": 2.0},
        {"mu": -3e6, "sigma": 4e5},
        lambda x, mu, sigma: _normal((x - mu) / sigma),
        lambda mu, sigma: stats.norm(mu, sigma),
    ),
    "lognormal": Textbook(
        {"mu": 1.0, "sigma": 0.7},
        {"mu": -7.0, "sigma": 6.0},
        lambda x, mu, sigma: _normal((mp.log(x) - mu) / sigma),
        lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    ),
    "logistic": Textbook(
        {"mu": 10.0, "sigma": 1.2},
        {"mu": 2e-3, "sigma": 1e-4},
        lambda x, mu, sigma: _logistic((x - mu) / sigma),
        lambda mu, sigma: stats.logistic(mu, sigma),
    ),
    "loglogistic": Textbook(
        {"mu": 1.0, "sigma": 0.4},
        {"mu": 14.0, "sigma": 0.02},
        lambda x, mu, sigma: _logistic((mp.log(x) - mu) / sigma),
        lambda mu, sigma: stats.fisk(1 / sigma, scale=np.exp(mu)),
    ),
    "weibull": Textbook(
        {"mu": 1.0, "sigma": 0.6},
        {"mu": -6.0, "sigma": 5.0},
        lambda x, mu, sigma: _hazard(_power(x, mu, sigma)),
        lambda mu, sigma: stats.weibull_min(1 / sigma, scale=np.exp(mu)),
    ),
    "exponential": Textbook(
        {"mu": 1.0},
        {"mu": 15.0},
        lambda x, mu: _hazard(x / mp.exp(mu)),
        lambda mu: stats.expon(scale=np.exp(mu)),
    ),
    "gamma": Textbook(
        {"mu": 1.0, "alpha": 2.5},
        {"mu": -5.0, "alpha": 300.0},
        lambda x, mu, alpha: _gamma(alpha, alpha * x / mp.exp(mu)),
        lambda mu, alpha: stats.gamma(alpha, scale=np.exp(mu) / alpha),
    ),
    "t": Textbook(
        {"mu": 10.0, "sigma": 1.5, "nu": 5.0},
        {"mu": -1.0, "sigma": 30.0, "nu": 0.7},
        lambda x, mu, sigma, nu: _t((x - mu) / sigma, nu),
        lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    ),
    "dagum": Textbook(
        {"mu": 1.0, "sigma": 0.3, "p": 0.6},
        {"mu": 11.0, "sigma": 1.5, "p": 40.0},
        lambda x, mu, sigma, p: _hazard(p * mp.log1p(1 / _power(x, mu, sigma)))[::-1],
        lambda mu, sigma, p: stats.burr(1 / sigma, p, scale=np.exp(mu)),
    ),
    "singhmaddala": Textbook(
        {"mu": 1.0, "sigma": 0.5, "q": 2.0},
        {"mu": 11.0, "sigma": 0.1, "q": 0.05},
        lambda x, mu, sigma, q: _hazard(q * mp.log1p(_power(x, mu, sigma))),
        lambda mu, sigma, q: stats.burr12(1 / sigma, q, scale=np.exp(mu)),
    ),
    "gb2": Textbook(
        {"mu": 1.0, "sigma": 0.4, "p": 0.8, "q": 1.6},
        {"mu": 11.0, "sigma": 2.0, "p": 60.0, "q": 0.4},
        lambda x, mu, sigma, p, q: _beta(p, q, _power(x, mu, sigma)),
        lambda mu, sigma, p, q: _Power(stats.betaprime(p, q), np.exp(mu), sigma),
    ),
    "beta": Textbook(
        {"mu": -0.5, "kappa": 8.0},
        {"mu": -5.0, "kappa": 900.0},
        lambda x, mu, kappa: _beta(*(kappa * p for p in _logistic(mu)), x / (1 - x)),
        lambda mu, kappa: stats.beta(kappa * expit(mu), kappa * expit(-mu)),
    ),
    "poisson": Textbook(
        {"mu": 14.0},
        {"mu": 3000.0},
        lambda x, mu: _gamma(x, mu)[::-1],
        lambda mu: stats.poisson(mu),
    ),
    "negativebinomial": Textbook(
        {"mu": 14.0, "alpha": 3.0},
        {"mu": 400.0, "alpha": 0.3},
        lambda x, mu, alpha: _beta(alpha, x, alpha / mu),
        lambda mu, alpha: stats.nbinom(alpha, alpha / (alpha + mu)),
    ),
}
COUNTS = ("poisson", "negativebinomial")
CONTINUOUS = tuple(name for name in TEXTBOOK if name not in COUNTS)


@dataclass(frozen=True)
class _Power:
    """`scale * base ** power`, since SciPy has no GB2."""

    base: object
    scale: float
    power: float

    def _back(self, x):
        return (np.maximum(x, 0) / self.scale) ** (1 / self.power)

    def cdf(self, x):
        return self.base.cdf(self._back(x))

    def ppf(self, p):
        return self.scale * self.base.ppf(p) ** self.power

    def pdf(self, x):
        return self.base.pdf(self._back(x)) * self._back(x) / (self.power * x)

    def support(self):
        return 0.0, np.inf


def exact_logp(name, lower, upper, parameters):
    """The log probability of a range, or the log density at a point, at mpmath's precision."""
    row = TEXTBOOK[name]
    bottom, top = row.scipy(**row.typical).support()

    def tails(x):
        if x <= bottom or x >= top:
            return mp.mpf(x >= top), mp.mpf(x < top)
        return row.tails(x, **parameters)

    lower, upper, width = mp.mpf(lower), mp.mpf(upper), 1
    if name in COUNTS:
        upper += 1
    elif lower == upper:
        width = abs(lower) * mp.mpf(10) ** -30
        upper += width
    (below_lower, above_lower), (below_upper, above_upper) = tails(lower), tails(upper)
    mass = above_lower - above_upper if above_lower < below_upper else below_upper - below_lower
    return mp.log(mass / width)


def exact_gradient(name, lower, upper, parameters):
    """Its derivative in each parameter, by a step far below the precision of a float."""
    step, values = mp.mpf(10) ** -20, {key: mp.mpf(x) for key, x in parameters.items()}
    here = exact_logp(name, lower, upper, values)
    moved = (exact_logp(name, lower, upper, values | {key: values[key] + step}) for key in values)
    return float(here), [float((there - here) / step) for there in moved]
