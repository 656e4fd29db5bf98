"""Standardised rates, totals and proportions, against sums worked out by hand."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bambi_binned as bb

from .reference import column, fit_at

TABLE = pd.DataFrame(
    {
        "area": np.repeat(["east", "west"], 4),
        "age": ["0-64", "0-64", "65+", "65+"] * 2,
        "year": [0, 1] * 4,
        "people": [900, 700, 100, 300, 200, 300, 800, 500],
        "n": ["<6", "9", "<6", "17", "6", "7", "70", "55"],
        "standard": [40, 40, 10, 10] * 2,
    }
)
RATE = 0.01 * 2.0 ** (TABLE.area == "west") * 5.0 ** (TABLE.age == "65+") * 1.1**TABLE.year
STANDARD = {"age": {"0-64": 8, "65+": 2}}


def fitted(formula="n ~ area + age + year + offset(log(people))", latent="poisson"):
    model = bmb.Model(formula, TABLE, family=bb.Suppressed(latent))
    values = {"Intercept": 0.01, "area": 2, "age": 5, "year": 1.1}
    return model, fit_at(model, 1000, **{name: np.log(x) for name, x in values.items()})


def pooled(rates, by):
    sums = TABLE.assign(count=rates * TABLE.people).groupby(by)[["count", "people"]].sum()
    return sums["count"] / sums["people"]


def direct(rates):
    return pooled(rates, ["area", "age"]).unstack() @ np.array([0.8, 0.2])


def test_a_standardised_rate_weights_the_rates_of_the_levels():
    fit, options = fitted(), {"by": "area", "standardize": STANDARD, "per": 100_000}
    expected = 1e5 * direct(RATE).to_numpy()
    np.testing.assert_allclose(bb.summarize(*fit, **options).estimate, expected)
    np.testing.assert_allclose(bb.statistic_draws(*fit, **options)[0, 0, 0], expected)
    difference = bb.contrast(*fit, kind="difference", **options).estimate.item()
    assert difference == pytest.approx(expected[0] - expected[1])
    grid = TABLE.drop(columns="n")
    np.testing.assert_allclose(bb.summarize(*fit, data=grid, **options).estimate, expected)


def test_two_columns_and_labels_as_people_type_them():
    standard = {"age": pd.Series({" 0–64": 8, "65 +": 2}), "year": {"0": 1, 1.0: 3}}
    found = bb.summarize(*fitted(), by="area", standardize=standard).estimate
    weights = np.outer([0.8, 0.2], [0.25, 0.75]).ravel()
    np.testing.assert_allclose(found, RATE.to_numpy().reshape(2, 4) @ weights)


def test_the_sample_keeps_to_the_printed_counts():
    found = bb.summarize(*fitted(), by="area", standardize=STANDARD, of="sample").iloc[1]
    assert found.lower == found.upper == pytest.approx(0.8 * 13 / 500 + 0.2 * 125 / 1300)


def test_weights_take_the_place_of_the_exposure():
    fit = fitted()
    found = bb.summarize(*fit, by="area", stats=["rate", "total"], weights="standard")
    expected = (RATE * TABLE.standard).groupby(TABLE.area).sum().to_numpy()
    np.testing.assert_allclose(found.estimate, np.outer(expected, [0.01, 1]).ravel())
    crude = bb.summarize(*fit, by="area", weights="people").estimate
    np.testing.assert_allclose(crude, pooled(RATE, "area"))


def test_curves_and_adjusted_contrasts_follow_exposure_and_standard():
    fit = fitted()
    at_zero = RATE / 1.1**TABLE.year
    crude = bb.curve(*fit, "year", by="area").estimate
    np.testing.assert_allclose(crude, np.outer(pooled(at_zero, "area"), [1, 1.1]).ravel())
    table = bb.curve(*fit, "year", by="area", standardize=STANDARD, per=100)
    np.testing.assert_allclose(table.estimate, np.outer(direct(at_zero), [100, 110]).ravel())
    assert table.observed[2] == pytest.approx(100 * (0.8 * 6 / 200 + 0.2 * 70 / 800))
    difference = bb.contrast(*fit, "area", kind="difference", adjust=True).estimate.item()
    in_east = RATE / 2.0 ** (TABLE.area == "west")
    assert difference == pytest.approx(-np.average(in_east, weights=TABLE.people))


def test_a_total_adds_draws_of_the_hidden_counts_to_the_printed_ones():
    fit = fitted()
    totals = bb.statistic_draws(*fit, by="area", stats="total", random_seed=1)
    assert (totals.sel(area="west") == 138).all()
    chances = stats.poisson.pmf(np.arange(6)[:, None], (RATE * TABLE.people)[[0, 2]])
    hidden = (np.arange(6) @ chances / chances.sum(axis=0)).sum()
    assert float(totals.sel(area="east").mean()) == pytest.approx(26 + hidden, abs=0.15)
    unpublished = bb.summarize(*fit, stats="total", data=TABLE.drop(columns="n"))
    assert unpublished.estimate.item() == pytest.approx(RATE @ TABLE.people)


def test_proportions_are_pooled_over_the_trials():
    fit = fitted("suppressed(n, trials=people) ~ area + age + year", "binomial")
    share = special.expit(np.log(RATE))
    rates = bb.summarize(*fit, stats=["rate", "mean", "sd"], per=100, draws=2)
    table = pd.concat([rates, bb.summarize(*fit, stats="above 20", draws=2)])
    counts = stats.binom(TABLE.people, share)
    sd = np.sqrt(counts.var().mean() + counts.mean().var())
    rate = 100 * np.average(share, weights=TABLE.people)
    expected = {"rate": rate, "mean": counts.mean().mean(), "sd": sd}
    assert column(table) == pytest.approx(expected | {"above 20": counts.sf(20).mean()}, rel=1e-4)
    found = bb.summarize(*fit, by="area", standardize=STANDARD).estimate
    np.testing.assert_allclose(found, direct(share))
    bare = TABLE[["area", "age", "year"]]
    assert bb.summarize(*fit, data=bare).estimate.item() == pytest.approx(share.mean())
    along = bb.curve(*fit, "year").estimate[0]
    at_zero = special.expit(np.log(RATE / 1.1**TABLE.year))
    assert along == pytest.approx(np.average(at_zero, weights=TABLE.people))
    imputed = bb.impute(*fit, 200, data=bare.assign(people=2, age="65+"), random_seed=1)
    assert imputed.max(axis=None) == 2


def test_binned_answers_can_be_standardised_too():
    scale = ["0-10", "10-30", "30+"]
    rows = pd.DataFrame({"age": np.repeat(list("yoyo"), 3), "bin": scale * 4})
    rows = rows.assign(site=np.repeat(["a", "b"], 6), n=np.repeat([9, 1, 2, 7], 3))
    family = bb.Binned(scale, "lognormal")
    model = bmb.Model("binned(bin, count=n) ~ age + site", rows, family=family)
    fit = model, fit_at(model, 200, Intercept=3.0, age=-1.0, site=0.0, sigma=1.0)
    table = bb.summarize(*fit, "site", "mean", standardize={"age": {"y": 3, "o": 1}})
    expected = np.exp([3.5, 2.5]) @ [0.25, 0.75]
    np.testing.assert_allclose(table[["lower", "estimate", "upper"]], expected, rtol=5e-4)


@pytest.mark.parametrize(
    ("formula", "options", "title"),
    [
        ("n ~ area + age + year", {}, "Mean count"),
        ("n ~ area + age + year", {"stats": "rate"}, "Mean count"),
        ("n ~ area + age + year + offset(log(people))", {"per": 1e5}, "Rate per 100,000"),
        (
            "n ~ area + age + year + offset(log(people))",
            {"per": 1000, "standardize": STANDARD},
            "Standardised rate per 1,000",
        ),
    ],
)
def test_axes_say_what_a_rate_is(formula, options, title):
    figure = bb.plot_groups(*fitted(formula), by="area", **options)
    assert figure.axes[0].get_xlabel() == title


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"standardize": "age"}, "maps a column"),
        ({"standardize": {"ages": {}}}, "Did you mean 'age'"),
        ({"standardize": {"age": [8, 2]}}, "no weights by level"),
        ({"standardize": {"age": {"0-64": 1, "66+": 1}}}, r"no weight for age '65\+'.*'66\+'"),
        ({"standardize": {"age": {"0-64": 1, "65+": -1}}}, "0 or more"),
        ({"standardize": {"age": {"0-64": 0, "65+": 0}}}, "the weight 0"),
        ({"standardize": STANDARD, "by": "age"}, "in both"),
        ({"standardize": STANDARD, "stats": "total"}, "cannot be standardised"),
        ({"standardize": STANDARD, "by": "area", "data": TABLE[:6]}, r"'west' has nobody .*'65\+'"),
        ({"per": 0}, "positive number"),
        ({"per": 100, "stats": "median"}, "applies to"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bb.summarize(*fitted(), **options)


def test_a_standard_that_cannot_do_its_job_warns():
    with pytest.warns(UserWarning, match="No row has the age '100"):
        bb.summarize(*fitted(), standardize={"age": STANDARD["age"] | {"100": 1}})
    model = bmb.Model("n ~ area + offset(log(people))", TABLE, family=bb.Suppressed())
    with pytest.warns(UserWarning, match="adjusts for nothing"):
        bb.summarize(model, fit_at(model, 10, Intercept=0, area=0), standardize=STANDARD)
