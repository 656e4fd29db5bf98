"""What estimates make of the inside of bins, the tails and the ends of a scale."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import bambi_binned as bb
from bambi_binned.estimates.bin_shapes import BinShapes
from bambi_binned.latent.axis import IDENTITY, LOG

TIMES = ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"]


def fitted(formula, data, family=None):
    model = bmb.Model(formula, data, family=family or bb.Binned())
    return model, bb.fit(model, random_seed=1, draws=250, progressbar=False)


def of_table(labels, counts, **options):
    table = pd.DataFrame({"bin": labels, "n": counts})
    return fitted("binned(bin, count=n) ~ 1", table, bb.Binned(labels, **options))


def cut(values, edges):
    return pd.DataFrame({"bin": pd.cut(values, edges)})


@pytest.mark.parametrize("seed", range(40))
def test_any_draw_rises_through_the_shares_and_keeps_to_the_ends(seed):
    rng = np.random.default_rng(seed)
    axis = [LOG, IDENTITY][seed % 2]
    edges = np.exp(rng.normal(0, 1.5, rng.integers(4, 12))).cumsum()
    edges[[0, -1]] = np.where(rng.random(2) < 0.5, [axis.bottom, np.inf], edges[[0, -1]])
    below = rng.dirichlet(np.full(len(edges) - 1, 0.7), 50).cumsum(axis=1)[:, :-1]
    noise = 1.5 * rng.standard_normal((50, BinShapes.noise_size(len(edges) - 2)))
    shapes = BinShapes(axis, axis.forward(edges), ndtri(below), noise)
    assert ndtr(shapes.scores_at(shapes.knots)) == pytest.approx(below, abs=1e-9)
    assert ndtr(shapes.scores_at(shapes.edges[[0, -1]])) == pytest.approx(np.tile([0, 1], (50, 1)))
    anywhere = np.linspace(shapes.knots[0] - 20, shapes.knots[-1] + 20, 2000)
    assert np.diff(ndtr(shapes.scores_at(anywhere))).min() > -1e-12


@pytest.mark.parametrize("first", [0, 25])
def test_flat_age_groups_split_into_flat_years(first):
    labels = [f"{age} to {age + 4} years" for age in range(first, first + 40, 5)]
    edges = [-1, *range(first, first + 41), np.inf]
    shares = bb.ungroup(*of_table(labels, 50_000), edges=edges, of="sample").estimate.to_numpy()
    assert shares[[0, -1]] == pytest.approx(0, abs=1e-12)
    assert shares[1:-1] == pytest.approx(1 / 40, rel=0.04)


def test_a_stated_end_bounds_every_figure_and_leaves_inner_quantiles(caplog):
    counts = [17, 80, 60, 19, 24]
    with caplog.at_level(logging.INFO, "bambi_binned"):
        model, idata = of_table(TIMES, counts)
    assert 'ends="open"' in caplog.text
    table = bb.summarize(model, idata, stats=["median", "mean", "q99"]).set_index("statistic")
    assert table.upper["q99"] <= 840
    assert table.estimate["mean"] < np.average([5, 60, 360, 720, 840], weights=counts)
    assert bb.impute(model, idata, random_seed=1).to_numpy().max() <= 840
    own_bins = bb.ungroup(model, idata, TIMES, of="sample").estimate
    assert own_bins.to_numpy() == pytest.approx(np.divide(counts, 200))

    opened = bmb.Model(model.formula, model.data, family=bb.Binned(TIMES, ends="open"))
    median, highest = bb.summarize(opened, idata, stats=["median", "q99"]).estimate
    assert median == pytest.approx(table.estimate["median"], rel=0.02)
    assert highest > 1000
    named = of_table(TIMES, counts, latent="lognormal")
    assert bb.summarize(*named, stats="q99").estimate[0] > 1000


def test_a_flat_last_bin_gets_no_note(caplog):
    with caplog.at_level(logging.INFO, "bambi_binned"):
        of_table(["25-29", "30-34", "35-39", "40-44"], [500, 480, 510, 530])
    assert "ends=" not in caplog.text


def test_a_greatest_plausible_value_closes_an_open_label():
    labels, counts = ["Under 10", "10-20", "20-40", "40 or more"], [200, 300, 250, 250]
    values = bb.impute(*of_table(labels, counts, ends=(2, 90)), random_seed=1).to_numpy()
    assert 2 <= values.min() < 4 and 80 < values.max() <= 90
    with pytest.raises(ValueError, match="the greatest above 40"):
        of_table(labels, counts, ends=(None, 35))
    with pytest.raises(ValueError, match="needs the default family"):
        bb.Binned(labels, "gamma", ends=(None, 90))


@pytest.mark.parametrize("formula", ["interval(rate) ~ 1", "rate ~ 1"])
def test_percentages_stay_within_0_to_100(formula):
    labels = ["<70%", "70-79%", "80-89%", ">=90%"]
    family = bb.Binned(None if "interval" in formula else labels)
    model, idata = fitted(formula, pd.DataFrame({"rate": labels * 20 + [">=90%"] * 40}), family)
    values = bb.impute(model, idata, random_seed=1).to_numpy()
    assert values.min() >= 0 and 99 < values.max() <= 100


def test_rows_far_beyond_the_last_edge_do_not_rule_the_mean():
    rng = np.random.default_rng(0)
    income = rng.lognormal(3.5, 0.55, 2000)
    wealth = income * rng.lognormal(0, 0.4, 2000)
    wealth[np.argsort(income)[-3:]] *= 15
    data = cut(income, [0, 20, 30, 45, 70, np.inf]).assign(wealth=wealth)
    model, idata = fitted("bin ~ wealth", data)
    assert bb.summarize(model, idata, stats="mean").estimate[0] == pytest.approx(
        income.mean(), 0.06
    )
    assert np.median(bb.impute(model, idata, random_seed=1).max()) < 3 * income.max()


@pytest.mark.parametrize("of", ["population", "sample"])
def test_a_tail_falls_smoothly(of):
    ages = stats.gompertz(4e-4, scale=1 / 0.095)
    starts = np.array([0, *range(30, 90, 5), np.inf])
    table = pd.DataFrame({"from_": starts[:-1], "to": starts[1:]})
    table["n"] = (1e5 * np.diff(ages.cdf(starts))).round()
    years = np.arange(85, 94)
    split = bb.ungroup(*fitted("interval(from_, to, count=n) ~ 1", table), edges=years, of=of)
    assert (np.diff(split.estimate) < 0).all()
    assert pd.Series(np.diff(ages.cdf(years))).between(split.lower, split.upper)[:6].all()


def test_an_edge_far_from_the_others_keeps_its_share():
    rng = np.random.default_rng(0)
    worth = rng.lognormal(4.2, 1.8, 5000) - rng.lognormal(1.8, 1, 5000)
    data = cut(worth, [-np.inf, -10, 0, 10, 25, 50, 100, 1000, np.inf])
    shares = bb.summarize(*fitted("bin ~ 1", data), above=[100, 1000]).estimate[-2:]
    assert shares.tolist() == pytest.approx([np.mean(worth > x) for x in (100, 1000)], abs=0.005)


def test_an_option_for_losses_matters_only_as_far_as_it_is_chosen():
    labels = [*(f"{low}-{low + 10}" for low in range(0, 100, 10)), "100 or more"]
    shares = np.diff(stats.fisk(2.2, scale=36).cdf([*range(0, 101, 10), np.inf]))
    counts = (20_000 * shares).round()
    without, unchosen, rare = (
        bb.summarize(*of_table(*table), stats=["mean", "gini"]).estimate.tolist()
        for table in [(labels, counts)]
        + [(["Negative income", *labels], [losses, *counts]) for losses in (0, 5)]
    )
    assert unchosen == pytest.approx(without, rel=0.005)
    assert rare == pytest.approx(without, rel=0.03)


def test_a_heap_of_exact_values_stays_at_its_value():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(2000) < 0.45, 40, rng.normal(36, 10, 2000).round().clip(1, 80))
    table = bb.summarize(*fitted("interval(h) ~ 1", pd.DataFrame({"h": hours})), above=40, below=40)
    expected = {"above 40": np.mean(hours > 40), "below 40": np.mean(hours < 40)}
    found = table.set_index("statistic").estimate[list(expected)].to_dict()
    assert found == pytest.approx(expected, abs=0.02)


def test_the_table_says_when_a_figure_rests_on_one_wide_bin():
    wanted = {"stats": ["median", "mean", "above 60"]}
    wide = bb.summarize(*of_table(TIMES, [0, 500, 2480, 20, 0]), **wanted).extrapolated
    assert wide[0] == 1 and wide[1] > 0.8 and wide[2] == 0
    assert bb.summarize(*of_table(TIMES, [17, 80, 60, 19, 4]), **wanted).extrapolated.max() < 0.01


def test_prior_sensitivity_sees_a_mean_that_hangs_on_the_tail():
    labels = ["Under 10", "10-20", "20-40", "40-80", "80 or more"]
    model, idata = of_table(labels, [2000, 3000, 3000, 3000, 4000])
    table = bb.prior_sensitivity(model, idata, stats=["mean", "above 40"])
    mean, share = table.prior[:2]
    assert mean > 0.05 > share


def test_components_show_how_far_they_depend_on_the_family():
    rng = np.random.default_rng(0)
    values = np.append(30 * rng.weibull(6, 3000), 48 * rng.weibull(7, 2000))
    data = cut(values, [0, *range(20, 56, 5), np.inf])
    model, idata = fitted("bin ~ 1", data, bb.BinnedMixture(None, "lognormal"))
    table = bb.summarize(model, idata, "component", "share")
    higher = table.iloc[1]
    assert table.attrs["families"] == ["lognormal", "normal", "weibull"]
    assert not higher.lower < 0.4 < higher.upper
    assert higher.family_lower < 0.4 < higher.family_upper


def test_a_hump_across_the_first_edge_is_not_taken_to_be_flat_down_to_zero():
    wages = stats.lognorm(0.55, scale=6.2)
    counts = (3000 * np.diff(wages.cdf([0, 5, 10, 20, 30, np.inf]))).round()
    fit = of_table(["0-5", "5-10", "10-20", "20-30", "30 or more"], counts)
    assert bb.summarize(*fit, stats="q10").estimate[0] == pytest.approx(wages.ppf(0.1), rel=0.2)
