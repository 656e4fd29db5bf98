"""A model is what the user made it: nothing is dropped, and no other model's fit is taken."""

import functools
import os
import signal
import threading

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from bambi import Prior

import bambi_binned as bb
from bambi_binned.host import hooks
from bambi_binned.host.reading import read_spec, read_spec_to_fit
from bambi_binned.sampling import graph

from .surveys import SCALE, model_of, stamped_fit, survey

DATA = survey()
LOGNORMAL = bb.Binned(SCALE, "lognormal")
QUICK = {"draws": 300, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
FORMULA = "binned(bin, weight=w) ~ x + offset(size) + (1|team)"
WEIGHTED = DATA.assign(w=np.linspace(1, 2, len(DATA)))


def lognormal(formula, data=DATA, **options):
    return model_of(formula, data, LOGNORMAL, **options)


@pytest.fixture(scope="module")
def fitted():
    model = lognormal("bin ~ x + (1|team)")
    return model, bb.fit(model, **QUICK)


@pytest.mark.parametrize(
    ("change", "sigma", "named"),
    [
        ({"x": DATA["x"] - 4.5}, 1, "the predictor x"),
        ({"x": DATA["x"] * 1.001}, 1, "the predictor x"),
        ({"size": DATA["size"] + 1}, 1, "the offset of mu"),
        ({"team": DATA["team"].replace({"A": "B", "B": "A"})}, 1, "the groups of 1|team"),
        ({"w": np.linspace(2, 1, len(DATA))}, 1, "the answers' weight"),
        ({}, 3, "the fixed parameter sigma"),
        ({}, None, "the fixed parameter sigma"),
    ],
)
def test_a_fit_is_refused_by_a_model_with_other_values(change, sigma, named):
    idata = stamped_fit(lognormal(FORMULA, WEIGHTED, priors={"sigma": 1}))
    other = lognormal(FORMULA, WEIGHTED.assign(**change), priors={"sigma": sigma})
    for use in (
        functools.partial(bb.summarize, other),
        other.predict,
        other.compute_log_likelihood,
    ):
        with pytest.raises(ValueError, match="does not belong") as error:
            use(idata)
        assert named in str(error.value)


def test_rounding_errors_and_other_priors_leave_a_fit_the_models_own():
    model = lognormal(FORMULA, WEIGHTED)
    idata = stamped_fit(model)
    nudged = WEIGHTED.assign(x=DATA["x"] * (1 + 1e-14))
    twin = lognormal(FORMULA, nudged, priors={"x": Prior("Normal", sigma=9)})
    # The adjustment for the weights depends a little on the prior.
    pd.testing.assert_frame_equal(bb.summarize(twin, idata), bb.summarize(model, idata), rtol=1e-3)


def test_an_observed_variable_added_to_the_graph_is_honoured_or_refused():
    model = lognormal("bin ~ x")
    model.build()
    with model.backend.model as pymc_model:
        pm.Normal("earlier_study", pymc_model["x"], 0.001, observed=-0.5)
    assert bb.fit(model, **QUICK).posterior["x"].mean() == pytest.approx(-0.5, abs=0.01)
    for refit in (bb.sensitivity, bb.sbc):
        with pytest.raises(ValueError, match=r"graph has been changed \(earlier_study\)"):
            refit(model)
    model.build()
    assert not read_spec(model).graph_edits
    model.backend.model = pm.observe(model.backend.model, {"sigma": 1.0})
    with pytest.raises(ValueError, match="no longer samples 'sigma'"):
        bb.fit(model)


def test_potentials_reach_a_refit_and_a_predictor_may_end_in_offset():
    pull = [("Intercept", lambda value: -0.5 * ((value - 2) / 0.001) ** 2)]
    data = DATA.assign(tz_offset=DATA["x"] - DATA["x"].mean())
    rival = read_spec(lognormal("bin ~ tz_offset", data, potentials=pull)).with_latent("weibull")
    posterior = bb.sampling.sample(rival, draws=200, chains=1, cores=1, random_seed=1).posterior
    assert posterior["Intercept"].mean() == pytest.approx(2, abs=0.01)
    assert "tz_offset" in posterior


def test_bambis_fit_keeps_a_predictor_that_ends_in_offset_and_records_its_model():
    data = DATA.assign(tz_offset=DATA["x"])
    idata = lognormal("bin ~ tz_offset", data).fit(**QUICK, tune=200, inference_method="nutpie")
    assert "tz_offset" in idata.posterior
    with pytest.raises(ValueError, match="other values of the predictor tz_offset"):
        bb.summarize(lognormal("bin ~ tz_offset", data.assign(tz_offset=DATA["x"] + 1)), idata)


def test_an_interrupt_on_the_slower_route_stops_the_fit(monkeypatch):
    import nutpie

    sample = nutpie.sample

    def interrupted(*arguments, **keywords):
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        return sample(*arguments, **keywords)

    monkeypatch.setattr(nutpie, "sample", interrupted)
    # A process that was started in the background ignores interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = lognormal("bin ~ 1", priors={"sigma": Prior("Uniform", lower=0.1, upper=9)})
    with pytest.raises(KeyboardInterrupt):
        bb.fit(model, **QUICK | {"draws": 1_000_000})


def test_a_prior_that_prints_like_the_default_is_still_the_users():
    data = DATA.assign(x=DATA["x"] * 1e6)
    tight = Prior("Normal", mu=0, sigma=1e-8)
    assert str(lognormal("bin ~ x", data).parameters["mu"].terms["x"].prior) == str(tight)
    rival = read_spec(lognormal("bin ~ x", data, priors={"x": tight})).with_latent("weibull")
    assert rival.design.terms[1].prior.args["sigma"] == 1e-8


def test_two_families_of_one_name_are_both_fitted():
    families = [bb.Binned(SCALE, "weibull"), bb.Binned(SCALE, "weibull", ends="truncate")]
    table = bb.sensitivity(
        lognormal("bin ~ 1"), families, draws=100, chains=1, n_jobs=1, progressbar=False
    )
    assert set(table["latent"]) == {"lognormal", "weibull", "weibull (2)", "stacked"}


@pytest.mark.parametrize("slope", ["year", "0 + year", "year:remote"])
def test_a_group_slope_on_a_calendar_year_is_refused(slope):
    data = DATA.assign(year=DATA["x"] + 2010, age=DATA["x"] * 7 + 13)
    model = lognormal(f"bin ~ year + ({slope}|team)", data)
    for fit in (bb.fit, bmb.Model.fit, bb.sbc):
        with pytest.raises(ValueError, match=r"far from zero.*center\(year"):
            fit(model)
    for harmless in ("center(year)", "age"):
        formula = f"bin ~ year + ({slope.replace('year', harmless)}|team)"
        assert read_spec_to_fit(lognormal(formula, data)).design.terms[-2].kind == "group"


def test_a_group_priors_mean_is_in_both_graphs():
    prior = Prior("Normal", mu=20, sigma=Prior("HalfNormal", sigma=0.1))
    model = lognormal("bin ~ (1|team)", priors={"1|team": prior})
    model.build()
    ours = graph.prior_graph(read_spec(model).design)
    for pymc_model in (model.backend.model, ours):
        effects = pm.draw(pymc_model["1|team"], random_seed=1, mode="FAST_COMPILE")
        np.testing.assert_allclose(effects, 20, atol=1)
    assert prior.noncentered is None


def test_none_brings_back_the_default_prior():
    model = lognormal("bin ~ x + (1|team)")
    default = str(model)
    wide = Prior("HalfNormal", sigma=9)
    model.set_priors({"x": wide, "sigma": wide, "1|team": Prior("Normal", sigma=wide)})
    assert str(model) != default
    model.set_priors({"x": None, "sigma": None, "1|team": None})
    assert str(model) == default
    assert not any(term.users_prior for term in read_spec(model).design.terms)


def test_r2_score_is_refused(fitted):
    with pytest.raises(NotImplementedError, match="knows only its bounds"):
        fitted[0].r2_score(fitted[1])


@pytest.mark.parametrize(
    "cut",
    [
        lambda idata: az.thin(idata, factor=3),
        lambda idata: idata.sel(chain=0),
        lambda idata: idata.chunk(),
        lambda idata: az.extract(idata),
    ],
    ids=["thinned", "one chain", "chunked", "stacked"],
)
def test_part_of_a_fit_gives_what_the_whole_does(fitted, cut):
    model, idata = fitted
    part = cut(idata)
    whole = bb.summarize(model, idata)["estimate"]
    np.testing.assert_allclose(bb.summarize(model, part)["estimate"], whole, rtol=0.05)
    assert bb.loo(model, part).elpd == pytest.approx(bb.loo(model, idata).elpd, abs=2)
    assert bb.ppc(model, part)["observed"].sum() == len(DATA)


def test_an_empty_fit_and_other_kinds_of_table_are_named(fitted):
    model, idata = fitted
    with pytest.raises(ValueError, match="holds no draws"):
        bb.summarize(model, idata.sel(draw=slice(1000, None)))
    with pytest.raises(ValueError, match="needs a whole fit"):
        model.predict(az.thin(idata, factor=3))
    table = pytest.importorskip("pyarrow").table(DATA[["x", "team"]])
    with pytest.raises(ValueError, match=r"pandas DataFrame, not a pyarrow.Table.*to_pandas\(\)"):
        bb.summarize(model, idata, data=table)


def test_a_date_as_a_predictor_is_named():
    data = DATA.assign(day=pd.Timestamp("2020") + pd.to_timedelta(DATA["x"], "D"))
    with pytest.raises(ValueError, match=r"'day' holds dates.*C\(day\)"):
        lognormal("bin ~ day", data)
    assert len(lognormal("bin ~ (1|day)", data).parameters["mu"].terms["1|day"].groups) == 6


def test_groups_that_mix_numbers_and_text_are_named():
    with pytest.raises(ValueError, match="'team' are a mix of numbers and text"):
        lognormal("bin ~ (1|team)", DATA.assign(team=[1, "a"] * 150))


@pytest.mark.parametrize(("response", "family"), [("minutes", "gaussian"), ("bin", LOGNORMAL)])
def test_a_binned_predictor_is_refused(response, family):
    with pytest.raises(ValueError, match=r"binned\(task\) is on the right of the formula"):
        bmb.Model(f"{response} ~ binned(task)", DATA, family=family)


def test_the_graph_of_a_fitted_model_is_built_when_it_is_first_used():
    model = lognormal("bin ~ x")
    bb.fit(model, **QUICK)
    assert "plot_priors" in str(model)
    assert "model" not in vars(model.backend)
    assert {x.name for x in model.backend.model.free_RVs} == {"Intercept", "x", "sigma"}
    assert model.backend.fit
    assert not read_spec(model).graph_edits


def test_another_packages_wrapper_stays_in_place(monkeypatch):
    calls, inner = [], bmb.Model._set_family.__wrapped__

    @functools.wraps(inner)
    def theirs(*arguments):
        calls.append(None)
        return inner(*arguments)

    for name, method in list(vars(bmb.Model).items()):
        if hasattr(method, "__wrapped__"):
            monkeypatch.setattr(bmb.Model, name, method.__wrapped__)
    monkeypatch.setattr(bmb.Model, "_set_family", theirs)
    hooks.install.__wrapped__()
    bmb.Model("minutes ~ x", DATA)
    assert len(calls) == 1
    assert read_spec(lognormal("bin ~ x")).design.patterns == 6


def test_arviz_finds_the_tree_depth(fitted, capsys):
    az.diagnose(fitted[1])
    assert "Treedepth satisfactory" in capsys.readouterr().out.replace("Tree depth", "Treedepth")


@pytest.mark.parametrize(
    ("response", "family"), [("bin", LOGNORMAL), ("code", bb.Suppressed("poisson"))]
)
def test_a_division_can_be_in_a_term(response, family):
    formula = response + " ~ {0} * task + (0 + {0}|team)"
    divided = model_of(formula.format("I(x / 10)"), DATA, family)
    plain = model_of(formula.format("tenth"), DATA.assign(tenth=DATA["x"] / 10), family)
    fits = [bb.fit(model, **QUICK) for model in (divided, plain)]
    np.testing.assert_allclose(fits[0].posterior["I(x over 10)"], fits[1].posterior["tenth"])
    divided.predict(fits[0], data=DATA[:5])
    assert "I(x over 10)|team" in divided.backend.model.named_vars
