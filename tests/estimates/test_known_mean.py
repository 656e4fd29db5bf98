import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq

import bambi_binned as bb

from .reference import STATS, column, fit_at

EDGES = np.array([0, 3, 10, 30, np.inf])
BINS = bb.Bins.from_edges(EDGES)
TABLE = pd.DataFrame(
    {
        "g": np.repeat(["a", "b"], 4),
        "bin": list(BINS.labels) * 2,
        "n": [30, 40, 20, 10, 50, 30, 20, 0],
    }
)
FAMILIES = {
    "lognormal": ({"Intercept": 2.0, "sigma": 1.0}, stats.lognorm(1, scale=np.exp(2))),
    "loglogistic": ({"Intercept": 2.0, "sigma": 1.2}, stats.fisk(1 / 1.2, scale=np.exp(2))),
    "normal": ({"Intercept": 12.0, "sigma": 15.0}, stats.norm(12, 15)),
}


def fitted(latent="lognormal", **options):
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=bb.Binned(BINS, latent, **options))
    return model, fit_at(model, **FAMILIES[latent][0])


@pytest.mark.parametrize("of", ["population", "sample"])
@pytest.mark.parametrize("latent", FAMILIES)
def test_the_top_bin_is_stretched_as_in_a_million_evenly_spaced_people(latent, of):
    one, p = FAMILIES[latent][1], (np.arange(1_000_000) + 0.5) / 1_000_000
    if of == "sample":
        p = np.interp(p, [0, 0.4, 0.75, 0.95, 1], [0, *one.cdf(EDGES[1:])])
    x = one.ppf(p)
    body, top = x[x < 30], x[x >= 30]

    def stretched(by):
        return np.append(
            body, 30 + by * (top - 30) if latent == "normal" else 30 * (top / 30) ** by
        )

    mean = stretched(0.25 if latent == "loglogistic" else 1.2).mean().round(2)
    x = stretched(brentq(lambda by: stretched(by).mean() - mean, 0.1, 1.5, xtol=1e-8))
    gini = (2 * (np.arange(len(x)) + 0.5) / len(x) - 1) @ x / x.sum()
    table = bb.summarize(*fitted(latent), stats=STATS[:4], quantiles=0.99, known_mean=mean, of=of)
    found = column(table)
    assert found.pop("mean") == pytest.approx(mean, rel=1e-6)
    assert found.pop("sd") == pytest.approx(x.std(), rel=5e-3)
    assert found == pytest.approx(
        {"median": np.median(x), "gini": gini, "q99": np.quantile(x, 0.99)}, rel=1e-3
    )


def test_a_column_of_means_and_a_group_with_nobody_in_the_top_bin():
    model, idata = fitted()
    free = (
        bb.summarize(model, idata, "g", STATS, of="sample").set_index(["g", "statistic"]).estimate
    )
    known = TABLE.g.map({"a": 16.0, "b": 1.1 * free["b", "mean"]})
    with pytest.warns(UserWarning, match=r"1 of 2 groups.* 10\.0% \(b\)"):
        table = bb.summarize(
            model, idata, "g", STATS, of="sample", known_mean="m", data=TABLE.assign(m=known)
        )
    pinned = table.set_index(["g", "statistic"]).estimate
    assert pinned["a", "mean"] == pytest.approx(16)
    assert pinned["a", "median"] == pytest.approx(free["a", "median"])
    np.testing.assert_allclose(pinned["b"] / free["b"], [1.1, 1.1, 1.1, 1, 1])


@pytest.mark.parametrize("of", ["population", "sample"])
def test_a_mean_near_zero_shifts_a_straight_axis(of):
    bins = bb.Bins.from_edges([-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf])
    table = pd.DataFrame({"bin": bins.labels, "n": [67, 242, 382, 242, 67]})
    model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(bins, "normal"))
    fit = model, fit_at(model, Intercept=0.0, sigma=1.0)
    asked = {"stats": ["mean", "sd", "median"], "of": of}
    np.testing.assert_allclose(
        bb.summarize(*fit, **asked, known_mean=0).estimate, [0, 1, 0], atol=3e-3
    )
    # The top bin collapses onto its edge, and everything moves down by the rest.
    capped = np.minimum(stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000), 1.5)
    with pytest.warns(UserWarning, match="shifted to meet it, by up to 0.17"):
        result = bb.summarize(*fit, **asked, known_mean=-0.2)
    expected = [-0.2, capped.std(), -0.2 - capped.mean()]
    np.testing.assert_allclose(result.estimate, expected, atol=3e-3)


def test_components_of_a_pinned_mixture_average_to_the_mean():
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=bb.BinnedMixture(BINS))
    idata = fit_at(model, Intercept=1.0, sigma=0.9, gap2=2.0, sigma2=0.5, share2=0.3)
    table = bb.summarize(model, idata, "component", "mean", known_mean=12.0)
    means, shares = table.estimate.to_numpy().reshape(2, 2).T
    assert means @ shares == pytest.approx(12)


@pytest.mark.parametrize(
    ("known_mean", "message"),
    [
        (0.5, "no nearer than"),
        (-3, "not a mean"),
        (np.nan, "not a mean"),
        ("n", "not a mean"),
        (TABLE.n + 1, "differs from the known mean"),
        (TABLE.n * np.nan, "is not a number"),
        ("avg", "not a column"),
    ],
)
def test_means_that_cannot_be_used(known_mean, message):
    with pytest.raises(ValueError, match=message):
        bb.summarize(*fitted(), known_mean=known_mean)


def test_a_closed_scale_has_no_top_bin_to_pin():
    family = bb.Binned(bb.Bins.from_edges([0, 3, 10, 30, 60], BINS.labels), ends="truncate")
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=family)
    with pytest.raises(ValueError, match="open top bin"):
        bb.summarize(model, fit_at(model, Intercept=2.0, sigma=1.0), known_mean=10)


def test_a_t_without_a_mean_cannot_be_pinned():
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=bb.Binned(BINS, "t"))
    with pytest.raises(ValueError, match="no mean to pin down"):
        bb.summarize(model, fit_at(model, Intercept=9.0, sigma=9.0, nu=0.9), known_mean=10)
