"""Where Bambi, left to itself, would give a wrong number or a baffling error."""

import inspect
import pickle

import bambi as bmb
import cloudpickle
import numpy as np
import pandas as pd
import pytensor
import pytest
import xarray as xr
from bambi.transformations import transformations_namespace
from scipy import stats

import bambi_binned as bb
from bambi_binned.latent import LATENTS

from .surveys import (
    PLAIN,
    SCALE,
    log_likelihood,
    lognormal_logp,
    made_up_fit,
    model_of,
    stamped_fit,
    survey,
)

DATA = survey()


@pytest.fixture
def without_compiling():
    with pytensor.config.change_flags(mode=PLAIN):
        yield


def built_in_results(formula, family, options):
    data = DATA.assign(x=DATA["x"].mask(DATA.index == 3)) if options.get("dropna") else DATA
    model = bmb.Model(bmb.Formula(*formula.split("; ")), data, family=family, **options)
    model.set_priors(common=bmb.Prior("Normal", mu=0, sigma=0.1))
    model.build()
    pymc_model = model.backend.model
    prior = model.prior_predictive(draws=3, omit_offsets=False, random_seed=1)["prior"]
    idata = xr.DataTree.from_dict({"posterior": prior.to_dataset()})
    model.compute_log_prior(idata)
    model.predict(idata, kind="response", data=DATA[:4], random_seed=1)
    logp = pymc_model.compile_logp()(pymc_model.initial_point(random_seed=1))
    arrays = [x.to_numpy().tolist() for group in idata.children.values() for x in group.values()]
    return str(model), pymc_model.str_repr(), float(logp), arrays, model.data.to_csv()


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("minutes ~ x + (1|team); sigma ~ task", "gaussian", {}),
        ("code ~ x", "poisson", {"link": "log", "dropna": True}),
        ("task ~ x", "categorical", {}),
    ],
)
def test_the_import_leaves_built_in_families_as_they_were(
    formula, family, options, monkeypatch, without_compiling
):
    with_import = built_in_results(formula, family, options)
    for name, method in vars(bmb.Model).items():
        if inspect.isfunction(method) and "bambi_binned" in method.__code__.co_filename:
            monkeypatch.setattr(bmb.Model, name, method.__wrapped__)
    for name in ("binned", "interval", "suppressed"):
        monkeypatch.delitem(transformations_namespace, name)
    assert built_in_results(formula, family, options) == with_import


def test_the_users_own_function_wins_over_ours():
    namespace = {"interval": lambda lower, upper: lower + 1}
    model = bmb.Model("interval(lower, upper) ~ x", DATA, extra_namespace=namespace)
    np.testing.assert_array_equal(model.response_term.data, DATA["lower"] + 1)


def test_our_responses_are_refused_under_another_family():
    with pytest.raises(ValueError, match=r"needs family=bb.Binned"):
        bmb.Model("interval(lower, upper) ~ x", DATA)


def test_priors_do_not_depend_on_auto_scale():
    formula = "bin ~ x + (1|team); sigma ~ task"
    assert str(model_of(formula, auto_scale=False)) == str(model_of(formula))


def test_models_that_share_a_family_do_not_touch_each_other():
    family = bb.Binned(SCALE)
    untouched = dict(vars(family))
    first = model_of("bin ~ x", DATA, family)
    text, numbers = str(first), log_likelihood(first)
    second = model_of("bin ~ task", DATA[:50], family)
    second.set_priors({"sigma": bmb.Prior("Exponential", lam=1)})
    second.set_alias({"sigma": "s"})
    third = model_of("bin ~ x", DATA[:70], first.family)
    assert log_likelihood(third).shape[1] == 70
    assert str(first) == text == str(model_of("bin ~ x", DATA, family))
    np.testing.assert_array_equal(log_likelihood(first), numbers)
    assert vars(family) == untouched and family.likelihood.dist is None


