"""Every statistic against numerical integration, for every family and every kind of law."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.estimates.curves import curves
from bambi_binned.host.reading import read_spec
from bambi_binned.latent import Latent
from bambi_binned.latent.axis import LOGIT
from bambi_binned.latent.shapes.normal import SHAPE as NORMAL

from ..latent.textbook import CONTINUOUS, TEXTBOOK
from .reference import STATS, Mixture, column, fit_at, given

OF_A_POPULATION = 5e-4
ON_A_GRID = 3e-3
MANY = 10**12
"""So many respondents that where each falls in their bin no longer shows, even in the sd of a
heavy tail."""
COUNTS = np.array([[5, 9, 0, 4], [2, 3, 8, 6], [1, 7, 7, 1]])
SHIFTS = np.array([0.0, 0.6, 0.01])


def long_table(labels, counts=COUNTS):
    rows = [
        (g, label, n)
        for g, row in zip("abc", counts, strict=True)
        for label, n in zip(labels, row, strict=True)
    ]
    return pd.DataFrame(rows, columns=["g", "bin", "n"])


def model_on(bins, latent, family=bb.Binned, counts=COUNTS, also=(), **options):
    formula = bmb.Formula("binned(bin, count=n) ~ g", *also)
    return bmb.Model(
        formula, long_table(bins.labels, MANY * counts), family=family(bins, latent, **options)
    )


def truth_of(of, groups, edges, counts=COUNTS):
    parts, weights = [], counts / counts.sum()
    for components, row in zip(groups, weights, strict=True):
        if of == "population":
            parts += given(row.sum(), components, edges[0], edges[-1])
        else:
            for weight, lower, upper in zip(row, edges, edges[1:], strict=False):
                parts += given(weight, components, lower, upper)
    return Mixture(parts)


def assert_agrees(model, idata, truth, edge, of="population"):
    """With `data`, the rows' mix of predictors is known and the figures are exact."""
    threshold = truth.quantile(0.7)
    asked = {"stats": STATS, "quantiles": [0.3, 0.999], "above": threshold}
    table = bb.summarize(model, idata, **asked, of=of, data=model.data)
    spec = read_spec(model)
    edges = spec.response.edges
    is_open_at_zero = spec.law.latent.axis.kind == "log" and edges[0] == 0
    values, shares = truth.statistics(edge, edges[int(is_open_at_zero)])
    found, extrapolated = column(table), column(table, "extrapolated")

    def close_to(value, rel):
        return pytest.approx(value, rel=rel if of == "population" else ON_A_GRID, nan_ok=True)

    for name in STATS:
        assert found[name] == close_to(values[name], OF_A_POPULATION), name
        assert extrapolated[name] == pytest.approx(shares[name], abs=0.006), name
    assert found["q30"] == close_to(truth.quantile(0.3), 3 * OF_A_POPULATION)
    assert found["q99.9"] == close_to(truth.quantile(0.999), 3 * OF_A_POPULATION)
    assert table.estimate.iloc[-1] == close_to(1 - truth.cdf(threshold), 1e-9)


@pytest.mark.parametrize("of", ["population", "sample"])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_every_family_in_a_mixed_group(name, of):
    book = TEXTBOOK[name]
    mu, rest = book.typical["mu"], {k: v for k, v in book.typical.items() if k != "mu"}
    groups = [[(1.0, book.scipy(mu + shift, **rest))] for shift in SHIFTS]
    first = groups[0][0][1]
    cuts = first.ppf(np.array([0.2, 0.6, 0.9])).round(3)
    edges = [first.support()[0], *cuts, first.support()[1]]
    model = model_on(bb.Bins.from_edges(edges), name)
    idata = fit_at(model, Intercept=mu, g=SHIFTS[1:], **rest)
    assert_agrees(
        model, idata, truth_of(of, groups, edges), 1 if name == "beta" else cuts[-1], of=of
    )


