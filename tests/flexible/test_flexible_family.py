"""The default family on shapes that no named family has."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec


def fit_table(edges, cdf, people=20_000, **options):
    """The expected counts of a distribution."""
    scale = bb.Bins.from_edges(edges, unit=options.pop("unit", None))
    table = pd.DataFrame({"bin": scale.labels, "n": np.round(people * np.diff(cdf(edges)))})
    model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(scale, **options))
    return model, bb.fit(model, random_seed=1, progressbar=False)


def assert_covers(table, truths):
    assert (table.lower <= truths).all(), table
    assert (table.upper >= truths).all(), table


def test_two_humps():
    humps = stats.Mixture([stats.Normal(mu=20, sigma=4), stats.Normal(mu=55, sigma=9)])
    fit = fit_table(np.array([0, 15, 20, 25, 35, 45, 55, 70, np.inf]), humps.cdf)
    table = bb.summarize(*fit, stats=["q10", "q30", "q70", "q90", "mean"])
    truths = [*humps.icdf([0.1, 0.3, 0.7, 0.9]), humps.mean()]
    assert_covers(table, truths)
    np.testing.assert_allclose(table.estimate, truths, rtol=0.03)


def test_a_scale_that_passes_zero():
    truth = stats.skewnorm(4, -6, 10)
    fit = fit_table(np.array([-np.inf, -6, -3, 0, 3, 8, 15, np.inf]), truth.cdf)
    table = bb.summarize(*fit, stats=["q20", "median", "mean"])
    assert_covers(table, [*truth.ppf([0.2, 0.5]), truth.mean()])


def test_percentages_stay_between_0_and_100():
    truth = stats.beta(0.9, 1.4, scale=100)
    model, idata = fit_table(np.arange(0, 101, 20), truth.cdf, 2000, unit="%")
    assert_covers(
        bb.summarize(model, idata, stats=["median", "mean"]), [truth.median(), truth.mean()]
    )
    values = bb.impute(model, idata, random_seed=1).to_numpy()
    assert 0 <= values.min() < values.max() <= 100


def test_every_bin_beside_a_heap_keeps_its_share():
    def cdf(hours):
        return 0.55 * stats.gamma(6, scale=6).cdf(hours) + 0.45 * (hours > 40)

    edges = np.array([0, 10, 20, 30, 35, 39.5, 40.5, 45, 50, 60, np.inf])
    model, idata = fit_table(edges, cdf, 3000)
    check = bb.ppc(model, idata, random_seed=1)
    assert check.observed.between(check.lower, check.upper).all()
    table = bb.summarize(model, idata, stats=(), below=list(edges[1:-1]))
    assert_covers(table, cdf(edges[1:-1]))


@pytest.mark.parametrize(("seed", "decimals"), [(0, 0), (1, 0), (0, 6), (2, 6)])
def test_a_heap_among_exact_values(seed, decimals):
    others = np.random.default_rng(seed).gamma(9, 4, 550).round(decimals)
    hours = np.r_[np.full(450, 40.0), others]
    model = bmb.Model("interval(y, y) ~ 1", pd.DataFrame({"y": hours}), family=bb.Binned())
    idata = bb.fit(model, random_seed=1, progressbar=False)
    table = bb.summarize(model, idata, stats="mean", below=[39.5, 40.5])
    assert_covers(table, [hours.mean(), (hours < 39.5).mean(), (hours < 40.5).mean()])


@pytest.mark.parametrize(("a", "b"), [(0.5, 4), (2, 14), (4, 0.5)])
def test_percentages_that_crowd_towards_an_end(a, b):
    truth = stats.beta(a, b, scale=100)
    labels = ["0-20%", "20-40%", "40-60%", "60-80%", "80-100%"]
    counts = np.round(2000 * np.diff(truth.cdf(np.arange(0, 101, 20))))
    data = pd.DataFrame({"bin": labels, "n": counts})
    model = bmb.Model("binned(bin, count=n) ~ 1", data, family=bb.Binned(labels))
    idata = bb.fit(model, random_seed=1, progressbar=False)
    table = bb.summarize(model, idata, stats=["median", "mean"])
    assert_covers(table, [truth.median(), truth.mean()])


def test_coefficients_are_log_ratios_where_the_lognormal_is_true():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    edges = [0, 5, 15, 30, 60, 120, np.inf]
    data = pd.DataFrame({"x": x, "bin": pd.cut(rng.lognormal(3 + 0.5 * x, 0.9), edges)})
    posterior = bb.fit(bmb.Model("bin ~ x", data, family=bb.Binned()), random_seed=1).posterior
    assert posterior["x"].mean() == pytest.approx(0.5, abs=0.04)
    assert posterior["sigma"].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("edges", "options", "axis"),
    [
        ([0, 10, 20, 30, np.inf], {}, "log"),
        ([-np.inf, -1, 1, np.inf], {}, "identity"),
        ([-np.inf, 0, 10, 20, 30, np.inf], {}, "identity"),
        ([0, 20, 40, 60, 80], {"ends": "truncate"}, "identity"),
        ([1, 10, 100, 1000], {"ends": "truncate"}, "log"),
    ],
)
def test_the_axis_follows_the_scale(edges, options, axis):
    assert bb.Binned(edges, **options).law.latent.axis.kind == axis


def test_new_rows_are_read_on_the_fitted_knots():
    bounds = pd.DataFrame({"lower": [0, 2, 5, 9], "upper": [2, 5, 9, np.inf]})
    spec = read_spec(bmb.Model("interval(lower, upper) ~ 1", bounds, family=bb.Binned()))
    assert spec.law.knots == pytest.approx(np.log([2, 5, 9]))
    assert spec.response_for(bounds * 3).law == spec.law


def test_a_mixture_needs_a_named_family():
    with pytest.raises(ValueError, match="needs a named family"):
        bb.BinnedMixture([0, 1, 2, 4, np.inf], "flexible")
