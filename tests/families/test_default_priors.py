import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb

from ..host.surveys import SCALE, model_of, survey
from ..latent.textbook import CONTINUOUS, TEXTBOOK

DATA = survey()
EDGES = np.array([0, 5, 60, 360, 720, 840.0])


def priors(formula, edges=EDGES, latent="lognormal", data=DATA, **options):
    """Each default prior's arguments, with a group term's as those of its standard deviation."""
    labels = dict(enumerate("abcdefghij"[: len(edges) - 1]))
    data = data.assign(bin=data["code"] % len(labels))
    model = model_of(formula, data, bb.Binned(bb.Bins.from_edges(edges, labels), latent), **options)
    given = {name: parameter.prior for name, parameter in model.marginal_parameters.items()}
    for parameter in model.conditional_parameters.values():
        given |= {x.name: x.prior for x in parameter.terms.values() if x.kind != "offset"}
    result = {}
    for term, prior in given.items():
        arguments = prior.args["sigma"].args if "|" in term else prior.args
        result[term] = {name: float(value) for name, value in arguments.items()}
    return result


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, arguments in expected.items():
        assert got[name] == pytest.approx(arguments), name


@pytest.mark.parametrize("latent", [name for name in CONTINUOUS if name != "beta"])
def test_priors_follow_a_change_of_unit(latent):
    row = TEXTBOOK[latent]
    formula = "; ".join(
        ["bin ~ x + task + (x|team)", *(f"{p} ~ x" for p in list(row.typical)[1:2])]
    )
    expected = priors(formula, EDGES, latent)
    if row.scipy(**row.typical).support()[0] == 0:
        expected["Intercept"]["mu"] = expected["Intercept"]["mu"] + np.log(60)
    else:
        expected["sigma_Intercept"]["mu"] = expected["sigma_Intercept"]["mu"] + np.log(60)
        for name in ("Intercept", "x", "task", "1|team", "x|team"):
            expected[name] = {key: 60 * value for key, value in expected[name].items()}
    assert_same(priors(formula, 60 * EDGES, latent), expected)


def test_priors_follow_the_unit_of_a_predictor_and_an_offset():
    expected = priors("bin ~ x + (x|team)")
    for name in ("x", "x|team"):
        expected[name]["sigma"] = expected[name]["sigma"] / 1000
    expected["Intercept"]["mu"] = expected["Intercept"]["mu"] - DATA["size"].mean()
    got = priors("bin ~ x + offset(size) + (x|team)", data=DATA.assign(x=1000 * DATA["x"]))
    assert_same(got, expected)


def test_priors_do_not_depend_on_the_answers_or_the_form_of_the_table():
    formula = "~ x + task + (1|team); sigma ~ x"
    expected = priors(f"bin {formula}")
    assert_same(priors(f"bin {formula}", data=DATA.assign(code=DATA["code"] + 2)), expected)
    long = DATA.groupby(["x", "task", "team", "code"]).size().rename("n").reset_index()
    assert_same(priors(f"binned(bin, count=n) {formula}", data=long), expected)


def test_without_an_intercept_the_categories_carry_the_level():
    assert priors("bin ~ 0 + task")["task"] == priors("bin ~ 1")["Intercept"]


def test_close_cuts_do_not_narrow_the_prior():
    got = priors("bin ~ 1", [0, 50_000, 60_000, np.inf])
    assert abs(stats.norm(*got["Intercept"].values()).cdf(np.log(10_000)) - 0.5) < 0.35
    assert abs(stats.norm(*got["sigma"].values()).cdf(np.log(1.5)) - 0.5) < 0.4


