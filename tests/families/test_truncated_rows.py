"""Rows that are in the data only because they passed a limit of their own."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bambi_binned as bb

TRUTH = stats.lognorm(0.7, scale=6)
FORMULA = "interval(lower, upper, seen_above=start, seen_below=end) ~ 1"


def delays(size=2500):
    """Days to the nearest pair, seen between limits that can lie inside a bin."""
    rng = np.random.default_rng(4)
    value = TRUTH.rvs(size, random_state=rng)
    start = rng.choice([0.0, 2.0, 3.0], size)
    end = rng.choice([7.0, 10.0, np.inf], size)
    lower = np.minimum(value // 2 * 2, 16)
    upper = np.where(lower == 16, np.inf, lower + 2)
    rows = pd.DataFrame({"lower": lower, "upper": upper, "start": start, "end": end})
    return rows[(start < value) & (value < end)]


def log_chances(rows, mu, sigma):
    cdf = stats.lognorm(sigma, scale=np.exp(mu)).cdf
    inside = cdf(np.minimum(rows.upper, rows.end)) - cdf(np.maximum(rows.lower, rows.start))
    return np.log(inside / (cdf(rows.end) - cdf(rows.start)))


def model_of(rows, formula=FORMULA, **options):
    return bmb.Model(formula, rows, family=bb.Binned(latent="lognormal", **options))


@pytest.fixture(scope="module")
def fitted():
    model = model_of(delays())
    return model, bb.fit(model, random_seed=1, cores=1, progressbar=False)


def test_the_fit_and_loo_agree_with_scipy(fitted):
    rows, posterior = fitted[0].data, fitted[1]["posterior"]
    best = optimize.minimize(lambda x: -log_chances(rows, *x).sum(), [1.5, 1], method="Nelder-Mead")
    means = [float(posterior[name].mean()) for name in ("Intercept", "sigma")]
    np.testing.assert_allclose(means, best.x, atol=0.005)
    assert bb.loo(*fitted)["elpd"] == pytest.approx(-best.fun - 2, abs=1)


def test_made_up_values_keep_to_the_limits(fitted):
    model, idata = fitted
    rows = model.data
    values = bb.impute(model, idata, 5, random_seed=1)
    assert values.ge(np.maximum(rows.lower, rows.start), axis=0).all(axis=None)
    assert values.le(np.minimum(rows.upper, rows.end), axis=0).all(axis=None)
    few = idata.isel(draw=slice(5))
    predicted = model.predict(few, kind="response", inplace=False)["posterior_predictive"]
    (values,) = (x.to_numpy() for x in predicted.data_vars.values())
    assert ((rows.start.to_numpy() <= values) & (values <= rows.end.to_numpy())).all()


@pytest.mark.parametrize("pit", [False, True])
def test_the_predictive_check_expects_what_can_be_seen(fitted, pit):
    table = bb.ppc(*fitted, pit=pit, random_seed=1)
    assert table.attrs["p_value"] > 0.02
    assert (np.abs(table.observed - table.expected) < 3.5 * np.sqrt(table.expected)).all()


@pytest.mark.parametrize("as_table", [False, True])
def test_a_simulated_survey_has_the_chances_of_the_likelihood(as_table):
    rows = delays(20_000).assign(n=1)
    if as_table:
        rows = rows.groupby(["lower", "upper", "start", "end"], as_index=False).sum()
    spec = model_of(rows, FORMULA.replace("upper,", "upper, count=n,")).family.spec
    eta = spec.law.eta({"mu": np.log([6.0]), "sigma": np.array([0.7])})
    new = spec.response.simulate(np.random.default_rng(1), eta, spec.design.pattern)
    columns = [new.lower, new.upper, new.seen_above, new.seen_below, new.frequency]
    made = pd.DataFrame(np.transpose(columns), columns=["lower", "upper", "start", "end", "n"])
    made = made.groupby(["lower", "upper", "start", "end"], as_index=False).sum()
    sizes = made.groupby(["start", "end"])["n"].transform("sum")
    expected = sizes * np.exp(log_chances(made, np.log(6), 0.7))
    assert (np.abs(made.n - expected) < 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("start", "end", "options", "message"),
    [
        (4, np.inf, {}, "'start', 4 in row 0 rules out that row's own answer"),
        (0, 2, {}, "'end', 2 in row 0 .* rules out"),
        (9, 3, {}, "leaves no value"),
        (1, 9, {"zero": True}, "zero=True"),
    ],
)
def test_impossible_limits_are_refused(start, end, options, message):
    rows = pd.DataFrame({"lower": [2, 4], "upper": [4, 6], "start": start, "end": end})
    with pytest.raises(ValueError, match=message):
        model_of(rows, **options)
