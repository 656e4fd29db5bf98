"""Fits of suppressed tables, and what users then ask of them."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.sampling import convergence_problems

CELL_RATES = "(1|a) + (1|b) + (1|a:b) + offset(log(people))"


def fit(formula, data, draws=1000, **options):
    model = bmb.Model(formula, data, family=bb.Suppressed(**options))
    return model, bb.fit(model, draws=draws, random_seed=1, progressbar=False)


def publish(counts):
    return np.where(counts < 6, "<6", counts.astype(str))


@pytest.mark.parametrize("engine", ["bb.fit", "model.fit"])
def test_the_posterior_agrees_with_importance_sampling(engine):
    data = pd.DataFrame({"n": ["<6", "14", "9", "7"], "a": list("ppqq"), "b": list("xyxy")})
    model, idata = fit("n ~ a * b", data, draws=2000)
    if engine == "model.fit":
        options = {"inference_method": "nutpie", "progressbar": False, "random_seed": 1}
        idata = model.fit(draws=2000, chains=4, cores=1, **options)

    # The prior as the manual states it.
    rng, size = np.random.default_rng(0), 1_000_000
    a, b = rng.lognormal(-0.8, 0.6, (2, 1, size)) * rng.standard_t(4, (2, 2, size))
    rows, columns = rng.gamma(5, 1 / 5, (2, 2, size))
    sigma = rng.lognormal(-1.2, 0.5, size)
    cells = a[:, None] + b + sigma * rows[:, None] * columns * rng.standard_t(10, (2, 2, size))
    level = model.parameters["mu"].terms["Intercept"].prior.args
    cells += rng.normal(level["mu"], level["sigma"], size) - cells.mean(axis=(0, 1))
    px, py, qx, qy = cells.reshape(4, size)
    weight = stats.poisson.cdf(5, np.exp(px))
    weight *= stats.poisson.pmf([[14], [9], [7]], np.exp([py, qx, qy])).prod(axis=0)

    coefficients = {"Intercept": px, "a": qx - px, "b": py - px, "a:b": qy - qx - py + px}
    for name, values in (coefficients | {"a:b_sigma": sigma}).items():
        shares = [0.05, 0.25, 0.5, 0.75, 0.95]
        for share, cut in zip(shares, np.quantile(idata["posterior"][name], shares), strict=True):
            assert np.average(values < cut, weights=weight) == pytest.approx(share, abs=0.025)


def test_one_large_effect_survives_among_many_null_ones():
    group = np.repeat([f"g{i:02}" for i in range(30)], 3)
    counts = np.random.default_rng(0).poisson(np.where(group == "g29", 8 * np.exp(2), 8))
    _, idata = fit("n ~ g", pd.DataFrame({"n": publish(counts), "g": group}))
    effects = idata["posterior"]["g"].mean(("chain", "draw")).to_numpy()
    assert effects[-1] - effects[:-1].mean() == pytest.approx(2, abs=0.2)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)
    a, b = np.divmod(np.arange(300), 15)
    people = rng.integers(2_000, 8_000, 300)
    rate = np.exp(
        -7 + rng.normal(0, 0.6, 20)[a] + rng.normal(0, 0.6, 15)[b] + rng.normal(0, 0.2, 300)
    )
    true = rng.poisson(people * rate)
    data = pd.DataFrame({"a": a, "b": b, "people": people, "rate": rate, "true": true})
    return data.assign(n=publish(true), total=data.groupby("a").true.transform("sum"))


@pytest.fixture(scope="module")
def hidden_fit(table):
    return fit(f"suppressed(n) ~ {CELL_RATES}", table)


@pytest.fixture(scope="module")
def totals_fit(table):
    return fit(f"suppressed(n, total=total, within=a) ~ {CELL_RATES}", table)


def imputed(fitted):
    return bb.impute(*fitted, draws=400, random_seed=2).to_numpy()


@pytest.mark.parametrize("which", ["hidden_fit", "totals_fit"])
def test_imputed_intervals_cover_at_their_rate(table, which, request):
    hidden = (table.n == "<6").to_numpy()
    values, true = imputed(request.getfixturevalue(which)), table.true.to_numpy()
    assert (values[~hidden] == true[~hidden, None]).all()
    values, true = values[hidden], true[hidden, None]
    assert (values.min(), values.max()) == (0, 5)
    # Ties are split at random, since an interval of whole numbers holds more than its share.
    ties = np.random.default_rng(3).random(len(true)) * (values == true).mean(axis=1)
    rank = (values < true).mean(axis=1) + ties
    for share in 0.5, 0.9:
        covered = (np.abs(rank - 0.5) < share / 2).sum()
        assert stats.binomtest(covered, len(rank), share).pvalue > 0.01


def test_imputed_counts_meet_the_totals(table, totals_fit):
    sums = pd.DataFrame(imputed(totals_fit)).groupby(table.a).sum()
    assert sums.eq(table.groupby("a").true.sum(), axis=0).all(axis=None)


def test_rates_are_per_unit_of_exposure_and_cover_the_truth(table, hidden_fit):
    rates = bb.summarize(*hidden_fit, by=["a", "b"], ci_prob=0.95).merge(table)
    assert set(rates.statistic) == {"rate"}
    assert 0.88 < rates.rate.between(rates.lower, rates.upper).mean() < 0.99
    overall = bb.summarize(*hidden_fit).estimate.item()
    assert overall == pytest.approx(np.average(table.rate, weights=table.people), rel=0.05)


@pytest.mark.parametrize("which", ["hidden_fit", "totals_fit"])
def test_the_predictive_check_counts_the_hidden_cells(table, which, request):
    check = bb.ppc(*request.getfixturevalue(which), random_seed=1).set_index("bin")
    row = check.loc["hidden (0-5)"]
    assert row.observed == (table.n == "<6").sum()
    chance = stats.poisson.cdf(5, table.people * table.rate)
    assert row.expected == pytest.approx(chance.sum(), abs=2 * np.sqrt(chance @ (1 - chance)))
    assert check.observed.sum() == len(table)


def test_new_rows_are_read_as_the_fitted_ones_were():
    model, idata = fit("n ~ 1", pd.DataFrame({"n": ["0", "<5", "7"]}), latent="poisson")
    scored = model.compute_log_likelihood(idata, data=pd.DataFrame({"n": ["<5"]}), inplace=False)
    mean = np.exp(idata["posterior"]["Intercept"].to_numpy())
    expected = np.log(stats.poisson.cdf(4, mean) - stats.poisson.pmf(0, mean))
    np.testing.assert_allclose(scored["log_likelihood"]["n"][..., 0], expected, rtol=1e-9)


def test_predictions_are_true_counts(table, hidden_fit):
    model, idata = hidden_fit
    predicted = model.predict(idata, kind="response", inplace=False, random_seed=1)
    counts = predicted["posterior_predictive"]["suppressed(n)"]
    assert (counts.dtype.kind, counts.shape[2:]) == ("i", (len(table),))
    assert float(counts.mean()) == pytest.approx(
        float(predicted["posterior"]["mu"].mean()), rel=0.005
    )


def test_death_rates_converge_and_rise_with_age_as_published(reference_data):
    data = pd.read_csv(reference_data("wonder_ami_2019.csv"))
    formula = "deaths ~ age_group + sex + race + hispanic_origin + offset(log(population))"
    model, idata = fit(formula, data, markers={"Suppressed": (1, 9)})
    assert convergence_problems(idata) == []
    rates = bb.summarize(model, idata, by="age_group").set_index("age_group").estimate
    deaths = pd.to_numeric(data.deaths, errors="coerce").fillna(4)
    crude = deaths.groupby(data.age_group).sum() / data.groupby("age_group").population.sum()
    ages = ["40-44 years", "55-59 years", "80-84 years"]
    np.testing.assert_allclose(rates[ages], crude[ages], rtol=0.03)


def test_boards_that_are_always_hidden_converge(reference_data):
    data = pd.read_csv(reference_data("scotland_icu.csv"))
    formula = "icu_patients ~ (1|health_board) + (1|date)"
    model, idata = fit(formula, data, markers={"*": (0, 4)})
    assert convergence_problems(idata) == []
    rates = bb.summarize(model, idata, by="health_board").set_index("health_board")
    assert rates.upper["Orkney"] < 2 < rates.lower["Lothian"]
