import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

import bambi_binned as bb

inf = np.inf
LOWER, UPPER = np.array([0, 1, 2.5, 4, -inf, 0]), np.array([1, 4, 2.5, inf, 2, inf])


def test_arguments_broadcast_and_scalars_give_a_scalar():
    mu = np.array([[0.0], [1.0], [2.0]])
    got = bb.log_probability("lognormal", [0, 1], [1, inf], mu=mu, sigma=2)
    np.testing.assert_allclose(got, stats.norm.logcdf([-1, 1] * mu / 2))
    assert isinstance(bb.log_probability("normal", 0, 1, mu=0, sigma=1), float)
    assert bb.log_probability("normal", [], [], mu=0, sigma=1).shape == (0,)


def test_equal_bounds_give_the_density_in_the_units_of_the_bounds():
    got = bb.log_probability("weibull", 250, 250, mu=np.log(100), sigma=0.5)
    assert got == pytest.approx(stats.weibull_min(2, scale=100).logpdf(250))


def test_counts_include_both_ends_and_only_whole_numbers():
    twin = stats.poisson(4)
    got = bb.log_probability("poisson", [0, 3, 2.5, -inf, 6], [5, 3, 4.5, 0, inf], mu=4)
    expected = [twin.cdf(5), twin.pmf(3), twin.pmf([3, 4]).sum(), twin.pmf(0), twin.sf(5)]
    np.testing.assert_allclose(np.exp(got), expected)


@pytest.mark.parametrize(
    ("latent", "lower", "upper", "parameters"),
    [
        ("lognormal", -3, 0, {"mu": 0, "sigma": 1}),
        ("lognormal", -1, -1, {"mu": 0, "sigma": 1}),
        ("normal", inf, inf, {"mu": 0, "sigma": 1}),
        ("beta", 1, 2, {"mu": 0, "kappa": 3}),
        ("poisson", 2.2, 2.8, {"mu": 3}),
        ("poisson", -4, -1, {"mu": 3}),
        ("poisson", inf, inf, {"mu": 3}),
    ],
)
def test_a_range_outside_the_support_is_impossible(latent, lower, upper, parameters):
    assert bb.log_probability(latent, lower, upper, **parameters) == -inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lower": 2}, "lower bound 2 is above its upper bound 1. Swap"),
        ({"upper": np.nan}, "`upper` holds NaN.*inf"),
        ({"sigma": 0}, "`sigma` must be positive"),
        ({"nu": 3}, "takes the parameters mu, sigma, but got: mu, sigma, nu"),
        ({"lower": "low"}, "`lower` must be numbers"),
        ({"mu": inf}, "`mu` must be finite"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bb.log_probability("normal", **{"lower": 0, "upper": 1, "mu": 0, "sigma": 1} | arguments)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "NUMBA"])
def test_graphs_give_the_same_values_and_their_gradient(mode):
    weights = np.arange(1.0, 7)

    def logp(x):
        return bb.log_probability("gb2", LOWER, UPPER, mu=x[0], sigma=x[1], p=x[2], q=x[3])

    x, point = pt.dvector(), np.array([0.7, 0.5, 1.3, 2.0])
    outputs = [logp(x), pytensor.grad(logp(x) @ weights, x)]
    values, gradient = pytensor.function([x], outputs, mode=mode)(point)
    np.testing.assert_allclose(values, logp(point), atol=1e-14)
    np.testing.assert_allclose(gradient, approx_fprime(point, lambda x: logp(x) @ weights), 1e-5)


def test_it_serves_a_hand_written_model_with_bounds_as_data():
    with pm.Model() as model:
        lower, upper = pm.Data("lower", LOWER), pm.Data("upper", UPPER)
        logp = bb.log_probability(
            "lognormal", lower, upper, mu=pm.Flat("mu"), sigma=pm.Flat("sigma")
        )
        pm.Potential("answers", logp)
    function = model.compile_logp(mode="FAST_COMPILE")
    expected = bb.log_probability("lognormal", LOWER, UPPER, mu=1, sigma=2).sum()
    assert function({"mu": 1.0, "sigma": 2.0}) == pytest.approx(expected)
    assert function({"mu": 1.0, "sigma": -2.0}) == -inf


def test_a_bound_cannot_be_a_parameter():
    cut = pt.dscalar()
    with pytest.raises(pytensor.gradient.NullTypeGradError, match="Bounds must be data"):
        pytensor.grad(bb.log_probability("normal", 0, cut, mu=0, sigma=1), cut)