@pytest.mark.parametrize(
    ("latent", "truth"),
    [
        *((name, TEXTBOOK[name].typical) for name in CONTINUOUS),
        ("normal", {"mu": 1e6, "sigma": 3}),
        ("lognormal", {"mu": np.log(170), "sigma": 0.05}),
        ("gamma", {"mu": np.log(170), "alpha": 400}),
        ("gamma", {"mu": 0, "alpha": 0.2}),
        ("beta", {"mu": -7, "kappa": 5000}),
    ],
)
def test_the_priors_reach_a_truth_that_the_scale_suits(latent, truth):
    twin = TEXTBOOK[latent].scipy(**truth)
    bottom, top = twin.support()
    got = priors("bin ~ 1", [bottom, *twin.ppf([0.05, 0.25, 0.5, 0.75, 0.95]), top], latent)
    for name, value in truth.items():
        prior, linked = (got["Intercept"], value) if name == "mu" else (got[name], np.log(value))
        assert abs(linked - prior["mu"]) < 2 * prior["sigma"], name


def test_the_users_priors_win():
    given = {
        "Intercept": bmb.Prior("Normal", mu=1, sigma=2),
        "common": bmb.Prior("Laplace", mu=0, b=3),
        "group_specific": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("Exponential", lam=4)),
        "sigma": {"x": bmb.Prior("Normal", mu=0, sigma=5)},
    }
    formula = "bin ~ x + (1|team); sigma ~ x"
    own = {"Intercept": {"mu": 1, "sigma": 2}, "x": {"mu": 0, "b": 3}, "1|team": {"lam": 4}}
    expected = priors(formula) | own | {"sigma_x": {"mu": 0, "sigma": 5}}
    assert_same(priors(formula, priors=given), expected)


@pytest.mark.parametrize("latent", CONTINUOUS)
def test_every_parameter_takes_a_formula(latent):
    others = list(TEXTBOOK[latent].typical)[1:]
    formula = "; ".join(["bin ~ x", *(f"{name} ~ x + (1|team)" for name in others)])
    got = priors(formula, EDGES / 840, latent)
    terms = {f"{name}_{term}" for name in others for term in ("Intercept", "x", "1|team")}
    assert got.keys() == {"Intercept", "x"} | terms
    assert np.isfinite(pd.DataFrame(got).loc["sigma"].astype(float)).all()


def test_the_ends_of_a_scale_inform_the_priors_as_stated():
    labelled = str(model_of("bin ~ 1", DATA, bb.Binned(SCALE)))
    assert f"mu: {np.log(EDGES[1:]).mean():.4f}" in labelled


@pytest.mark.parametrize("terms", ["g * Y", "0 + g + g:Y", "g * (Y + I(Y**2))"])
@pytest.mark.parametrize("response", ["bin", "n"])
def test_a_calendar_year_gives_what_a_centred_one_does(response, terms):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": rng.integers(-5, 6, 2000), "g": rng.choice(["a", "b"], 2000)})
    data["year"], effect = data.t + 2015, (0.05 * data.t - 0.01 * data.t**2) * (data.g == "b")
    data["bin"] = pd.cut(rng.lognormal(1 + effect, 0.7), [0, 1, 2, 4, 8, np.inf])
    data["n"] = rng.poisson(np.exp(2 + effect))
    estimates = []
    for year in ("year", "t"):
        family = bb.Binned(latent="lognormal") if response == "bin" else bb.Suppressed("poisson")
        model = bmb.Model(f"{response} ~ {terms.replace('Y', year)}", data, family=family)
        idata = bb.fit(model, progressbar=False, random_seed=0)
        estimates.append(bb.summarize(model, idata, by=["g", "t"]).estimate)
    np.testing.assert_allclose(*estimates, rtol=0.02)


def test_a_first_level_that_is_all_hidden_is_not_lifted_to_the_others():
    rng = np.random.default_rng(0)
    band = np.repeat(np.arange(6), 12)
    count = rng.poisson(np.array([0.1, 10, 30, 100, 300, 1000])[band])
    data = pd.DataFrame({"band": band.astype(str), "n": np.where(count < 10, "<10", count)})
    model = bmb.Model("n ~ band", data, family=bb.Suppressed("poisson"))
    rates = bb.summarize(model, bb.fit(model, progressbar=False, random_seed=0), by="band")
    assert rates.lower[0] < 0.5
