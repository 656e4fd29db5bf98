"""What every latent family must do."""

import json
from dataclasses import replace
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

import bambi_binned as bb
from bambi_binned.latent import LATENTS
from bambi_binned.latent.record import MU, SIGMA
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Cells
from bambi_binned.likelihood.simulation import draw_between, draw_hidden

from .textbook import CONTINUOUS, COUNTS, TEXTBOOK, exact_gradient, exact_logp

every_family = pytest.mark.parametrize("name", TEXTBOOK)
both_regimes = pytest.mark.parametrize("regime", ["typical", "extreme"])


def kernel(name, lower, upper, parameters):
    """The log probability, and its gradient in the parameters on their natural scale."""
    law, cells = Law(LATENTS[name]), Cells.of(np.zeros(1, int), lower, upper)
    logp, gradient, _ = Kernel(law, cells, 1).evaluate(law.eta(parameters)[None], weight=1.0)
    slopes = [parameters[key] if link == "log" else 1.0 for key, link in law.links.items()]
    return (logp + law.log_jacobian(cells.lower, cells.upper)).item(), gradient[0] / slopes


def sizes(name, parameters):
    """What makes each derivative free of units: the parameter, or for a location its scale."""
    law = Law(LATENTS[name])
    scale = parameters.get("sigma", 1.0)
    return np.array(
        [parameters[key] if link == "log" else scale for key, link in law.links.items()]
    )


def error(got, expected):
    return np.max(np.abs(np.subtract(got, expected)) / np.maximum(1, np.abs(expected)))


def ranges(name, parameters):
    """The body, both tails, far beyond them, open ends, narrow bins and exact values."""
    twin = TEXTBOOK[name].scipy(**parameters)
    bottom, top = twin.support()
    rare, low, middle, high, great = twin.ppf([1e-9, 0.2, 0.45, 0.9, 1 - 1e-9])
    if name in COUNTS:
        far = 40 * great
        edges = [0, rare, low, middle, high, great, far, far + 30, top]
        more = [(0, 0), (0, 5), (1, 40), (middle, middle), (far, far + 3), (low, top)]
    else:
        reach = 12 * (great - rare)
        near = rare - reach if bottom < 0 else rare * min(1e-9, (rare / great) ** 2)
        far = great + reach if top > 1 else 1 - 1e-13
        edges = [bottom, near, rare, low, middle, high, great, far, top]
        more = [(bottom, high), (low, top), (middle, middle), (far, far), (near, near)]
        more += [(x, x + abs(x) * width) for x in (rare, middle, high) for width in (1e-11, 1e-5)]
    return [*pairwise(edges), *more]


def test_every_family_has_a_row():
    # The families with trials are in test_binomials.py.
    assert set(TEXTBOOK) == {name for name in LATENTS if not LATENTS[name].shape.has_trials}


@every_family
@both_regimes
def test_values_and_gradients_agree_with_mpmath(name, regime):
    parameters = getattr(TEXTBOOK[name], regime)
    size = sizes(name, parameters)
    for lower, upper in ranges(name, parameters):
        with mp.workdps(80):
            logp, gradient = exact_gradient(name, lower, upper, parameters)
        got, got_gradient = kernel(name, lower, upper, parameters)
        assert error(got, logp) < 1e-9, (lower, upper)
        assert error(got_gradient * size, gradient * size) < 1e-8, (lower, upper)


def _burr(a, b, **shapes):
    return {"mu": np.log(b), "sigma": 1 / a} | shapes


