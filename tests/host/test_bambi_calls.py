"""Bambi's and ArviZ's own calls, on models with our families."""

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb

from .surveys import EDGES, SCALE, lognormal_logp, made_up_fit, model_of, survey

DATA = survey()
WIDE = pd.crosstab(DATA["task"], DATA["bin"])[SCALE].reset_index()
LONG = DATA.groupby(["task", "bin"]).size().rename("n").reset_index()
FORMS = {
    "respondents": ("bin", DATA, SCALE),
    "long": ("binned(bin, count=n)", LONG, SCALE),
    "wide": (bb.Bins(SCALE).counts(WIDE), WIDE, SCALE),
    "interval": ("interval(lower, upper)", DATA, None),
}


@pytest.fixture(params=FORMS)
def model(request):
    response, data, scale = FORMS[request.param]
    return model_of(f"{response} ~ task", data, bb.Binned(scale, "lognormal"))


def only(group):
    (values,) = group.data_vars.values()
    return values


@pytest.mark.parametrize("method", ["pymc", "nutpie"])
def test_bambis_fit_gives_the_worked_example(method):
    table = pd.DataFrame([[11, 45, 27, 8, 9]], columns=list("abcde"))
    priors = {
        "Intercept": bmb.Prior("Normal", mu=7, sigma=1),
        "sigma": bmb.Prior("HalfCauchy", beta=5),
    }
    family = bb.Binned([0, 300, 3600, 21600, 43200, 50400], "lognormal")
    model = model_of("counts(a, b, c, d, e) ~ 1", table, family, priors=priors)
    idata = model.fit(
        draws=3000, tune=300, chains=2, cores=1, inference_method=method, random_seed=1,
        progressbar=False,
    )  # fmt: skip
    for name, expected in {"Intercept": [7.62, 7.96, 8.30], "sigma": [1.73, 1.99, 2.31]}.items():
        got = np.quantile(idata["posterior"][name], [0.05, 0.5, 0.95])
        np.testing.assert_allclose(got, expected, atol=0.03)
    assert set(az.summary(idata).index) == {"Intercept", "sigma"}
    assert only(idata["observed_data"]).to_numpy().tolist() == [[11, 45, 27, 8, 9]]


def test_loo_leaves_out_non_answers_and_matches_the_pointwise_likelihood():
    data = DATA.assign(bin=DATA["bin"].mask(DATA.index < 20, "Don't know"))
    family = bb.Binned([*SCALE, "Don't know"], "lognormal")
    model = model_of("bin ~ task + (1|team)", data, family)
    idata = bb.fit(model, draws=300, random_seed=1, progressbar=False)
    model.compute_log_likelihood(idata)
    assert idata["log_likelihood"]["__obs__"].to_numpy().tolist() == list(range(20, 300))
    mu, sigma = idata["posterior"]["mu"][..., 20:], idata["posterior"]["sigma"].to_numpy()
    rows = lognormal_logp(DATA["lower"][20:], DATA["upper"][20:], mu.to_numpy(), sigma[..., None])
    harmonic_mean = -np.log(np.exp(-rows).mean(axis=(0, 1))).sum()
    assert az.loo(idata).elpd == pytest.approx(harmonic_mean, abs=0.3)


@pytest.mark.parametrize("new", [None, pd.DataFrame({"task": ["writing", "coding"] * 2})])
def test_predicted_answers_follow_the_predicted_parameters(model, new):
    idata = made_up_fit(model, draws=400)
    model.predict(idata, kind="response", data=new, random_seed=1)
    predicted, posterior = only(idata["posterior_predictive"]).to_numpy(), idata["posterior"]
    mu, sigma = posterior["mu"].to_numpy()[..., None], posterior["sigma"].to_numpy()
    shares = np.exp(lognormal_logp(EDGES[:-1], EDGES[1:], mu, sigma[..., None, None]))
    if predicted.dtype.kind == "f":
        predicted = np.digitize(predicted, EDGES) - 1
    counts = predicted if predicted.ndim == 4 else predicted[..., None] == np.arange(5)
    people = counts.sum(axis=-1, keepdims=True)
    if predicted.ndim == 4 and new is None:
        assert (people[..., 0] == WIDE[SCALE].sum(axis=1).to_numpy()).all()
    expected = (people * shares).sum(axis=(0, 1, 2))
    assert stats.chisquare(counts.sum(axis=(0, 1, 2)), expected).pvalue > 1e-3

    again = model.predict(idata, kind="response", data=new, random_seed=1, inplace=False)
    assert only(again["posterior_predictive"]).equals(only(idata["posterior_predictive"]))


