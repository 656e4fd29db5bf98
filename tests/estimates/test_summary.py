"""Groups, weights, new data, contrasts and saved fits."""

import subprocess
import sys
import tracemalloc

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.estimates.intervals import median_and_interval
from bambi_binned.estimates.observed import observed_cdf, observed_histogram
from bambi_binned.host.reading import read_spec

from .reference import STATS, fit_at

SCALE = ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"]
EFFECTS = np.array([-0.5, 0.0, 0.2, 0.9])
VALUES = {"Intercept": 4.0, "task": [0.5], "1|team": EFFECTS, "1|team_sigma": 0.7, "sigma": 1.2}
NUMBERS = ["estimate", "lower", "upper", "extrapolated"]


def survey(rows=300):
    rng = np.random.default_rng(1)
    columns = {"task": ["code", "read"], "team": list("pqrs"), "bin": [*SCALE, "Don't know"]}
    return pd.DataFrame({name: rng.choice(values, rows) for name, values in columns.items()})


def fitted(data, response="bin", draws=50, noise=0.05):
    family = bb.Binned([*SCALE, "Don't know"], "lognormal")
    model = bmb.Model(f"{response} ~ task + (1|team)", data, family=family)
    return model, fit_at(model, draws, noise, **VALUES)


@pytest.fixture(scope="module")
def fit():
    return fitted(survey())


def test_the_table_holds_the_quantiles_of_the_right_draws(fit):
    table = bb.summarize(*fit, by=["team", "task"], stats=["median", "mean"], ci_prob=0.8)
    assert list(table) == ["team", "task", "statistic", *NUMBERS, "respondents"]
    draws = fit[1].posterior
    for row in table.itertuples():
        mu = (
            draws.Intercept
            + draws["1|team"][..., "pqrs".index(row.team)]
            + (row.task == "read") * draws.task[..., 0]
        )
        values = np.exp(mu + (row.statistic == "mean") * draws.sigma**2 / 2)
        assert [row.estimate, row.lower, row.upper] == pytest.approx(
            np.quantile(values, [0.5, 0.1, 0.9]), rel=1e-4
        )


def test_draws_are_labelled(fit):
    draws = bb.statistic_draws(*fit, by="team", quantiles=0.9, above=60)
    assert dict(draws.sizes) == {"chain": 2, "draw": 50, "statistic": 3, "team": 4}
    expected = bb.summarize(*fit, by="team", stats="q90").set_index("team").estimate["r"]
    assert float(draws.sel(team="r", statistic="q90").median()) == pytest.approx(expected)
    assert bb.statistic_draws(*fit).dims == ("chain", "draw", "statistic")
    both = bb.statistic_draws(*fit, by=["task", "team"])
    assert (both.group.item(5), both.task.item(5), both.team.item(5)) == ("read, q", "read", "q")
    some = bb.statistic_draws(*fit, by="team", draws=10)
    np.testing.assert_allclose(some[:, :, 0], draws.sel(draw=some.draw)[:, :, 0])
    assert some.sizes["draw"] == 5


@pytest.mark.parametrize("of", ["population", "sample"])
def test_every_form_of_response_gives_the_same(fit, of):
    data, options = survey(), {"by": "team", "stats": STATS, "of": of, "random_seed": 1}
    long = data.value_counts().reset_index()
    wide = pd.crosstab([data.task, data.team], data.bin)[[*SCALE, "Don't know"]]
    wide = wide.set_axis(list("abcdef"), axis=1).reset_index()
    forms = [
        (long, "binned(bin, count=count)"),
        (wide, "counts(a, b, c, d, e, f)"),
    ]
    # A sample's values are drawn at random, and the draws go with the order of the rows.
    rtol = 1e-3 if of == "population" else 0.15
    expected = bb.summarize(*fit, data=data, **options).estimate
    for table, response in forms:
        found = bb.summarize(*fitted(table, response), data=table, **options)
        np.testing.assert_allclose(found.estimate, expected, rtol)
    if of == "population":
        found = bb.summarize(*fit, data=long, weights="count", **options)
        np.testing.assert_allclose(found.estimate, expected, rtol)


