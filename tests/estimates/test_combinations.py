"""Where two features meet, the estimates are compared with the raw values behind the answers."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import bambi_binned as bb

from .reference import fit_at

VISITS = ["0", "1-2", "3-5", "6-10", "11-20", "21 or more"]
INCOMES = ["No income", "Under $10k", "$10-25k", "$25-50k", "$50k+", "Not applicable"]


def fit(formula, rows, family):
    model = bmb.Model(formula, rows, family=family)
    return model, bb.fit(model, chains=2, draws=500, cores=1, random_seed=1, progressbar=False)


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": rng.choice(["a", "b"], 4000)})
    rows["y"] = np.ceil(rng.lognormal(1.2 + 0.5 * (rows["g"] == "b"), 0.9))
    rows["y"] *= rng.random(4000) > 0.2
    rows["bin"] = np.array(VISITS)[np.digitize(rows["y"], [1, 3, 6, 11, 21])]
    return rows, *fit("bin ~ g", rows, bb.Binned(VISITS))


@pytest.fixture(scope="module")
def incomes():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": rng.integers(3, size=1500)})
    rows["y"] = rng.lognormal(9.8 + 0.2 * rows["x"], 0.7) * (rng.random(1500) > 0.1)
    rows["bin"] = np.array(INCOMES)[np.digitize(rows["y"], [1e-9, 1e4, 25e3, 5e4])]
    rows.loc[::5, ["bin", "y"]] = "Not applicable", np.nan
    return rows, *fit("bin ~ x", rows, bb.Binned(INCOMES))


@pytest.mark.parametrize("argument", ["known_mean", "bin_means"])
def test_whole_numbers_stay_whole_and_in_their_bins_under_published_means(visits, argument):
    rows, model, idata = visits
    means = rows.groupby("bin" if argument == "bin_means" else np.zeros(4000))["y"]
    options = {argument: means.transform("mean"), "of": "sample", "stats": "mean"}
    table = bb.summarize(model, idata, above=[2, 5, 20, 4, 4.99], **options)
    known = [rows["y"].mean(), *((rows["y"] > edge).mean() for edge in (2, 5, 20))]
    for end in "lower", "upper":
        np.testing.assert_allclose(table[end][:4], known, rtol=1e-4)
        assert table[end][4] == pytest.approx(table[end][5])
    assert table["lower"][4] < (rows["y"] > 4).mean() < table["upper"][4]


def test_the_mean_of_a_bin_of_two_numbers_gives_the_share_of_each(visits):
    rows, model, idata = visits
    means = rows.groupby("bin")["y"].mean().to_dict()
    table = bb.summarize(model, idata, stats=[], above=1, of="sample", bin_means=means)
    assert table["estimate"][0] == pytest.approx((rows["y"] > 1).mean(), rel=1e-4)


def test_known_means_by_group(visits):
    rows, model, idata = visits
    means = rows.groupby("g")["y"].mean()
    table = bb.summarize(model, idata, by="g", stats="mean", known_mean=means[::-1].to_dict())
    np.testing.assert_allclose(table["estimate"], means, rtol=1e-4)
    with pytest.raises(ValueError, match="no mean for the group 'b'"):
        bb.summarize(model, idata, by="g", known_mean={"a": 5.0})


def test_a_column_of_bin_means_beside_rows_outside_the_population(incomes):
    rows, model, idata = incomes
    means = rows.groupby("bin")["y"].transform("mean")
    table = bb.summarize(model, idata, stats="mean", of="sample", bin_means=means)
    assert table["estimate"][0] == pytest.approx(rows["y"].mean(), rel=1e-4)


def test_the_share_at_zero_is_not_extrapolated(incomes):
    rows, model, idata = incomes
    table = bb.ungroup(model, idata, ["No income", "Under $25k", "$25k+"], of="sample")
    assert table["estimate"][0] == pytest.approx((rows["y"].dropna() == 0).mean())
    assert not table["extrapolated"].any()


def test_a_curve_does_not_repeat_the_notes_on_the_data(incomes, caplog):
    _, model, idata = incomes
    with caplog.at_level(logging.INFO, "bambi_binned"):
        bb.curve(model, idata, "x")
    assert not caplog.records


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("by", ["g", None])
def test_a_surveys_total_varies_as_the_weighted_sum_of_the_raw_values(is_clustered, by):
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"psu": np.arange(1200) // (12 if is_clustered else 1)})
    rows["g"] = (rng.random(1200) < 0.2)[rows["psu"]]
    rows["w"] = rng.choice([100.0, 150.0], 1200)
    rows["y"] = rng.lognormal(3, 0.3, 1200)
    design = ", cluster=psu" if is_clustered else ""
    model, idata = fit(f"interval(y, y, weight=w{design}) ~ g", rows, bb.Binned(None, "lognormal"))
    draws = bb.statistic_draws(model, idata, by=by, stats="total").to_numpy().reshape(1000, -1)

    sums = (rows["w"] * rows["y"] * (rows["g"] if by else 1)).groupby(rows["psu"]).sum()
    assert draws[:, -1].mean() == pytest.approx(sums.sum(), rel=0.02)
    assert draws[:, -1].std() == pytest.approx(sums.std() * np.sqrt(len(sums)), rel=0.15)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["10-14 years", "5-9 years", "< 5 years"], ["< 5 years", "5-9 years", "10-14 years"]),
        (["high", "low", "none"], ["high", "low", "none"]),
    ],
)
def test_a_curve_runs_along_ranges_in_their_order_of_size(levels, expected):
    rows = pd.DataFrame({"age": levels * 2, "n": [12, 20, 31, 14, 18, 30]})
    table = bb.curve(*fit("n ~ age", rows, bb.Suppressed()), "age")
    assert list(table["age"]) == expected
    ticks = bb.plot_curve(table).axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == expected


@pytest.mark.parametrize("options", ["seen_above=1", "share=pct"])
def test_a_total_is_refused_where_the_number_of_people_is_unknown(options):
    rows = pd.DataFrame(
        {"lower": [1, 2, 4] * 2, "upper": [2, 4, np.inf] * 2, "x": [0] * 3 + [1] * 3}
    )
    rows["pct"] = [20, 50, 30, 10, 50, 40]
    family = bb.Binned(None, "lognormal")
    model = bmb.Model(f"interval(lower, upper, {options}) ~ x", rows, family=family)
    idata = fit_at(model, Intercept=1.0, x=0.0, sigma=1.0)
    with pytest.raises(ValueError, match="needs the number of people"):
        bb.summarize(model, idata, stats="total")
    with pytest.raises(ValueError, match="needs the number of people"):
        bb.slopes(model, idata, "x", stats="total")
    with pytest.raises(ValueError, match=r"use summarize\(by='x'\)"):
        bb.curve(model, idata, "x", stats="total")
    table = bb.summarize(model, idata, stats="total", weights=[5, 10, 15] * 2)
    assert table["estimate"][0] == pytest.approx(60 * np.exp(1.5), rel=1e-3)


def test_truncated_answers_are_not_shown_beside_the_whole_population():
    rows = pd.DataFrame({"lower": [1, 2, 4] * 2, "upper": [2, 4, np.inf] * 2, "x": [0, 1] * 3})
    family = bb.Binned(None, "lognormal")
    model = bmb.Model("interval(lower, upper, seen_above=1) ~ x", rows, family=family)
    idata = fit_at(model, Intercept=1.0, x=0.0, sigma=1.0)
    assert bb.curve(model, idata, "x")["observed"].isna().all()
    for of in "population", "sample":
        texts = {text.get_text() for text in bb.plot_cdf(model, idata, of=of).findobj(Text)}
        assert ("Observed" in texts) == (of == "sample")


def test_a_curve_has_no_line_for_a_group_outside_the_population(incomes):
    rows, model, idata = incomes
    outside = rows["bin"] == "Not applicable"
    model = bmb.Model("bin ~ x", rows.assign(asked=~outside), family=bb.Binned(INCOMES))
    table = bb.curve(model, idata, "x", by="asked")
    assert table["asked"].all()
    np.testing.assert_allclose(table["estimate"], bb.curve(model, idata, "x")["estimate"], 0.03)


@pytest.mark.parametrize(
    ("response", "column", "people"),
    [
        ("binned(bin, count=n, weight=w)", "n", 100),
        ("binned(bin, count=n, weight=w)", "w", 600),
        ("binned(bin, n, w)", "n", 100),
        ("binned(bin, share=n, size=w)", "w", 3),
    ],
)
def test_new_rows_do_not_borrow_a_count_or_weight_from_the_models(response, column, people):
    rows = pd.DataFrame({"bin": ["Under 2", "2-4", "4 or more"], "n": [20, 50, 30], "w": 200})
    model = bmb.Model(f"{response} ~ 1", rows, family=bb.Binned(rows["bin"], "lognormal"))
    idata = fit_at(model, Intercept=1.0, sigma=1.0)
    table = bb.summarize(model, idata, stats="total", data=rows[[column]])
    assert table["estimate"][0] == pytest.approx(people * np.exp(1.5), rel=1e-3)


def test_sensitivity_takes_a_standard_population():
    rows = pd.DataFrame({"age": ["young", "old"] * 4, "n": [10, 42, 12, 38, 9, 41, 9, 39]})
    rows["people"] = [1000, 500] * 4
    model = bmb.Model("n ~ age + offset(log(people))", rows, family=bb.Suppressed())
    standard = {"age": {"young": 1, "old": 1}}
    options = {"draws": 200, "chains": 2, "n_jobs": 1, "progressbar": False, "random_seed": 1}
    table = bb.sensitivity(model, ["poisson"], standardize=standard, per=1000, **options)
    np.testing.assert_allclose(table["estimate"], (10 + 80) / 2, rtol=0.05)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("binned(bin, weights=w) ~ 1", "no argument weights=. It takes bin, count, weight,"),
        ("binned(bin, seen_above=w) ~ 1", r"interval\(lower, upper\), which takes it"),
        ("bin ~ bs(day, df=4)", "'day' holds dates"),
    ],
)
def test_slips_in_a_formula_are_explained(formula, message):
    rows = pd.DataFrame({"bin": VISITS, "w": 1.0, "day": pd.date_range("2024-01-01", periods=6)})
    with pytest.raises(ValueError, match=message):
        bmb.Model(formula, rows, family=bb.Binned(VISITS))
