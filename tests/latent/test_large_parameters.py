"""Huge counts and shape parameters, against mpmath's quadrature of the density."""

import mpmath as mp
import numpy as np
import pytest

import bambi_binned as bb
from bambi_binned.latent import LATENTS
from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Cells

# In standard deviations from the mean. The last is narrow enough for its tails to cancel.
RANGES = [(-1, 0.5), (0.01, 2), (-9, -7), (6, 6.5), (1, 1.00005)]


def log_poisson(k, mu):
    return k * mp.log(mu) - mu - mp.loggamma(k + 1)


def log_gamma(x, mu, alpha):
    return log_poisson(alpha - 1, alpha * x / mp.exp(mu)) + mp.log(alpha) - mu


def log_negative_binomial(k, mu, alpha):
    ways = mp.loggamma(k + alpha) - mp.loggamma(alpha) - mp.loggamma(k + 1)
    return ways - alpha * mp.log1p(mu / alpha) - k * mp.log1p(alpha / mu)


def exact(log_density, lower, upper, is_count, parameters):
    def density(x):
        return mp.exp(log_density(x, *parameters) - peak)

    lower, upper = mp.mpf(lower) - is_count / 2, mp.mpf(upper) + is_count / 2
    peak = log_density(lower, *parameters)
    total = mp.quad(density, [lower, upper], method="gauss-legendre", maxdegree=4)
    if is_count:
        # Euler and Maclaurin's correction turns the integral into the sum.
        total -= (mp.diff(density, upper) - mp.diff(density, lower)) / 24
    return peak + mp.log(total)


@pytest.mark.parametrize(
    ("name", "log_density", "parameters", "mean", "deviation"),
    [
        ("gamma", log_gamma, [0.0, 100.5], 1.0, 0.1),
        ("gamma", log_gamma, [0.0, 1e12], 1.0, 1e-6),
        ("poisson", log_poisson, [1e8], 1e8, 1e4),
        ("poisson", log_poisson, [1e12], 1e12, 1e6),
        ("negativebinomial", log_negative_binomial, [1e12, 3.0], 1e12, 1e11),
        ("negativebinomial", log_negative_binomial, [1e8, 1e7], 1e8, 3e4),
    ],
)
def test_values_and_gradients(name, log_density, parameters, mean, deviation):
    law = Law(LATENTS[name])
    is_count = law.latent.is_count
    lower, upper = (mean + deviation * np.array(RANGES)).T
    if is_count:
        lower, upper = lower.round(), upper.round()
    eta = law.eta(dict(zip(law.links, parameters, strict=True)))
    cells = Cells.of(np.arange(len(lower)), lower, upper)
    got = Kernel(law, cells, len(cells)).evaluate(np.tile(eta, (len(cells), 1)), weight=1.0)

    def at(point, bounds):
        natural = [
            mp.exp(x) if link == "log" else x
            for x, link in zip(point, law.links.values(), strict=True)
        ]
        return exact(log_density, *bounds, is_count, natural)

    with mp.workdps(45):
        point, step = np.array([mp.mpf(x) for x in eta]), mp.mpf(10) ** -19
        for cell, bounds in enumerate(zip(lower, upper, strict=True)):
            here = at(point, bounds)
            slopes = [(at(point + step * row, bounds) - here) / step for row in np.eye(len(eta))]
            # One rounding of log(mu) moves a Poisson with mean 1e12 by 4e-9 standard deviations.
            assert got.logp[cell] == pytest.approx(float(here), rel=1e-8), bounds
            assert got.d_eta[cell] == pytest.approx(np.array(slopes, float), rel=1e-7, abs=1e-7)


def test_log_probability_is_finite_at_a_trillion():
    below = bb.log_probability("gamma", 0, 1, mu=0, alpha=1e12)
    at_most = bb.log_probability("poisson", 0, 1e12, mu=1e12)
    assert [below, at_most] == pytest.approx([np.log(0.5)] * 2, abs=1e-5)


@pytest.mark.parametrize("mu", [1e-200, 1e40, 1e200])
def test_a_run_whose_terms_overflow_or_underflow(mu):
    with mp.workdps(30):
        expected = mp.log(mp.fsum(mp.exp(log_poisson(k, mp.mpf(mu))) for k in range(2, 30)))
    assert bb.log_probability("poisson", 2, 29, mu=mu) == pytest.approx(float(expected), rel=1e-12)
