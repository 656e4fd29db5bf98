"""Fits with default priors, against R and against simulated truth."""

import json
import math

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bambi_binned as bb
from bambi_binned.latent.axis import LOG

from ..host.surveys import SCALE, model_of, survey
from ..latent.textbook import CONTINUOUS, TEXTBOOK

pytestmark = pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")


def posterior(model, draws=1000, seed=1):
    return bb.fit(model, draws=draws, random_seed=seed, progressbar=False)["posterior"].to_dataset()


def coefficients(posterior):
    """Posterior means under R's names."""
    means = {}
    for name, values in posterior.mean(("chain", "draw")).items():
        for label, mean in values.to_series().items() if values.ndim else [("", values.item())]:
            means["(Intercept)" if name == "Intercept" else f"{name}{label}"] = mean
    return means


@pytest.fixture(scope="module")
def reference(reference_data):
    return json.loads(reference_data("reference_fits.json").read_text())


def relig_income(table):
    scale = bb.Bins(table.columns[1:])
    return scale.counts(table), table, scale


def gss_cat(data):
    data = data.assign(age10=(data["age"] - 45) / 10)
    return "rincome", data, bb.Bins(data["rincome"].unique())


@pytest.mark.parametrize("dist", ["lognormal", "weibull", "loglogistic", "gaussian"])
@pytest.mark.parametrize("read", [relig_income, gss_cat])
def test_fits_agree_with_survreg(read, dist, reference, reference_data):
    response, data, scale = read(pd.read_csv(reference_data(f"{read.__name__}.csv")))
    family = bb.Binned(scale, dist.replace("gaussian", "normal"))
    fits = [fit for fit in reference[read.__name__]["fits"] if fit["dist"] == dist]
    assert len(fits) == 2
    for fit in fits:
        model = model_of(f"{response} ~ {fit['formula']}", data, family, dropna=True)
        assert model.family.spec.merged.weight.sum() == fit["n"]
        means = coefficients(posterior(model))
        errors = [(means[name] - value) / fit["se"][name] for name, value in fit["coef"].items()]
        errors.append(np.log(means["sigma"] / fit["scale"]) / fit["se_log_scale"])
        assert np.abs(errors).max() < 0.25


def test_incomes_pooled_over_religions_converge(reference, reference_data):
    response, data, scale = relig_income(pd.read_csv(reference_data("relig_income.csv")))
    draws = posterior(
        model_of(f"{response} ~ 1 + (1|religion)", data, bb.Binned(scale, "lognormal"))
    )
    (fit,) = (x for x in reference["relig_income"]["fits"][4:] if x["dist"] == "lognormal")
    assert draws["sigma"].mean() == pytest.approx(fit["scale"], abs=0.002)


def test_binned_exam_scores_agree_with_the_unbinned_fit(reference, reference_data):
    data, unbinned = pd.read_csv(reference_data("exam.csv")), reference["exam"]["unbinned_nlme_ML"]
    family = bb.Binned(data["examsc_class"].unique(), "normal")
    model = model_of("examsc_class ~ standLRT + schavg + (1|school)", data, family)
    draws = posterior(model)
    means = coefficients(draws)
    for name, value in unbinned["coef"].items():
        assert abs(means[name] - value) < unbinned["se"][name]
    assert abs(means["1|school_sigma"] - unbinned["sd_school"]) < draws["1|school_sigma"].std()
    # Binning these scores widens them a little, for survreg as for us.
    (fixed,) = reference["exam"]["fits"]
    sigma = posterior(model_of(f"examsc_class ~ {fixed['formula']}", data, family))["sigma"].mean()
    assert abs(np.log(sigma / fixed["scale"])) < 0.25 * fixed["se_log_scale"]


def assert_same_posterior(got, expected):
    for name, values in expected.items():
        spread = values.std(("chain", "draw"))
        assert (abs((got[name] - values).mean(("chain", "draw"))) < 0.1 * spread).all(), name
        np.testing.assert_allclose(got[name].std(("chain", "draw")), spread, rtol=0.1)


def test_respondents_long_and_wide_tables_give_the_same_posterior():
    data = survey()
    wide = pd.crosstab([data["task"], data["team"]], data["bin"]).reset_index()
    scale, terms = bb.Bins(SCALE), "~ task + (1|team)"
    expected = posterior(model_of(f"bin {terms}", data), 2000).drop_vars("1|team_sigma")
    for response, table in [("binned(bin, count)", scale.melt(wide)), (scale.counts(wide), wide)]:
        assert_same_posterior(posterior(model_of(f"{response} {terms}", table), 2000, 2), expected)