def lognormal(mu, sigma):
    return stats.lognorm(sigma, scale=np.exp(mu))


@pytest.mark.parametrize("of", ["population", "sample"])
@pytest.mark.parametrize("ends", ["open", "truncate"])
def test_a_mixture_whose_last_bin_is_opened_or_cut(of, ends):
    stated = [1, 3, 10, 30, 60]
    model = model_on(bb.Bins.from_edges(stated), "lognormal", bb.BinnedMixture, ends=ends)
    idata = fit_at(model, Intercept=1.0, g=SHIFTS[1:], sigma=0.9, gap2=2.0, sigma2=0.3, share2=0.35)
    groups = [[(0.65, lognormal(1 + s, 0.9)), (0.35, lognormal(3 + s, 0.3))] for s in SHIFTS]
    edges = stated if ends == "truncate" else [0, 3, 10, 30, np.inf]
    truth = truth_of(of, groups, edges)
    assert_agrees(model, idata, truth, 60, of=of)

    table = bb.summarize(model, idata, "component", ["median", "mean"], of=of, data=model.data)
    for number in (1, 2):
        parts = truth.parts[number - 1 :: 2]
        share = Mixture(parts).cdf(np.inf)
        values = Mixture([(f / share, *rest) for f, *rest in parts]).statistics(60)[0]
        expected = {"median": values["median"], "mean": values["mean"], "share": share}
        rel = OF_A_POPULATION if of == "population" else ON_A_GRID
        assert column(table[table.component == number]) == pytest.approx(expected, rel=rel)


@pytest.mark.parametrize("of", ["population", "sample"])
@pytest.mark.parametrize("zeros", [0.2, 0.6])
def test_a_point_mass_at_zero(of, zeros):
    bins = bb.Bins(["None", "0-3", "3-10", "10+"], overrides={"None": (0, 0)})
    model = model_on(bins, "lognormal")
    idata = fit_at(model, Intercept=1.0, g=SHIFTS[1:], sigma=0.9, zero=zeros)
    groups = [[(1.0, lognormal(1 + s, 0.9))] for s in SHIFTS]
    counts = COUNTS if of == "population" else COUNTS[:, 1:]
    zeros = zeros if of == "population" else COUNTS[:, 0].sum() / COUNTS.sum()
    parts = truth_of(of, groups, [0, 3, 10, np.inf], counts).parts
    truth = Mixture([((1 - zeros) * f, *rest) for f, *rest in parts], [(zeros, 0.0)])
    assert_agrees(model, idata, truth, 10, of=of)
    shares = bb.summarize(model, idata, stats=(), above=[-1, 0], of=of).estimate
    assert list(shares) == pytest.approx([1, 1 - zeros])


def test_scales_that_differ_between_rows_and_a_very_wide_one():
    model = model_on(bb.Bins.from_edges([0, 3, 10, 30, np.inf]), "lognormal", also=["sigma ~ g"])
    sigmas = np.array([0.5, 2.5, 0.05])
    logs = {"sigma_Intercept": np.log(sigmas[0]), "sigma_g": np.log(sigmas[1:] / sigmas[0])}
    idata = fit_at(model, Intercept=1.0, g=SHIFTS[1:], **logs)
    groups = [[(1.0, lognormal(1 + s, sigma))] for s, sigma in zip(SHIFTS, sigmas, strict=True)]
    assert_agrees(model, idata, truth_of("population", groups, [0, np.inf]), 30)


