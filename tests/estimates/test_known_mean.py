import warnings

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
        "n": 10**7 * np.array([30, 40, 20, 10, 50, 30, 20, 0]),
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
        {"median": np.median(x), "gini": gini, "q99": np.quantile(x, 0.99)}, rel=3e-3
    )


def test_values_stay_in_their_bins_while_the_bins_allow_the_mean():
    model, idata = fitted()
    asked = {"stats": ["mean", "median"], "above": [3, 10, 30], "of": "sample"}
    free = column(bb.summarize(model, idata, "g", **asked).query("g == 'b'"))
    # Nobody of b is in the top bin, and its bins allow means from 2.9 to 10.5.
    for mean in 3.0, 5.0, 10.4:
        known = TABLE.g.map({"a": 16.0, "b": mean})
        with warnings.catch_warnings(action="error"):
            table = bb.summarize(model, idata, "g", **asked, known_mean=known)
        found = column(table.query("g == 'b'"))
        assert found["mean"] == pytest.approx(mean, rel=1e-4)
        for edge in 3, 10, 30:
            assert found[f"above {edge}"] == pytest.approx(free[f"above {edge}"], abs=1e-9)


def test_a_mean_beyond_the_bins_rescales_everyone_with_a_warning():
    model, idata = fitted()
    known = TABLE.g.map({"a": 16.0, "b": 1.1 * 10.5})
    with pytest.warns(UserWarning, match=r"1 of 2 groups.* 10\.0% \(b\)"):
        table = bb.summarize(model, idata, "g", ["mean", "q90"], of="sample", known_mean=known)
    assert list(table.estimate[[0, 2, 3]]) == pytest.approx([16, 11.55, 33], rel=1e-5)


@pytest.mark.parametrize("of", ["population", "sample"])
def test_a_straight_axis_stretches_either_open_bin(of):
    bins = bb.Bins.from_edges([-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf])
    table = pd.DataFrame({"bin": bins.labels, "n": 10**7 * np.array([67, 242, 382, 242, 67])})
    model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(bins, "normal"))
    fit = model, fit_at(model, Intercept=0.0, sigma=1.0)
    asked = {"stats": ["mean", "sd", "median"], "of": of}
    np.testing.assert_allclose(
        bb.summarize(*fit, **asked, known_mean=0).estimate, [0, 1, 0], atol=3e-3
    )
    # The top bin collapses onto its edge, and the others make up the rest.
    low = column(bb.summarize(*fit, stats="mean", above=[-1.5, 0.5], of=of, known_mean=-0.2))
    assert low == pytest.approx({"mean": -0.2, "above -1.5": 0.933, "above 0.5": 0.309}, abs=1e-3)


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


def test_a_closed_scale_meets_a_mean_within_its_bins():
    bins = bb.Bins.from_edges([0, 3, 10, 30, 60], BINS.labels)
    family = bb.Binned(bins, "lognormal", ends="truncate")
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=family)
    fit = model, fit_at(model, Intercept=2.0, sigma=1.0)
    table = bb.summarize(*fit, stats="mean", above=[10, 60], of="sample", known_mean=10)
    assert list(table.estimate) == pytest.approx([10, 0.25, 0])


def binned_with_means(values, edges):
    people = pd.DataFrame({"y": values, "bin": np.digitize(values, edges[1:-1])})
    table = people.groupby("bin").y.agg(n="size", average="mean")
    return table.assign(lower=edges[:-1], upper=edges[1:])


@pytest.mark.parametrize(("latent", "sigma"), [("lognormal", 1.05), ("loglogistic", 0.6)])
def test_the_means_of_the_bins_give_the_inequality_of_another_shape(latent, sigma):
    values = np.sort(stats.burr(2.5, 0.4, scale=15).ppf((np.arange(200_000) + 0.5) / 200_000))
    table = binned_with_means(values, EDGES)
    family = bb.Binned(latent=latent)
    model = bmb.Model("interval(lower, upper, count=n) ~ 1", table, family=family)
    fit = model, fit_at(model, Intercept=2.0, sigma=sigma)
    top = table.n.iloc[-1] / len(values)
    asked = ["mean", "gini", f"top {100 * top}%"]
    found = bb.summarize(*fit, stats=asked, of="sample", bin_means="average").estimate
    gini = (2 * (np.arange(len(values)) + 0.5) / len(values) - 1) @ values / values.sum()
    assert found[0] == pytest.approx(values.mean())
    assert found[1] == pytest.approx(gini, rel=5e-3)
    assert found[2] == pytest.approx(values[values >= 30].sum() / values.sum(), rel=1e-4)


def test_bin_means_by_label_and_those_that_cannot_be_used():
    fit = fitted()
    means = dict(zip(BINS.labels, [2, 6, 20, 50], strict=True))
    table = bb.summarize(*fit, "g", "mean", of="sample", bin_means=means)
    assert list(table.estimate) == pytest.approx([12, 6.8])
    with pytest.raises(ValueError, match="not within its bin"):
        bb.summarize(*fit, bin_means=means | {BINS.labels[0]: 4})
    with pytest.raises(ValueError, match="which the scale lacks"):
        bb.summarize(*fit, bin_means={"rich": 50})
    with pytest.raises(ValueError, match="Leave out known_mean"):
        bb.summarize(*fit, bin_means=means, known_mean=9)


def test_a_t_without_a_mean_cannot_be_pinned():
    model = bmb.Model("binned(bin, count=n) ~ 1", TABLE, family=bb.Binned(BINS, "t"))
    with pytest.raises(ValueError, match="no mean to pin down"):
        bb.summarize(model, fit_at(model, Intercept=9.0, sigma=9.0, nu=0.9), known_mean=10)