def test_a_link_is_refused_unless_it_is_the_familys_own():
    family = bb.Binned(SCALE)
    with pytest.raises(ValueError, match="links are fixed"):
        model_of("bin ~ x", DATA, family, link="log")
    assert family.link["mu"].name == "identity"
    assert model_of("bin ~ x", DATA, family, link="identity").family.link["sigma"].name == "log"


def test_the_laplace_approximation_is_refused(without_compiling):
    with pytest.raises(NotImplementedError, match=r"bb\.fit"):
        model_of("bin ~ 1").fit(inference_method="laplace")


@pytest.mark.parametrize("column", ["a/b", "time (min)", "größe"])
def test_any_column_name_can_be_the_response(column):
    data = DATA.rename(columns={"bin": column})
    model = model_of(f"`{column}` ~ x", data)
    model.build()
    idata = made_up_fit(model)
    model.compute_log_likelihood(idata, data=data)
    (got,) = idata["log_likelihood"].data_vars.values()
    np.testing.assert_allclose(got.to_numpy().reshape(10, -1), log_likelihood(model_of("bin ~ x")))


def test_a_division_can_be_in_the_response():
    model = model_of("interval(lower/60, upper/60) ~ x", DATA, bb.Binned())
    minutes = model_of("interval(lower, upper) ~ x", DATA, bb.Binned())
    np.testing.assert_allclose(log_likelihood(model), log_likelihood(minutes))


@pytest.mark.parametrize("dropna", [False, True])
def test_a_nan_bound_is_refused(dropna):
    data = DATA.replace(np.inf, np.nan)
    row = data["upper"].isna().idxmax()
    with pytest.raises(ValueError, match=rf"'upper' is NaN in .*row {row}\b.* Write inf"):
        model_of("interval(lower, upper) ~ x", data, bb.Binned(), dropna=dropna)


@pytest.mark.parametrize("call", ["censored(lower, upper, task)", "weighted(code, size)"])
def test_bambis_own_response_functions_are_refused(call):
    with pytest.raises(ValueError, match=r"interval\(lower, upper\)"):
        model_of(f"{call} ~ x", DATA, bb.Binned())


def test_dropna_leaves_out_the_same_rows_in_every_formula(caplog):
    data = DATA.set_axis([7] * len(DATA)).copy()
    for row, column in {3: "x", 9: "size", 20: "bin", 30: "minutes"}.items():
        data.iloc[row, data.columns.get_loc(column)] = np.nan
    formula = "bin ~ scale(x); sigma ~ size"
    model = model_of(formula, data, dropna=True)
    complete = model_of(formula, DATA.drop([3, 9, 20]))
    np.testing.assert_array_equal(log_likelihood(model), log_likelihood(complete))
    assert len(model.data) == 300
    assert "Leaving out 3 of 300 rows" in caplog.text