def test_poststratification_weights_the_rows():
    fit = fitted(survey(), noise=0.0)
    census = pd.DataFrame(
        {"task": ["code", "read"], "team": ["p", "s"], "people": [9, 1]}, index=[7, 3]
    )
    expected = np.exp(np.array([3.5, 5.4]) + 1.2**2 / 2) @ [0.9, 0.1]
    for weights in ("people", [9, 1], census.people[::-1]):
        table = bb.summarize(*fit, stats="mean", data=census, weights=weights)
        assert table.estimate[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("prior", [None, "StudentT"])
def test_each_unseen_group_gets_its_own_draw(prior):
    scale = bmb.Prior("HalfNormal", sigma=1)
    priors = prior and {"1|team": bmb.Prior(prior, nu=3, mu=0, sigma=scale)}
    family = bb.Binned([*SCALE, "Don't know"], "lognormal")
    model = bmb.Model(
        "bin ~ task + (1|team)", survey(), family=family, priors=priors, noncentered=False
    )
    idata, new = (
        fit_at(model, 2000, **VALUES),
        pd.DataFrame({"task": "code", "team": ["s", "x", "y", "x"]}),
    )
    draws = bb.statistic_draws(model, idata, "team", data=new, random_seed=1)
    seen, x, y = np.log(draws.to_numpy().reshape(-1, 3)).T - 4
    np.testing.assert_allclose(seen, 0.9)
    population = stats.t(3, scale=0.7) if prior else stats.norm(scale=0.7)
    assert stats.kstest(np.append(x, y), population.cdf).pvalue > 0.01
    assert abs(stats.spearmanr(x, y).statistic) < 0.05
    if not prior:
        assert draws.equals(bb.statistic_draws(model, idata, "team", data=new, random_seed=1))


def test_groups_keep_their_order_and_missing_labels_and_the_data_stay_as_they_were():
    data = survey().set_axis([0] * 300)
    data["size"] = pd.Categorical(["small", "large", None] * 100, ["small", "medium", "large"])
    before = data.copy()
    table = bb.summarize(*fitted(data), by="size")
    assert list(table["size"][:2]) == ["small", "large"]
    assert table["size"].isna().tolist() == [False, False, True]
    assert table.estimate.notna().all()
    pd.testing.assert_frame_equal(data, before)


def test_a_group_in_which_nobody_was_counted():
    long = survey().value_counts().reset_index()
    long.loc[long.team == "q", "count"] = 0
    fit = fitted(long, "binned(bin, count=count)")
    assert bb.summarize(*fit, by="team").estimate.notna().all()
    assert bb.summarize(*fit, by="team", of="sample").estimate.isna().tolist() == [0, 1, 0, 0]


def test_extrapolated_starts_at_the_last_stated_edge():
    model = bmb.Model("bin ~ 1", survey(), family=bb.Binned([*SCALE, "Don't know"], "lognormal"))
    idata = fit_at(model, Intercept=4.0, sigma=2.0)
    table = bb.summarize(model, idata, stats="mean", quantiles=[0.91, 0.92], above=[800, 900])
    mean = stats.norm.cdf((4 + 2**2 - np.log(14 * 60)) / 2)
    np.testing.assert_allclose(table.extrapolated, [mean, 0, 1, 0, 1], atol=0.003)


def test_contrasts_compare_draw_by_draw(fit):
    draws = bb.statistic_draws(*fit, by="team", stats="mean").squeeze()
    for kind, compare in {"ratio": np.divide, "difference": np.subtract}.items():
        table = bb.contrast(*fit, by="team", stat="mean", kind=kind)
        assert len(table) == 6
        for first, second, _, *numbers in table.itertuples(index=False):
            a, b = draws.sel(team=first).to_numpy(), draws.sel(team=second).to_numpy()
            assert numbers == pytest.approx(
                [*np.quantile(compare(a, b), [0.5, 0.05, 0.95]), (a > b).mean()]
            )
    table = bb.contrast(*fit, by=["task", "team"], reference=("read", "q"))
    assert list(table)[:4] == ["task", "team", "task_versus", "team_versus"]
    assert len(table) == 7
    assert {*table.task_versus, *table.team_versus} == {"read", "q"}


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (bb.summarize, {"by": "teem"}, "Did you mean 'team'"),
        (bb.summarize, {"by": ["team", "team"]}, "twice"),
        (bb.summarize, {"by": "component"}, "BinnedMixture"),
        (bb.summarize, {"by": "lower", "data": survey().assign(lower=1)}, "column of its own"),
        (bb.summarize, {"stats": "std"}, "Did you mean 'sd'"),
        (bb.summarize, {"stats": "rate"}, "counts"),
        (bb.summarize, {"stats": "share"}, "above="),
        (bb.summarize, {"stats": []}, "No statistic"),
        (bb.summarize, {"quantiles": [90]}, "between 0 and 1"),
        (bb.summarize, {"above": "1 hour"}, "finite numbers"),
        (bb.summarize, {"of": "people"}, '"population" or "sample"'),
        (bb.summarize, {"ci_prob": 90}, "ci_prob"),
        (bb.summarize, {"draws": 0}, "whole number"),
        (bb.summarize, {"weights": [1, 2]}, "each of the 300 rows"),
        (bb.summarize, {"weights": np.full(300, -1)}, "is not a weight"),
        (bb.summarize, {"weights": np.zeros(300)}, "Every weight"),
        (bb.summarize, {"data": survey()[["task"]]}, "no column 'team'"),
        (bb.summarize, {"data": survey()[["task", "team"]], "of": "sample"}, "no column 'bin'"),
        (bb.contrast, {"by": None}, "two groups"),
        (bb.contrast, {"by": "team", "kind": "odds"}, "kind"),
        (bb.contrast, {"by": "team", "within": "team"}, "both"),
        (bb.contrast, {"by": "team", "reference": "z"}, "not one of the groups: p; q"),
        (bb.contrast, {"by": "index", "data": survey(1100).reset_index()}, "604,450 pairs"),
        (bb.impute, {"draws": 10**8}, "GB of memory"),
        (bb.membership, {}, "BinnedMixture"),
    ],
)
def test_bad_arguments(fit, function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*fit, **arguments)


