"""The learned axis in estimates, against SciPy and against imputing everyone."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import CubicHermiteSpline

import bambi_binned as bb
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.interpolation import InterpolatedAxis
from bambi_binned.estimates.normal_segments import NormalSegments, add_normals
from bambi_binned.estimates.tabulation import mixed_probabilities, summed_probabilities
from bambi_binned.host.reading import read_spec
from bambi_binned.latent.learned_axis import LearnedAxis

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


@pytest.mark.parametrize(("first", "last"), [(-np.inf, np.inf), (-1, 2), (50, 52), (-np.inf, -60)])
def test_the_compiled_normals_are_scipys_however_far_out(first, last):
    heights = np.array(
        [first, *np.linspace(max(first, min(last, 3) - 4), min(last, 52), 7)[1:-1], last]
    )
    mu, sigma, weight = np.array([[[0.3, -0.5]], [[1.0, 1.4]], [[2.0, 3.0]]])
    total, work = np.zeros((1, 1, 6)), [np.empty(7), np.empty(7), np.empty(6)]
    top, group = np.array([1e9]), np.zeros(2, dtype=np.int64)
    add_normals(NormalSegments(mu, sigma, sigma, weight, heights[None], top, group, total, *work))
    expected = sum(
        w * np.diff(stats.truncnorm((first - m) / s, (last - m) / s, m, s).cdf(heights))
        for m, s, w in zip(mu[0], sigma[0], weight[0], strict=True)
    )
    np.testing.assert_allclose(total[0, 0], expected, atol=1e-10)


@pytest.mark.parametrize("limits", [(-np.inf, np.inf), (0.0, 3.5)])
def test_the_completed_axis_rises_through_the_knots_and_has_an_inverse(limits):
    rng = np.random.default_rng(0)
    knots = np.array([0.0, 0.7, 0.72, 2.0, 3.5])
    learned = LearnedAxis(knots, rng.normal(0, 1.5, (50, 4)), (0, 4))
    axis = InterpolatedAxis.draw(learned, knots, 1.75, 1.0, True, np.array(limits), rng)
    positions = np.linspace(-2, 6, 2001)
    heights = axis.forward(positions)
    assert (np.diff(heights) > 0).all()
    np.testing.assert_allclose(axis.forward(knots), learned.heights, atol=1e-12)
    np.testing.assert_allclose(axis.backward(heights) - positions, 0, atol=0.02)

    axis.ripples[:] = 0
    axis.end_powers[:] = 1
    inside = np.linspace(0, 3.5, 50)
    cubic = CubicHermiteSpline(knots, axis.heights, axis.slopes, axis=1)
    np.testing.assert_allclose(axis.forward(inside), cubic(inside), atol=1e-12)


def test_many_rows_on_evenly_spaced_means_are_the_same_mixture(regression):
    fitted = Fitted.of(read_spec(regression[0]), regression[1]).thinned(4)
    eta, cuts, draws = fitted.eta(), np.linspace(0, 6, 40), slice(None)
    weight = np.full(eta.shape[:2], 1 / eta.shape[1])
    cuts[[0, -1]] = -np.inf, np.inf
    each = summed_probabilities(fitted, eta, weight, np.zeros(eta.shape[1], np.int64), draws, cuts)
    fewer = mixed_probabilities(fitted, eta[:, None], weight[:, None], draws, cuts)
    np.testing.assert_allclose(fewer.cumsum(-1), each.cumsum(-1), atol=2e-4)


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
