"""The learned axis in estimates, against SciPy and against imputing everyone."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.estimates.fit import Fit
from bambi_binned.host.reading import read_spec

EDGES = np.array([0, 5, 10, 20, 40, 80, np.inf])
SCALE = bb.Bins.from_edges(EDGES)


def fit(formula, data, family=None):
    model = bmb.Model(formula, data, family=family or bb.Binned(SCALE))
    return model, bb.fit(model, random_seed=1, progressbar=False)


def binned(values, **columns):
    return pd.DataFrame(
        {"bin": np.array(SCALE.labels)[np.digitize(values, EDGES[1:-1])], **columns}
    )


@pytest.fixture(scope="module")
def regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    return fit("bin ~ x", binned(rng.gamma(2, 12, 1500) * np.exp(0.4 * x), x=x))


def test_shares_at_the_edges_are_scipys_under_skew_and_tail_weight(regression):
    model, idata = regression
    rows = pd.DataFrame({"x": [-2.0, 0.5, 3.0]})
    found = bb.statistic_draws(model, idata, "x", (), above=EDGES[1:-1], data=rows, draws=4)
    fitted = Fit.of(read_spec(model), idata, rows).thinned(4)
    mu, log_sigma, skew, log_power = np.moveaxis(fitted.eta(), -1, 0)[:, :, None]
    z = (fitted.learned_axis.heights[..., None] - mu) / np.exp(log_sigma)
    expected = stats.norm.sf(np.sinh(np.exp(log_power) * np.arcsinh(z) - skew))
    np.testing.assert_allclose(found.values.reshape(expected.shape), expected, rtol=1e-9)


def test_a_few_rows_are_the_same_mixture_as_many(regression):
    rows = pd.DataFrame({"x": np.random.default_rng(0).standard_t(8, 20_000)})
    options = {"stats": ["mean", "above 5", "above 80"], "draws": 4}
    fewer = bb.statistic_draws(*regression, data=rows, **options)
    each = [bb.statistic_draws(*regression, data=rows[part::10], **options) for part in range(10)]
    np.testing.assert_allclose(fewer, np.mean(each, axis=0), rtol=1e-3)


@pytest.mark.parametrize("of", ["population", "sample"])
def test_summaries_are_those_of_imputed_values(regression, of):
    model, idata = regression
    data = model.data if of == "sample" else model.data[["x"]]
    imputed = bb.impute(model, idata, 400, data=data, random_seed=1)
    table = bb.summarize(model, idata, stats=["median", "mean", "q95"], of=of, data=data)
    expected = [imputed.median(), imputed.mean(), imputed.quantile(0.95)]
    np.testing.assert_allclose(table.estimate, np.median(expected, axis=1), rtol=0.015)
    if of == "sample":
        widths = np.ptp(np.quantile(expected, [0.05, 0.95], axis=1), axis=0)
        np.testing.assert_allclose(table.upper - table.lower, widths, rtol=0.25)


def test_estimates_repeat_without_a_seed(regression):
    first, second = (bb.summarize(*regression, stats="gini", of="sample") for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


def test_a_large_group_keeps_its_own_shape_and_a_small_one_is_pooled():
    rng = np.random.default_rng(2)
    spreads = {"narrow": 0.4, "usual": 0.8, "wide": 1.3}
    group = np.repeat([*spreads, "tiny"], [4000, 4000, 4000, 3])
    values = 20 * np.exp(rng.normal(size=len(group)) * [spreads.get(g, 0.0) for g in group])
    model, idata = fit("bin ~ (1|group)", binned(values, group=group))
    table = bb.summarize(model, idata, "group", (), above=40).set_index("group")
    for name, spread in spreads.items():
        assert (
            table.lower[name] - 0.005
            < stats.norm.sf(np.log(2) / spread)
            < table.upper[name] + 0.005
        )
        assert table.upper[name] - table.lower[name] < 0.03
    # Its three answers are all from 20 to 40.
    assert table.estimate["tiny"] > 0.05
    # Other rows of a known group have its shape too.
    other = bb.summarize(
        model, idata, "group", (), above=40, data=pd.DataFrame({"group": ["narrow"]})
    )
    assert other.estimate[0] == pytest.approx(table.estimate["narrow"], abs=0.003)