def test_intervals_with_infinite_and_undefined_draws():
    draws = np.tile(np.arange(101.0), (4, 1))
    draws[0, 80:], draws[1, 80:], draws[2, 40:], draws[3, 99:] = np.inf, np.nan, np.nan, np.nan
    expected = [[50, 5, np.inf], [39.5, np.nan, np.nan], [np.nan] * 3, [49, 4, 94]]
    np.testing.assert_allclose(median_and_interval(draws, 0.9).T, expected)
    np.testing.assert_allclose(median_and_interval(draws[1], 0.9, True), [50, 5, np.nan])


def test_many_distinct_rows_thin_the_draws_and_take_little_memory():
    data = survey(6000).assign(x=np.linspace(0, 1, 6000))
    model = bmb.Model("bin ~ x", data, family=bb.Binned([*SCALE, "Don't know"], "lognormal"))
    idata = fit_at(model, 2000, Intercept=4.0, x=1.0, sigma=1.2)
    tracemalloc.start()
    table = bb.summarize(model, idata, data=data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.estimate[0] == pytest.approx(np.exp(4.5))
    assert 400 <= table.attrs["draws"] < 4000
    assert peak < 30e6


def test_a_few_new_rows_do_not_take_every_draw_through_all_the_fitted_ones():
    data = survey(3000).assign(x=np.linspace(0, 1, 3000))
    model = bmb.Model("bin ~ x + task", data, family=bb.Binned([*SCALE, "Don't know"]))
    idata = bb.fit(model, random_seed=1, progressbar=False)
    table = bb.summarize(model, idata, data=data.head(1))
    assert 400 <= table.attrs["draws"] < 1000
    assert bb.summarize(model, idata, data=data.head(1), draws=1000).attrs["draws"] == 1000


def test_observed_shares(fit):
    data = survey()
    shares = pd.crosstab(data.team, data.bin)[SCALE]
    shares = shares.div(shares.sum(axis=1), axis=0)
    cumulative, bars = (
        observed_cdf(read_spec(fit[0]), "team"),
        observed_histogram(read_spec(fit[0]), "team"),
    )
    assert list(cumulative.value[:4]) == [5, 60, 360, 720]
    for name in ("least", "most"):
        np.testing.assert_allclose(
            cumulative[name], shares.cumsum(axis=1).to_numpy()[:, :4].ravel()
        )
    np.testing.assert_allclose(bars.share, shares.to_numpy().ravel())


def test_each_wave_is_observed_on_its_own_scale():
    rows = [("a", 0, 2), ("a", 2, 4), ("a", 4, np.inf), ("b", 0, 3), ("b", 3, np.inf), ("c", 7, 7)]
    data = pd.DataFrame(rows, columns=["wave", "lo", "hi"])
    model = bmb.Model("interval(lo, hi) ~ 1", data, family=bb.Binned(latent="lognormal"))
    expected = [[0, 2, 1 / 3, 1 / 3], [0, 4, 2 / 3, 2 / 3], [1, 3, 1 / 2, 1 / 2]]
    np.testing.assert_allclose(observed_cdf(read_spec(model), "wave").reset_index(), expected)
    assert observed_histogram(read_spec(model), "wave").left.tolist() == [0, 2, 4, 0, 3]


def test_observed_shares_of_ranges_that_overlap():
    data = pd.DataFrame({"lo": [0, 0, 2, 4], "hi": [2, 4, 4, np.inf]})
    model = bmb.Model("interval(lo, hi) ~ 1", data, family=bb.Binned(latent="lognormal"))
    np.testing.assert_allclose(observed_cdf(read_spec(model)), [[2, 0.25, 0.5], [4, 0.75, 0.75]])
    np.testing.assert_allclose(observed_histogram(read_spec(model)).share, [0.375, 0.375, 0.25])


REOPEN = f"""
import arviz as az, bambi as bmb, bambi_binned as bb, pandas as pd
family = bb.Binned({[*SCALE, "Don't know"]}, "lognormal")
model = bmb.Model("bin ~ task + (1|team)", pd.read_csv("survey.csv"), family=family)
idata = az.from_netcdf("fit.nc")
new = pd.DataFrame({{"task": ["code"], "team": ["new"]}})
tables = bb.summarize(model, idata, data=new, random_seed=1), bb.contrast(model, idata, "team")
pd.to_pickle([*tables, bb.impute(model, idata, random_seed=1)], "tables.pickle")
"""


def test_a_saved_fit_works_in_a_new_process_and_only_with_its_own_model(fit, tmp_path):
    pytest.importorskip("h5netcdf")
    model, idata = fit[0], bb.fit(fit[0], draws=500, random_seed=1, progressbar=False)
    idata.to_netcdf(tmp_path / "fit.nc")
    survey().to_csv(tmp_path / "survey.csv")
    subprocess.run([sys.executable, "-c", REOPEN], cwd=tmp_path, check=True)
    new = pd.DataFrame({"task": ["code"], "team": ["new"]})
    here = bb.summarize(model, idata, data=new, random_seed=1), bb.contrast(model, idata, "team")
    here += (bb.impute(model, idata, random_seed=1),)
    for found, expected in zip(pd.read_pickle(tmp_path / "tables.pickle"), here, strict=True):
        pd.testing.assert_frame_equal(found, expected)

    labels = [*SCALE, "Don't know"]
    others = [
        fitted(survey(299))[0],
        bmb.Model("bin ~ task", survey(), family=bb.Binned(labels, "lognormal")),
        bmb.Model("bin ~ task + (1|team)", survey(), family=bb.Binned(labels, "weibull")),
    ]
    for other in others:
        with pytest.raises(ValueError, match="does not belong"):
            bb.summarize(other, idata)