@pytest.mark.parametrize("rows", [1, 2, 5, 13, 41, 100, 2001])
@pytest.mark.parametrize("slope", [0.0, 0.02, 1.0, 6.0])
def test_the_gini_of_many_rows_that_are_alike_or_far_apart(rows, slope):
    x, bins = np.linspace(-1, 1, rows), bb.Bins.from_edges([0, 3, 10, np.inf])
    own = pd.DataFrame({"x": [0.0, 1.0, 2.0], "bin": bins.labels})
    model = bmb.Model("bin ~ x", own, family=bb.Binned(bins, "lognormal"))
    idata = fit_at(model, Intercept=1.0, x=slope, sigma=0.8)
    found = bb.summarize(model, idata, stats="gini", data=pd.DataFrame({"x": x})).estimate[0]
    means, gaps = np.exp(slope * x), slope * (x[:, None] - x)
    larger = means[:, None] * stats.norm.cdf((gaps + 0.8**2) / (0.8 * np.sqrt(2)))
    assert found == pytest.approx(2 * larger.mean() / means.mean() - 1, rel=1e-3)


def test_beta_in_percent():
    edges = [0, 20, 40, 70, 100]
    model = model_on(bb.Bins.from_edges(edges, unit="%"), "beta")
    idata = fit_at(model, Intercept=-0.5, g=SHIFTS[1:], kappa=4.0)
    means = stats.logistic.cdf(SHIFTS - 0.5)
    groups = [[(1.0, stats.beta(4 * m, 4 * (1 - m), scale=100))] for m in means]
    assert_agrees(model, idata, truth_of("population", groups, edges), 100)


def test_a_family_of_the_users_own():
    edges = [0, 0.2, 0.4, 0.7, 1]
    model = model_on(bb.Bins.from_edges(edges), Latent("logitnormal", NORMAL, LOGIT))
    idata = fit_at(model, Intercept=-0.5, g=SHIFTS[1:], sigma=0.8)
    groups = [[(1.0, stats.johnsonsb((0.5 - s) / 0.8, 1 / 0.8))] for s in SHIFTS]
    assert_agrees(model, idata, truth_of("population", groups, edges), 1)


def test_exact_values_overlapping_ranges_non_answers_and_survey_weights():
    bounds = [
        (2.5, 2.5),
        (7.0, 7.0),
        (1, 6),
        (4, 12),
        (0, 2),
        (9, np.inf),
        (5, np.inf),
        (-np.inf, np.inf),
    ]
    data = pd.DataFrame(bounds, columns=["lo", "hi"]).assign(w=[1, 2, 3, 1, 2, 1, 0.5, 2])
    model = bmb.Model(
        "interval(lo, hi, count=n) ~ 1",
        data.assign(n=MANY),
        family=bb.Binned(latent="lognormal"),
    )
    idata, shares = fit_at(model, Intercept=1.0, sigma=0.9), data.w / data.w.sum()
    parts = [
        given(w, [(1.0, lognormal(1, 0.9))], *b)[0]
        for w, b in zip(shares[2:], bounds[2:], strict=True)
    ]
    truth = Mixture(parts, [(shares[0], 2.5), (shares[1], 7.0)])
    values, table = (
        truth.statistics(12)[0],
        bb.summarize(model, idata, stats=STATS, of="sample", weights="w"),
    )
    assert column(table) == pytest.approx(values, rel=1e-3)
    on_a_point = truth.cdf(7.0) - 0.05
    table = bb.summarize(model, idata, stats=on_a_point, of="sample", weights="w")
    assert table.estimate[0] == pytest.approx(7)


def test_the_median_of_an_even_sample_lies_between_its_middle_values():
    values = pd.DataFrame({"y": [1.0, 2.0, 7.0, 30.0]})
    model = bmb.Model("interval(y, y) ~ 1", values, family=bb.Binned(latent="lognormal"))
    table = bb.summarize(model, fit_at(model, Intercept=1.0, sigma=0.9), of="sample")
    np.testing.assert_allclose(table[["estimate", "lower", "upper"]], values.y.median())


def one_group(latent, draws=2, noise=0.0, **values):
    bins = bb.Bins.from_edges([0, 3, 10, 30, np.inf])
    model = bmb.Model(
        "binned(bin, count=n) ~ 1", long_table(bins.labels), family=bb.Binned(bins, latent)
    )
    return model, fit_at(model, draws, noise, Intercept=1.0, **values)


