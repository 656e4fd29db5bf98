"""`divide_by`, relative lines and the poverty gap, against closed forms and raw values."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bambi_binned as bb

EDGES = [0, 15, 30, 50, 75, 100, 150, np.inf]
RATE = "below 60% of overall median"
STATISTICS = ["median", "q10", "mean", "sd", "gini", "below 20", "gap below 20", "total"]


def fit(formula, data, latent="flexible"):
    model = bmb.Model(formula, data, family=bb.Binned(latent=latent))
    return model, bb.fit(model, draws=200, chains=2, cores=1, random_seed=1, progressbar=False)


@pytest.fixture(scope="module")
def households():
    """Larger households have larger incomes, which no formula below says."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": rng.choice(["poorer", "richer"], 8000)})
    rows["year"], rows["size"] = rng.choice([2010, 2020], 8000), rng.integers(1, 6, 8000)
    rows["prices"], rows["scale"] = np.where(rows.year == 2020, 1.5, 1.0), np.sqrt(rows["size"])
    rows["y"] = rng.lognormal(3 + 0.6 * (rows.g == "richer"), 0.6) * rows.prices * rows.scale
    rows["line"] = rng.uniform(8, 12, 8000) * rows.scale
    return rows.assign(bin=pd.cut(rows.y, EDGES))


@pytest.fixture(scope="module")
def default(households):
    return fit("bin ~ g + C(year)", households)


def test_divided_values_have_the_mixture_of_their_distributions(households):
    model, idata = fit("bin ~ g", households, "lognormal")
    rows = pd.DataFrame({"g": "poorer", "d": [1.0, 2.5, 4.0], "people": [5, 3, 2]})
    options = {"data": rows, "weights": "people", "divide_by": "d"}
    found = bb.statistic_draws(model, idata, stats=STATISTICS, **options)[0, 0]
    mu, sigma = (float(idata["posterior"][name][0, 0]) for name in ("Intercept", "sigma"))
    parts, share = stats.lognorm(sigma, scale=np.exp(mu) / rows.d), rows.people.to_numpy() / 10
    grid = np.geomspace(1e-2, 1e4, 20_000)
    cdf = parts.cdf(grid[:, None]) @ share
    mean = share @ parts.mean()
    expected = [
        *(optimize.brentq(lambda x, p=p: share @ parts.cdf(x) - p, 1, 99) for p in (0.5, 0.1)),
        mean,
        np.sqrt(share @ (parts.var() + parts.mean() ** 2) - mean**2),
        np.trapezoid(cdf * (1 - cdf), grid) / mean,
        share @ parts.cdf(20),
        np.trapezoid(cdf * (grid < 20), grid) / 20,
        10 * mean,
    ]
    np.testing.assert_allclose(found, expected, rtol=0.006)


@pytest.mark.parametrize("of", ["population", "sample"])
def test_a_price_index_divides_each_wave(default, of):
    options = {"by": "year", "stats": ["median", "mean", "gini"], "of": of}
    real = bb.statistic_draws(*default, divide_by="prices", **options)
    expected = bb.statistic_draws(*default, **options) / [[1, 1.5], [1, 1.5], [1, 1]]
    np.testing.assert_allclose(real, expected, rtol=0.003)


def test_a_price_index_follows_the_year_that_everyone_is_given(default):
    real, nominal = (bb.curve(*default, "year", divide_by=x) for x in ("prices", None))
    np.testing.assert_allclose(real.estimate, nominal.estimate / [1, 1.5], rtol=0.003)
    np.testing.assert_allclose(real.estimate, real.observed, rtol=0.03)
    ratio = bb.contrast(*default, "year", adjust=True, divide_by="prices").iloc[0]
    assert ratio.estimate == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("divide_by", "of"), [(None, "population"), ("scale", "sample"), ("line", "population")]
)
def test_poverty_rates_and_gaps_are_the_raw_ones(households, default, divide_by, of):
    y = households.y / (households[divide_by] if divide_by else 1)
    lines = {
        "overall median": y.median(),
        "own median": y.groupby(households.g).transform("median"),
        "median by year": y.groupby(households.year).transform("median"),
    }
    raw = {f"below 60% of {name}": y < 0.6 * line for name, line in lines.items()}
    raw |= {f"gap below 60% of {name}": (1 - y / (0.6 * x)).clip(0) for name, x in lines.items()}
    table = bb.summarize(*default, "g", list(raw), divide_by=divide_by, of=of, draws=40)
    assert table.statistic.tolist() == 2 * list(raw)
    expected = pd.DataFrame(raw).groupby(households.g).mean().to_numpy().ravel()
    np.testing.assert_allclose(table.estimate, expected, atol=0.015)


