"""Intervals for the respondents' own values, against imputing every one of them."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb
from bambi_binned.api.distributions import distributions

from .reference import fit_at

EDGES = np.array([0, 3, 10, 30, np.inf])


def survey(size, jitter=0.0):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=size)
    code = np.digitize(rng.lognormal(1.5 + x, 0.9), EDGES[1:-1])
    shift = 1 + jitter * rng.random(size)
    return pd.DataFrame({"x": x, "lower": EDGES[code] * shift, "upper": EDGES[code + 1] * shift})


def gini(values):
    return (2 * values.rank() - len(values) - 1).mul(values).sum() / (len(values) * values.sum())


@pytest.mark.parametrize(("size", "jitter"), [(15, 0), (400, 0), (400, 0.1)])
def test_the_spread_is_that_of_imputed_values(size, jitter):
    family = bb.Binned(latent="lognormal")
    model = bmb.Model("interval(lower, upper) ~ x", survey(size, jitter), family=family)
    idata = fit_at(model, 4000, 0.02, Intercept=1.5, x=1.0, sigma=0.9)
    imputed = bb.impute(model, idata, 8000, random_seed=1)
    slow = {"median": imputed.median(), "mean": imputed.mean(), "gini": gini(imputed)}
    table = bb.summarize(model, idata, stats=list(slow), of="sample", draws=8000).set_index(
        "statistic"
    )
    for name, draws in slow.items():
        expected = draws.quantile([0.5, 0.05, 0.95]).to_numpy()
        found = table.loc[name, ["estimate", "lower", "upper"]].to_numpy(float)
        np.testing.assert_allclose(found, expected, atol=0.08 * np.ptp(expected))


def test_extrapolation_goes_by_each_waves_own_scale():
    waves = [("old", 0, 2), ("old", 2, 4), ("old", 4, np.inf)]
    waves += [("new", 0, 1), ("new", 1, 40), ("new", 40, np.inf)]
    table = pd.DataFrame(waves, columns=["wave", "lower", "upper"])
    model = bmb.Model("interval(lower, upper) ~ 1", table, family=bb.Binned(latent="lognormal"))
    idata = fit_at(model, Intercept=1.0, sigma=0.9)
    # These quantiles are 1.5 and 8.6.
    found = bb.summarize(model, idata, "wave", ["q25", "q90"])
    assert found.groupby("wave").extrapolated.agg(list).to_dict() == {"new": [0, 0], "old": [1, 1]}


def test_the_largest_groups_of_a_plot_keep_the_error_of_their_mix():
    data = survey(60).assign(g=np.repeat(["a", "b", "c"], [30, 20, 10]))
    model = bmb.Model("interval(lower, upper) ~ x + g", data, family=bb.Binned(latent="lognormal"))
    idata = fit_at(model, 500, Intercept=1.0, x=3.0, g=0.0, sigma=0.5)
    some, every = (distributions(model, idata, "g", "cdf", most, 0.9).fitted[0] for most in (2, 3))
    widest = [(curve.upper - curve.lower).max() for curve in (some, every)]
    assert widest == pytest.approx([2 * 1.645 * 0.5 / np.sqrt(31)] * 2, rel=0.15)
