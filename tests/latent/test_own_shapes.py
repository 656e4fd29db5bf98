"""A user's shape, right or wrong."""

import math

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.latent.axis import IDENTITY

TABLE = np.array([0.5])


def tail(z, constants):
    return bb.Tail(1 if z > 0 else -1, 0.5, 0.5, log_factor=-abs(z))


def density(z, constants):
    return bb.LogDensity(-abs(z) - math.log(2), -math.copysign(1.0, z))


def test_ranges_points_and_quantiles_follow_from_two_functions():
    shape = bb.Shape(tail, density)
    lower, upper = [-np.inf, -1, 2, 900, 3], [0, 4, 2, np.inf, 3 + 1e-10]
    got = bb.log_probability(bb.Latent("laplace", shape, IDENTITY), lower, upper, mu=0, sigma=1)
    narrow = stats.laplace.pdf(3) * (upper[-1] - 3)
    expected = np.log([0.5, np.ptp(stats.laplace.cdf([-1, 4])), stats.laplace.pdf(2), 0.5, narrow])
    np.testing.assert_allclose(got, expected - [0, 0, 0, 900, 0])
    assert shape.quantile(np.log(0.1), True, 0, 0) == pytest.approx(stats.laplace.isf(0.1))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_reading_past_a_table_gives_nan():
    def careless(z, constants):
        return bb.Tail(1.0, TABLE[int(z)], 0.5)

    latent = bb.Latent("careless", bb.Shape(careless, density), IDENTITY)
    assert np.isnan(bb.log_probability(latent, 5, 6, mu=0, sigma=1))


def test_a_function_that_writes_its_result_is_refused():
    with pytest.raises(TypeError, match=r"takes \(z, constants\) and returns a bb.Tail"):
        bb.Shape(lambda z, k, out: None, density)


def test_an_axis_given_by_name_is_refused():
    with pytest.raises(TypeError, match="axis must be IDENTITY, LOG or LOGIT"):
        bb.Latent("loglaplace", bb.Shape(tail, density), "log")


def test_predictions_have_their_location_though_the_shape_can_draw():
    shape = bb.Shape(tail, density, draw=lambda rng, a, b: rng.laplace(size=a.shape))
    family = bb.Binned(latent=bb.Latent("laplace", shape, IDENTITY))
    data = pd.DataFrame({"y": np.random.default_rng(0).laplace(100, 1, 200)})
    model = bmb.Model("interval(y, y) ~ 1", data, family=family)
    idata = bb.fit(model, chains=1, random_seed=0, progressbar=False)
    model.predict(idata, kind="response")
    (predicted,) = idata["posterior_predictive"].data_vars.values()
    assert predicted.median().item() == pytest.approx(100, abs=1)