def test_a_divided_share_has_the_sampling_error_of_the_raw_one(households, default):
    raw = (households.y / households.scale < 25).groupby(households.g)
    draws = bb.statistic_draws(*default, "g", "below 25", divide_by="scale")[:, :, 0]
    np.testing.assert_allclose(draws.mean(("chain", "draw")), raw.mean(), atol=0.015)
    assert (draws.std(("chain", "draw")) / raw.sem().to_numpy()).values == pytest.approx(
        1.15, abs=0.3
    )


def test_a_line_moves_with_its_median_in_every_draw(default):
    """Half of everyone is below their median, so the groups' rates must offset each other."""
    shares = bb.statistic_draws(*default, "g", ["below 100% of overall median", "total", "mean"])
    people = shares.sel(statistic="total") / shares.sel(statistic="mean")
    rates = shares.isel(statistic=0)
    overall = (rates * people).sum("g") / people.sum("g")
    assert overall.mean() == pytest.approx(0.5, abs=0.002)
    assert np.corrcoef(rates.values.reshape(-1, 2).T)[0, 1] < -0.3


def test_exact_values_and_zeros_keep_their_places():
    rng = np.random.default_rng(1)
    y = rng.lognormal(3, 0.5, 600) * (rng.random(600) > 0.2)
    for values in (y, y.round(-1)):
        rows = pd.DataFrame({"y": values, "d": rng.integers(1, 4, 600)})
        model = bmb.Model("interval(y, y) ~ 1", rows, family=bb.Binned(latent="gamma", zero=True))
        idata = bb.fit(model, draws=50, chains=1, random_seed=1, progressbar=False)
        table = bb.summarize(
            model, idata, None, ["mean", "below 10"], above=0, of="sample", divide_by="d"
        )
        own = rows.y / rows.d
        np.testing.assert_allclose(
            table.estimate, [own.mean(), (own < 10).mean(), (own > 0).mean()]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "g", "stats": "below 60% of median"}, "overall median.*own median.*by year"),
        ({"stats": "below 60% of median by yaer"}, "'year'"),
        ({"stats": "below 60% of own median by year"}, "two lines"),
        ({"divide_by": "g"}, "not a number"),
        ({"divide_by": np.arange(8000)}, "in row 0 cannot divide"),
        ({"divide_by": "scale", "known_mean": 50}, "known_mean"),
    ],
)
def test_what_is_unclear_is_refused(default, options, message):
    with pytest.raises(ValueError, match=message):
        bb.summarize(*default, **options)


def test_every_table_and_plot_divides(default):
    options = {"divide_by": "scale", "draws": 40}
    below = float(bb.statistic_draws(*default, stats="below 20", **options).mean())
    shares = bb.ungroup(*default, [0, 20, np.inf], **options).estimate
    np.testing.assert_allclose(shares, [below, 1 - below], atol=0.003)
    x, y = bb.plot_cdf(*default, **options).axes[0].lines[0].get_data()
    assert np.interp(20, x, y) == pytest.approx(below, abs=0.01)
    assert (bb.lorenz(*default, **options).estimate >= bb.lorenz(*default).estimate).all()


def test_the_line_is_everyones_among_very_many_groups_that_the_formula_lacks():
    rng = np.random.default_rng(0)
    village = np.arange(1500).repeat(8)
    income = rng.lognormal(3 + np.sort(rng.normal(0, 0.6, 1500))[village], 0.4)
    rows = pd.DataFrame({"village": village})
    rows["bin"] = pd.cut(income, [0, 6, 12, 20, 35, 60, np.inf])
    model = bmb.Model("bin ~ 1", rows, family=bb.Binned())
    idata = bb.fit(model, draws=200, chains=2, random_seed=1, progressbar=False)
    table = bb.summarize(model, idata, "village", "below 60% of overall median", draws=40)
    poor = np.mean(income < 0.6 * np.median(income))
    assert table["estimate"].mean() == pytest.approx(poor, abs=0.03)