@pytest.mark.parametrize("latent", ["lognormal", "normal"])
def test_seconds_and_hours_give_the_same_medians(latent):
    medians = []
    for unit, seconds in {"second": 1, "hour": 3600}.items():
        family = bb.Binned(SCALE, latent, unit=unit)
        model = model_of("bin ~ task; sigma ~ x", survey(), family)
        idata = bb.fit(model, random_seed=1, progressbar=False)
        medians.append(
            seconds * bb.summarize(model, idata, by="task")[["estimate", "lower", "upper"]]
        )
    width = (medians[0]["upper"] - medians[0]["lower"]).to_numpy()[:, None]
    assert (abs(medians[0] - medians[1]) < 0.05 * width).all(axis=None)


def assert_recovered(draws, truth, deviations=3):
    for name, value in truth.items():
        assert abs(draws[name].mean() - value) < deviations * draws[name].std(), name


def test_nested_groups_and_random_slopes_recover_the_truth():
    rng = np.random.default_rng(2)
    team, x = rng.integers(60, size=6000), rng.choice([-1.0, 0.0, 1.0], 6000)
    departments, teams, slopes = (
        rng.normal(0, 0.6, 12),
        rng.normal(0, 0.3, 60),
        rng.normal(0, 0.4, 12),
    )
    mu = 4 + departments[team // 5] + teams[team] + (0.5 + slopes[team // 5]) * x
    bins = pd.cut(rng.lognormal(mu, 1.2), [0, 5, 20, 60, 150, 360, np.inf])
    # Every department calls its teams 0 to 4.
    data = pd.DataFrame({"bin": bins, "department": team // 5, "team": team % 5, "x": x})
    formula = "bin ~ x + (1|department/team) + (0 + x|department)"
    draws = posterior(model_of(formula, data, bb.Binned()))
    spreads = {"1|department": 0.6, "1|department:team": 0.3, "x|department": 0.4}
    truth = {f"{name}_sigma": value for name, value in spreads.items()}
    assert_recovered(draws, truth | {"Intercept": 4, "x": 0.5, "sigma": 1.2})
    for name, effects in zip(spreads, (departments, teams, slopes), strict=True):
        assert np.corrcoef(draws[name].mean(("chain", "draw")), effects)[0, 1] > 0.75


@pytest.mark.parametrize("latent", CONTINUOUS)
@pytest.mark.parametrize("size", [1e-3, 1e6])
def test_every_family_converges_and_recovers_the_truth(latent, size):
    truth = TEXTBOOK[latent].near(size)
    twin = TEXTBOOK[latent].scipy(**truth)
    shares = np.array([0, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 1])
    edges = twin.ppf(shares)
    # With the expected counts, any error is the model's and none is the sample's.
    counts = (3000 * np.diff(shares)).round()
    data = pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "n": counts})
    draws = posterior(
        model_of("interval(lower, upper, count=n) ~ 1", data, bb.Binned(latent=latent))
    )
    assert_recovered(draws.rename(Intercept="mu"), truth, deviations=0.75)


def test_a_point_mass_and_truncation_recover_the_truth():
    rng = np.random.default_rng(3)
    x = rng.integers(2, size=6000)
    hours = rng.lognormal(1 + 0.4 * x, 0.9) * (rng.random(6000) > 0.2 + 0.3 * x)
    labels = np.array(["None", "Less than 1 hour", "1-2 hours", "2-4 hours", "4-8 hours"])
    data = pd.DataFrame({"x": x, "code": np.searchsorted([0, 1, 2, 4, 8], hours)}).query("code < 5")
    # Those who say "None" are kept, so only the part above zero is truncated.
    model = model_of(
        "time ~ x; zero ~ x",
        data.assign(time=labels[data["code"]]),
        bb.Binned(labels, ends="truncate"),
    )
    zero = logit(data.groupby("x")["code"].apply(lambda code: np.mean(code == 0)))
    truth = {"Intercept": 1, "x": 0.4, "sigma": 0.9, "zero_Intercept": zero[0]}
    assert_recovered(posterior(model), truth | {"zero_x": zero[1] - zero[0]})


def test_a_family_defined_outside_the_package_is_fitted_like_ours():
    def tail(z, constants):
        return bb.Tail(math.copysign(1.0, z), 0.5, 0.5, log_factor=-abs(z))

    def density(z, constants):
        return bb.LogDensity(-abs(z) - math.log(2), -math.copysign(1.0, z))

    latent = bb.Latent("loglaplace", bb.Shape(tail, density), LOG)
    hidden = np.exp(np.random.default_rng(4).laplace(1, 0.4, 2000))
    data = pd.DataFrame({"bin": pd.cut(hidden, [0, 1, 2, 3, 5, 8, np.inf])})
    model = bmb.Model("bin ~ 1", data, family=bb.Binned(latent=latent))
    idata = bb.fit(model, random_seed=1, progressbar=False)
    assert_recovered(idata["posterior"], {"Intercept": 1, "sigma": 0.4})
    summary = bb.summarize(model, idata, stats=("median",), quantiles=[0.9])
    np.testing.assert_allclose(summary["estimate"], np.quantile(hidden, [0.5, 0.9]), rtol=0.06)