def test_a_new_table_is_predicted_with_its_own_totals_and_scored_as_multinomials():
    model = model_of(f"{FORMS['wide'][0]} ~ task", WIDE)
    idata, new = made_up_fit(model), WIDE.iloc[[2]].assign(**{SCALE[0]: 1000})
    model.predict(idata, kind="response", data=new)
    counts = new[SCALE].to_numpy()[0]
    assert (only(idata["posterior_predictive"]).to_numpy().sum(axis=-1) == counts.sum()).all()
    model.compute_log_likelihood(idata, data=new)
    mu, sigma = (idata["posterior"][name][0, 0].item() for name in ("mu", "sigma"))
    shares = np.exp(lognormal_logp(EDGES[:-1], EDGES[1:], mu, sigma))
    expected = stats.multinomial(counts.sum(), shares).logpmf(counts)
    assert only(idata["log_likelihood"])[0, 0].item() == pytest.approx(expected)


def test_the_log_likelihood_of_new_data_needs_their_answers(model):
    with pytest.raises(ValueError, match=r"no column .* which the response uses"):
        model.compute_log_likelihood(made_up_fit(model), data=DATA[["task"]])


def test_interpret_predicts_and_compares(model):
    idata = made_up_fit(model)
    before = idata.copy(deep=True)
    effects = idata["posterior"]["task"].mean(("chain", "draw")).to_numpy()
    table = bmb.interpret.predictions(model, idata, "task").summary
    np.testing.assert_allclose(table["estimate"][1:] - table["estimate"][0], effects)
    contrast = {"task": ["analysis", "writing"]}
    table = bmb.interpret.comparisons(model, idata, contrast).summary
    np.testing.assert_allclose(table["estimate"], effects[1])
    assert idata.identical(before)


def test_interpret_gives_slopes():
    model = model_of("interval(lower, upper) ~ x", DATA, bb.Binned())
    idata = made_up_fit(model)
    table = bmb.interpret.slopes(model, idata, {"x": 2.0}).summary
    np.testing.assert_allclose(table["estimate"], idata["posterior"]["x"].mean(), rtol=1e-6)


def test_prior_predictive_answers_follow_the_prior():
    model = model_of("bin ~ task")
    model.build()
    idata = model.prior_predictive(draws=200, random_seed=1)
    mu, sigma = idata["prior"]["mu"].to_numpy()[0], idata["prior"]["sigma"].to_numpy()[0]
    expected = stats.norm.cdf(np.log(60), mu, sigma[:, None]).mean(axis=1)
    below_an_hour = (idata["prior_predictive"]["bin"][0] < 2).mean("__obs__")
    np.testing.assert_allclose(below_an_hour, expected, atol=0.11)


def test_the_model_prints_and_draws_its_graph(model):
    text = str(model)
    assert "Family: Binned" in text and f"Observations: {len(model.data)}" in text
    assert "sigma ~ LogNormal" in text
    model.build()
    source = model.graph().source
    assert "~\nBinned" in source and "task -> mu" in source


def test_set_priors_changes_only_the_priors_that_it_names():
    model = model_of("bin ~ task + (1|team); sigma ~ x")
    before = str(model).splitlines()
    prior = bmb.Prior("StudentT", nu=3, mu=0, sigma=7)
    model.set_priors({"task": prior, "sigma": {"x": prior}})
    changed = [new for new, old in zip(str(model).splitlines(), before, strict=True) if new != old]
    assert [line.split()[0] for line in changed] == ["task", "sigma_x"]
    model.build()
    assert "task ~ StudentT(3, 0, 7)" in model.backend.model.str_repr()


@pytest.mark.parametrize(
    ("formula", "aliases"),
    [
        (
            "bin ~ task + (x|team)",
            {"bin": "y", "task": "b", "x|team": "u", "mu": "m", "sigma": "s"},
        ),
        (
            "bin ~ task; sigma ~ x",
            {"bin": "y", "mu": {"task": "b", "mu": "m"}, "sigma": {"sigma": "s", "x": "u"}},
        ),
    ],
)
def test_aliases_change_names_and_no_number(formula, aliases):
    plain, aliased = model_of(formula), model_of(formula)
    aliased.set_alias(aliases)
    fits = []
    for model in (plain, aliased):
        fits.append(idata := made_up_fit(model))
        model.predict(idata, kind="response", random_seed=1)
        model.compute_log_likelihood(idata)
    assert {"b", "u", "m", "s"} <= set(fits[1]["posterior"])
    for group in ("posterior_predictive", "log_likelihood"):
        np.testing.assert_array_equal(fits[1][group]["y"], fits[0][group]["bin"])
    aliased.build()
    assert {"y", "b", "u", "m", "s"} <= set(aliased.backend.model.named_vars)