def test_a_missing_predictor_is_named():
    with pytest.raises(ValueError, match=r"'x' is missing in row 4\..*dropna=True"):
        model_of("bin ~ 1; sigma ~ x", DATA.assign(x=DATA["x"].mask(DATA.index == 4)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bin ~ task + offset(x) + offset(size)", r"single offset\(a \+ b\)"),
        ("bin ~ 1; sigma ~ offset(x) + offset(size)", "formula of sigma has the offsets"),
        ("bin ~ offset(np.log(x - 1))", "'offset' is not finite in row 5"),
        ("bin ~ sigma", "Rename the column 'sigma'"),
        ("bin ~ sigma_x; sigma ~ x", "Rename the column 'sigma_x'"),
        ("bin ~ twice", "more than one column 'twice'"),
    ],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_terms_that_would_go_wrong_are_refused(formula, message):
    twice = pd.DataFrame(np.ones((len(DATA), 2)), columns=["twice"] * 2)
    data = pd.concat([DATA.assign(sigma=DATA["x"], sigma_x=DATA["x"]), twice], axis=1)
    with pytest.raises(ValueError, match=message):
        model_of(formula, data)


def test_a_number_as_prior_fixes_the_parameter():
    model = model_of("bin ~ x", priors={"sigma": 2})
    idata = made_up_fit(model)
    model.compute_log_likelihood(idata)
    expected = lognormal_logp(DATA["lower"], DATA["upper"], idata["posterior"]["mu"].to_numpy(), 2)
    np.testing.assert_allclose(idata["log_likelihood"]["bin"], expected)
    with pytest.raises(ValueError, match="sigma cannot be fixed at -1"):
        model_of("bin ~ x", priors={"sigma": -1})


def test_auxiliary_parameters_are_scalars_in_a_fixed_order():
    model = model_of("bin ~ 1", DATA, bb.BinnedMixture(SCALE, "gb2"), priors={"p": 1, "q": 1})
    model.build()
    variables = model.backend.model.free_RVs
    assert [x.name for x in variables] == ["sigma", "gap2", "sigma2", "share2", "Intercept"]
    assert {x.ndim for x in variables} == {0}


def test_the_log_prior_scores_the_centred_intercept(without_compiling):
    prior = bmb.Prior("Normal", mu=5, sigma=0.5)
    priors = {"Intercept": prior, "sigma": {"Intercept": prior}}
    model = model_of("bin ~ x + (1|team); sigma ~ size", priors=priors)
    idata = made_up_fit(model)
    posterior = idata["posterior"].to_dataset().copy(deep=True)
    model.compute_log_prior(idata)
    for prefix, column in {"": "x", "sigma_": "size"}.items():
        centred = posterior[f"{prefix}Intercept"] + posterior[prefix + column] * DATA[column].mean()
        expected = stats.norm.logpdf(centred, 5, 0.5)
        np.testing.assert_allclose(idata["log_prior"][f"{prefix}Intercept"], expected)
    assert idata["posterior"].to_dataset().identical(posterior)


def test_a_built_model_survives_cloudpickle(without_compiling):
    model = model_of("bin ~ x + (1|team)", DATA, bb.Binned(SCALE, "dagum"))
    model.build()
    copy = cloudpickle.loads(cloudpickle.dumps(model))
    np.testing.assert_array_equal(log_likelihood(copy), log_likelihood(model))
    point = model.backend.model.initial_point()
    assert copy.backend.model.compile_logp()(point) == model.backend.model.compile_logp()(point)


@pytest.mark.parametrize("latent", LATENTS.values(), ids=LATENTS)
def test_a_latent_family_survives_pickle(latent):
    assert pickle.loads(pickle.dumps(latent)) == latent


@pytest.mark.parametrize(
    ("formula", "data", "latent"),
    [
        ("bin ~ x", DATA, "weibull"),
        ("bin ~ 1", DATA, "lognormal"),
        ("bin ~ x", DATA[::-1], "lognormal"),
    ],
)
def test_the_fit_of_another_model_is_refused(formula, data, latent):
    fitted, other = model_of("bin ~ x"), model_of(formula, data, bb.Binned(SCALE, latent))
    fitted.build()
    idata = stamped_fit(fitted)
    assert np.isfinite(bb.summarize(model_of("bin ~ x"), idata)["estimate"]).all()
    with pytest.raises(ValueError, match="does not belong to the model"):
        bb.summarize(other, idata)


def test_a_name_in_a_call_is_a_column_or_a_variable():
    with pytest.raises(ValueError, match="no column 'bim'; the nearest is 'bin'"):
        bmb.Model("binned(bim) ~ 1", DATA, family=bb.Binned(SCALE))
    twice = np.full(len(DATA), 2)
    model = bmb.Model("binned(bin, count=twice) ~ C(task, Sum)", DATA, family=bb.Binned(SCALE))
    assert model.family.response.answers.frequency.sum() == twice.sum()