# The oracle's families, and our parameters in terms of theirs.
ORACLE = {
    "normal": ("normal", dict),
    "lognormal": ("lognormal", dict),
    "logistic": ("logistic", lambda mu, s: {"mu": mu, "sigma": s}),
    "loglogistic": ("loglogistic", lambda shape, scale: _burr(shape, scale)),
    "weibull": ("weibull", lambda shape, scale: _burr(shape, scale)),
    "exponential": ("exponential", lambda rate: {"mu": -np.log(rate)}),
    "gamma": ("gamma", lambda shape, rate: {"mu": np.log(shape / rate), "alpha": shape}),
    "studentt": ("t", lambda nu, mu, sigma: {"mu": mu, "sigma": sigma, "nu": nu}),
    "beta": ("beta", lambda a, b: {"mu": np.log(a / b), "kappa": a + b}),
    "dagum": ("dagum", _burr),
    "singhmaddala": ("singhmaddala", _burr),
    "gb2": ("gb2", _burr),
    "poisson": ("poisson", dict),
    "negbin": ("negativebinomial", dict),
}


@pytest.mark.parametrize("family", ORACLE)
def test_values_and_gradients_agree_with_the_oracle(family, reference_data):
    cases = json.loads(reference_data("interval_oracle.json").read_text())["cases"]
    cases = [case for case in cases if case["family"] == family]
    name, convert = ORACLE[family]
    assert len(cases) > 20
    for case in cases:
        theirs, bounds = case["params"], (float(case["lower"]), float(case["upper"]))
        ours = convert(**theirs)
        assert error(bb.log_probability(name, *bounds, **ours), float(case["logp"])) < 1e-8, case
        gradient = kernel(name, *bounds, ours)[1]
        for key, value in theirs.items():
            is_location = key == "mu" and name not in COUNTS
            size = theirs.get("sigma", theirs.get("s")) if is_location else value
            # A complex step gives the derivative of the conversion to full precision.
            moved = convert(**theirs | {key: value + 1e-30j * size})
            slope = gradient @ np.imag([moved[own] for own in Law(LATENTS[name]).links]) * 1e30
            assert error(slope, float(case["grad"][key]) * size) < 1e-8, (case, key)


def bins(name, parameters, shares):
    twin = TEXTBOOK[name].scipy(**parameters)
    edges = np.array([-np.inf, *np.unique(twin.ppf(shares)), np.inf])
    return edges[:-1] + (name in COUNTS), edges[1:], twin


@every_family
@both_regimes
def test_bins_sum_to_one_and_agree_with_scipy(name, regime):
    parameters = getattr(TEXTBOOK[name], regime)
    lower, upper, twin = bins(name, parameters, [1e-4, 0.05, 0.3, 0.5, 0.51, 0.8, 0.999])
    law = Law(LATENTS[name])
    # Neighbouring bins share the work at their edges here, and not in bb.log_probability.
    together = bin_probabilities(law, lower, upper, law.eta(parameters))
    apart = np.exp(bb.log_probability(name, lower, upper, **parameters))
    assert together.sum() == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(together, apart, rtol=1e-12)
    np.testing.assert_allclose(together[:-1].cumsum(), twin.cdf(upper[:-1]), rtol=1e-8)


@every_family
@both_regimes
def test_draws_match_the_probabilities(name, regime):
    parameters, law = getattr(TEXTBOOK[name], regime), Law(LATENTS[name])
    lower, upper, _ = bins(name, parameters, [0.002, 0.05, 0.3, 0.5, 0.8, 0.95, 0.998])
    eta = law.eta(parameters)
    hidden = draw_hidden(law, np.tile(eta, (20_000, 1)), np.random.default_rng(1))
    counts = np.bincount(np.searchsorted(upper, hidden), minlength=len(upper))
    expected = len(hidden) * bin_probabilities(law, lower, upper, eta)
    assert stats.chisquare(counts, expected).pvalue > 1e-3


@every_family
def test_draws_inside_a_bin_follow_the_distribution_however_unlikely_the_bin(name):
    parameters, law = TEXTBOOK[name].typical, Law(LATENTS[name])
    eta, rng = np.tile(law.eta(parameters), (1000, 1)), np.random.default_rng(2)
    for lower, upper in ranges(name, parameters)[1:7]:
        hidden = draw_between(law, eta, np.array(lower), np.array(upper), rng)
        assert lower <= hidden.min() <= hidden.max() <= upper
        cut = np.sort(hidden)[500]
        with mp.workdps(50):
            part, whole = (exact_logp(name, lower, end, parameters) for end in (cut, upper))
        assert np.mean(hidden <= cut) == pytest.approx(float(mp.exp(part - whole)), abs=0.06)


