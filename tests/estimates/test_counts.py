"""Rates and plausible counts for suppressed tables, against enumeration."""

from itertools import product

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import xlogy

import bambi_binned as bb
from bambi_binned.estimates.curves import curves
from bambi_binned.estimates.observed import observed_cdf, observed_histogram
from bambi_binned.host.reading import read_spec

from .reference import STATS, column, fit_at

TABLE = pd.DataFrame(
    {
        "n": ["<6", "<6", "<6", "12", "<6", "30"],
        "row": list("aaabbb"),
        "place": list("xyzxyz"),
        "people": [100, 300, 600, 500, 200, 900],
        "sum": [9, 9, 9, 45, 45, 45],
    }
)
MEANS = (TABLE.people * np.repeat([0.01, 0.03], 3)).to_numpy()


def fitted(response="suppressed(n)", data=TABLE, latent="poisson", rate=0.01, values=(), **options):
    formula = f"{response} ~ row + offset(log(people))"
    model = bmb.Model(formula, data, family=bb.Suppressed(latent, **options))
    return model, fit_at(model, 2000, Intercept=np.log(rate), row=np.log(3), **dict(values))


def assert_frequencies(values, support, masses):
    found = (values[:, None] == support).mean(axis=0)
    assert found.sum() == pytest.approx(1)
    np.testing.assert_allclose(found, masses / masses.sum(), atol=0.025)


def test_rates_are_pooled_over_the_exposure():
    fit = fitted()
    assert list(bb.summarize(*fit, by="row").estimate) == pytest.approx([0.01, 0.03])
    assert column(bb.summarize(*fit)) == pytest.approx({"rate": MEANS.sum() / TABLE.people.sum()})
    assert bb.contrast(*fit, by="row", reference="a").estimate[0] == pytest.approx(3)


@pytest.mark.parametrize("rate", [0.0004, 0.01, 3.0])
@pytest.mark.parametrize("alpha", [None, 0.6, 8.0])
def test_the_distribution_of_counts(rate, alpha):
    means, k = MEANS * rate / 0.01, np.arange(int(200 + rate * 150_000))[:, None]
    one = stats.nbinom(alpha, alpha / (alpha + means)) if alpha else stats.poisson(means)
    p, k = one.pmf(k).mean(axis=1), k[:, 0]
    below, mean = p.cumsum(), p @ k
    expected = {
        "median": np.searchsorted(below, 0.5),
        "mean": mean,
        "sd": np.sqrt(p @ (k - mean) ** 2),
        "gini": below @ (1 - below) / mean,
        "theil": p @ xlogy(k / mean, k / mean),
        "q95": np.searchsorted(below, 0.95),
        "above 5": 1 - below[5],
    }
    options = {"latent": "negativebinomial", "values": {"alpha": alpha}} if alpha else {}
    fit = fitted(rate=rate, **options)
    # The fitted cells of an overdispersed family would have rates of their own.
    new = TABLE.assign(people=TABLE.people * (1 + 1e-14)) if alpha else None
    table = bb.summarize(*fit, stats=STATS, quantiles=0.95, above=5, data=new, draws=2)
    assert column(table) == pytest.approx(expected, rel=2e-3)
    masses = curves(
        read_spec(fit[0]), fit[1], [0, 1, 4], kind="density", data=new, draws=2
    ).estimate
    np.testing.assert_allclose(masses, p[[0, 1, 4]], atol=1e-12)


def test_hidden_counts_follow_the_model_and_printed_ones_stay():
    fit = fitted()
    values = bb.impute(*fit, 4000, random_seed=1).to_numpy()
    assert values.dtype == np.int64
    assert (values[[3, 5]].T == [12, 30]).all()
    for row in (0, 1, 2, 4):
        assert_frequencies(values[row], np.arange(6), stats.poisson.pmf(range(6), MEANS[row]))
    draws = bb.statistic_draws(*fit, by="row", of="sample", random_seed=1).sel(row="b")
    counts = (draws.to_numpy().ravel() * 1600).round() - 42
    assert_frequencies(counts, np.arange(6), stats.poisson.pmf(range(6), MEANS[4]))


def test_published_totals_are_met():
    fit = fitted("suppressed(n, total=sum, within=row)")
    values = bb.impute(*fit, 4000, random_seed=1).to_numpy()
    assert (values[3:].T == [12, 3, 30]).all()
    ways = np.array([way for way in product(range(6), repeat=3) if sum(way) == 9])
    masses = stats.poisson.pmf(ways, MEANS[:3]).prod(axis=1)
    assert_frequencies([100, 10, 1] @ values[:3], ways @ [100, 10, 1], masses)
    draws = bb.statistic_draws(*fit, by="place", stats="mean", of="sample", random_seed=1)
    np.testing.assert_allclose(2 * draws.sum("place"), 54)


def test_random_rounding_weights_the_counts():
    data = TABLE.assign(n=[0, 3, 6, 12, 6, 30])
    values = bb.impute(*fitted(data=data, rounding=("random", 3)), 4000, random_seed=1).to_numpy()
    for row, printed, mean in zip(values, data.n, MEANS, strict=True):
        counts = np.arange(printed - 2, printed + 3)
        assert_frequencies(row, counts, np.array([1, 2, 3, 2, 1]) * stats.poisson.pmf(counts, mean))


def test_zeros_have_their_own_bar():
    data = pd.DataFrame({"n": ["0"] * 6 + ["<10"] * 3 + ["12"]})
    bars = observed_histogram(
        read_spec(bmb.Model("suppressed(n) ~ 1", data, family=bb.Suppressed()))
    )
    np.testing.assert_allclose(bars, [[-0.5, 0.5, 0.6], [0.5, 9.5, 0.3], [9.5, 12.5, 0.1]])


def test_observed_shares_of_counts():
    model = fitted()[0]
    np.testing.assert_allclose(
        observed_cdf(read_spec(model))[["value", "least"]], [[5, 4 / 6], [12, 5 / 6]]
    )
    bars = observed_histogram(read_spec(model))
    np.testing.assert_allclose(
        bars[["right", "share"]], [[5.5, 4 / 6], [12.5, 1 / 6], [30.5, 1 / 6]]
    )