@pytest.mark.parametrize("sigma", [0.6, 0.9, 0.98])
def test_a_mean_that_barely_exists(sigma):
    found = column(bb.summarize(*one_group("loglogistic", sigma=sigma), stats=STATS))
    assert found["mean"] == pytest.approx(np.e * np.pi * sigma / np.sin(np.pi * sigma), rel=2e-4)
    assert found["gini"] == pytest.approx(sigma, rel=1e-4)
    assert found["sd"] == np.inf


@pytest.mark.parametrize(
    ("latent", "values", "mean"),
    [
        ("loglogistic", {"sigma": 1.0}, np.inf),
        ("dagum", {"sigma": 3.0, "p": 2.0}, np.inf),
        ("singhmaddala", {"sigma": 0.5, "q": 0.4}, np.inf),
        ("gb2", {"sigma": 0.5, "p": 3.0, "q": 0.4}, np.inf),
        ("t", {"sigma": 5.0, "nu": 0.8}, np.nan),
    ],
)
def test_moments_that_do_not_exist(latent, values, mean):
    table = bb.summarize(*one_group(latent, **values), stats=STATS)
    for name in ("estimate", "lower", "upper"):
        np.testing.assert_array_equal(table[name][1:], [mean, np.inf, np.nan, mean])
    assert np.isfinite(table.estimate[0])
    assert (table.extrapolated[1:] == 1).all()
    # The values of some people are finite, whatever their population.
    own = bb.summarize(*one_group(latent, **values), stats=["mean", "sd"], of="sample")
    assert np.isfinite(own.estimate).all()


def test_a_mean_that_exists_in_most_draws_has_an_infinite_upper_limit():
    table = bb.summarize(*one_group("loglogistic", 200, 0.1, sigma=0.93), stats=["mean", "gini"])
    assert np.isfinite(table[["estimate", "lower"]]).all(axis=None)
    np.testing.assert_array_equal(table.upper, [np.inf, np.nan])


def test_a_sample_with_nobody_in_an_open_bin_extrapolates_nothing():
    model = model_on(
        bb.Bins.from_edges([0, 3, 10, 30, np.inf]), "loglogistic", counts=COUNTS * [0, 1, 1, 0]
    )
    idata = fit_at(model, Intercept=1.0, g=SHIFTS[1:], sigma=1.5)
    table = bb.summarize(model, idata, stats=STATS, of="sample")
    assert np.isfinite(table.estimate).all()
    assert (table.extrapolated == 0).all()


@pytest.mark.parametrize("of", ["population", "sample"])
def test_curves_and_their_components(of):
    edges = [0, 3, 10, 30, np.inf]
    model = model_on(bb.Bins.from_edges(edges), "lognormal", bb.BinnedMixture)
    idata = fit_at(model, Intercept=1.0, g=SHIFTS[1:], sigma=0.9, gap2=2.0, sigma2=0.3, share2=0.35)
    groups = [[(0.65, lognormal(1 + s, 0.9)), (0.35, lognormal(3 + s, 0.3))] for s in SHIFTS]
    truth, grid = truth_of(of, groups, edges), np.array([-1, -1e-3, 0.5, 4, 20, 45])
    slope = (truth.cdf(grid + 1e-6) - truth.cdf(grid - 1e-6)) / 2e-6
    for kind, expected in {
        "cdf": truth.cdf(grid),
        "density": slope,
        "axis_density": slope * grid,
    }.items():
        options = {"kind": kind, "of": of, "data": model.data}
        whole = curves(read_spec(model), idata, grid, **options)
        parts = curves(read_spec(model), idata, grid, "component", **options)
        # On a grid, a density is the average over a segment.
        rtol = 1e-7 if of == "population" else ON_A_GRID if kind == "cdf" else 0.15
        np.testing.assert_allclose(whole.estimate, expected, rtol, atol=1e-7)
        np.testing.assert_allclose(parts.groupby("value").estimate.sum(), expected, rtol, 1e-7)
