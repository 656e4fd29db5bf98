import json

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.search import Search

pytestmark = pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")

EDGES = np.array([0, 8e3, 15e3, 30e3, 60e3, 100e3, 200e3, 500e3, np.inf])


def model_of(income, formula="bin ~ 1", edges=EDGES, **columns):
    data = pd.DataFrame({"bin": pd.cut(income, edges), **columns})
    return bmb.Model(formula, data, family=bb.BinnedMixture())


def fit(model):
    return bb.fit(model, random_seed=1, progressbar=False)


def test_regression_on_the_location_and_the_share_recovers_the_truth():
    rng = np.random.default_rng(0)
    x, z = rng.integers(2, size=(2, 8000))
    region = rng.integers(20, size=8000)
    higher = rng.random(8000) < 1 / (1 + np.exp(1 - 0.8 * z))
    mu = 10.1 + 0.3 * x + rng.normal(0, 0.2, 20)[region] + 1.65 * higher
    formula = bmb.Formula("bin ~ x + (1|region)", "share2 ~ z")
    model = model_of(rng.lognormal(mu, 0.6 - 0.1 * higher), formula, x=x, z=z, region=region)
    posterior = fit(model).posterior
    truth = {"Intercept": 10.1, "x": 0.3, "1|region_sigma": 0.2, "gap2": 1.65, "sigma": 0.6}
    for name, value in (truth | {"sigma2": 0.5, "share2_Intercept": -1, "share2_z": 0.8}).items():
        assert abs(posterior[name].mean() - value) < 3 * posterior[name].std() < 0.4, name


def test_two_components_for_one_still_give_its_median_and_bin_shares():
    truth = stats.lognorm(0.9, scale=40e3)
    model = model_of(truth.rvs(5000, random_state=0))
    idata = fit(model)
    assert bb.summarize(model, idata)["estimate"].item() == pytest.approx(40e3, rel=0.04)
    shares = bb.ppc(model, idata, random_seed=0)["expected"] / 5000
    np.testing.assert_allclose(shares, np.diff(truth.cdf(EDGES)), atol=0.015)


def test_the_search_prefers_the_mode_that_fits_best():
    # Two components can leave either outer hump alone; the far one is much the better choice.
    rng = np.random.default_rng(0)
    for far, side in ((4.0, 1), (-4.0, -1)):
        centres = rng.choice([-side, 0.5 * side, far], 20_000, p=[0.35, 0.35, 0.3])
        model = model_of(
            rng.lognormal(centres, 0.25), edges=[0, *np.exp(np.arange(-6, 6, 0.5)), np.inf]
        )
        mode = Search(read_problem(read_spec(model))).modes(rng)[0]
        locations = model.family.law.split(mode.problem.eta(mode.theta))[1].location
        assert np.abs(locations - far).min() < 0.05


@pytest.mark.parametrize(
    ("centres", "shares", "shared"),
    [
        ([10, 20, 70, 90], [0.45, 0.45, 0.05, 0.05], False),
        ([10, 20, 30, 90], [0.33] * 3 + [0.01], True),
    ],
)
def test_the_search_finds_small_far_components_on_every_seed(centres, shares, shared):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=5000)
    values = rng.normal(rng.choice(centres, 5000, p=shares) + 6 * x, 2.5)
    data = pd.DataFrame({"bin": pd.cut(values, [-np.inf, *range(0, 110, 2), np.inf]), "x": x})
    family = bb.BinnedMixture(None, "normal", components=4, shared_sigma=shared)
    model = bmb.Model("bin ~ x", data, family=family)
    search = Search(read_problem(read_spec(model)))
    for seed in range(8):
        mode = search.modes(np.random.default_rng(seed))[0]
        locations = model.family.law.split(mode.problem.eta(mode.theta))[1].location
        np.testing.assert_allclose(locations.min(axis=0), centres, atol=1.0)


@pytest.mark.parametrize(
    ("name", "key", "latent", "components"),
    [
        ("crabs", "crabs_normal_2", "normal", 2),
        ("pike", "pike_lognormal_5_constant_cv", "lognormal", 5),
    ],
)
def test_the_main_mode_of_real_mixtures_is_mixdists(reference_data, name, key, latent, components):
    theirs = json.loads(reference_data("reference_fits.json").read_text())["mixtures"][key]
    table = pd.read_csv(reference_data(f"{name}_bins.csv"))
    table = table.fillna({"lower": -np.inf, "upper": np.inf})
    family = bb.BinnedMixture(None, latent, components, shared_sigma=name == "pike")
    model = bmb.Model("interval(lower, upper, count=count) ~ 1", table, family=family)
    mode = Search(read_problem(read_spec(model))).modes(np.random.default_rng(0))[0]
    shares, parts = model.family.law.split(mode.problem.eta(mode.theta)[0])
    means = parts.location if latent == "normal" else np.exp(parts.location + parts.scale**2 / 2)
    for ours, column in ((shares, "pi"), (means, "mu")):
        gap = np.abs(ours - [x[column] for x in theirs["estimate"]])
        assert (gap < [x[f"{column}.se"] for x in theirs["se"]]).all()