@pytest.mark.parametrize("name", CONTINUOUS)
@both_regimes
def test_quantiles_invert_the_tails(name, regime):
    law = Law(LATENTS[name])
    parts = law.split(law.eta(getattr(TEXTBOOK[name], regime)))[1]
    log_p = -np.geomspace(0.7, 300, 25)
    for side in (0, 1):
        position = parts.quantile(log_p, np.full(len(log_p), bool(side)))
        np.testing.assert_allclose(parts.log_tails(position)[side], log_p, rtol=1e-8)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_tails_and_density_agree_with_scipy(name):
    parameters, law = TEXTBOOK[name].typical, Law(LATENTS[name])
    twin, axis = TEXTBOOK[name].scipy(**parameters), law.latent.axis
    shares = np.array([0.001, 0.3, 0.5, 0.99])
    values = twin.ppf(shares)
    parts = law.split(law.eta(parameters))[1]
    below, above, density = parts.tails(axis.forward(values))
    np.testing.assert_allclose([below, above], [shares, 1 - shares], rtol=1e-8)
    np.testing.assert_allclose(density * np.exp(axis.log_slope(values)), twin.pdf(values))
    np.testing.assert_allclose(np.exp(parts.log_density(axis.forward(values))), density)


@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "beta"])
def test_the_tail_index_is_the_power_at_which_the_upper_tail_falls(name):
    parameters, law = TEXTBOOK[name].typical, Law(LATENTS[name])
    with mp.workdps(50):
        near, far = (exact_logp(name, x, np.inf, parameters) for x in (1e30, 1e31))
    power = float(near - far) / np.log(10)
    index = law.split(law.eta(parameters))[1].tail_index().item()
    assert index == (np.inf if power > 100 else pytest.approx(power))


@every_family
def test_wild_parameters_give_no_false_probability(name):
    """A sampler's first steps go anywhere. NaN or -inf is rejected; more than 1 would trap it."""
    law, rng = Law(LATENTS[name]), np.random.default_rng(3)
    lower, upper, _ = bins(name, TEXTBOOK[name].typical, [0.1, 0.5, 0.9])
    eta = rng.normal(size=(3000, 1, len(law.links))) * rng.choice([3, 15, 200], (3000, 1, 1))
    logp = Kernel(law, Cells.of(np.zeros(len(lower), int), lower, upper), 1).evaluate(eta).logp
    assert not (logp > 1e-6).any()
    assert np.isfinite(logp[np.abs(eta).max(axis=(1, 2)) < 3]).all()


def test_the_logit_axis_runs_to_its_top():
    axis = LATENTS["beta"].axis
    np.testing.assert_allclose(axis.forward(np.array([0, 0.2, 1])), logit([0, 0.2, 1]))


@pytest.mark.parametrize("spelling", ["Log-Normal", "log normal", "LOGNORMAL", "log_normal"])
def test_a_name_is_found_whatever_its_case_and_spacing(spelling):
    found = bb.log_probability(spelling, 1, 2, mu=0, sigma=1)
    assert found == bb.log_probability("lognormal", 1, 2, mu=0, sigma=1)


@pytest.mark.parametrize(("wrong", "right"), [("lognromal", "lognormal"), ("gaussian", "normal")])
def test_a_misspelt_name_gets_the_nearest(wrong, right):
    with pytest.raises(ValueError, match=f"'{wrong}'. Did you mean '{right}'"):
        bb.log_probability(wrong, 1, 2, mu=0, sigma=1)


@pytest.mark.parametrize("parameters", [(), (SIGMA, MU), (MU, SIGMA, bb.Parameter("tau", "scale"))])
def test_parameters_that_the_kernel_could_not_tell_apart_are_refused(parameters):
    with pytest.raises(ValueError, match="must start with mu, and each needs its own"):
        replace(LATENTS["normal"], parameters=parameters)
