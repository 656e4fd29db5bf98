"""A binned answer as a predictor."""

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy.stats import spearmanr

import bambi_binned as bb
from bambi_binned.api.completion import HiddenColumn, complete
from bambi_binned.host.imputed import with_values
from bambi_binned.sampling.pooling import pool, problems_within

SCALE = ["Under 15", "15-30", "30-50", "50-90", "90+"]
CUTS = [15, 30, 50, 90]
HIDDEN = {"income": bb.Binned([*SCALE, "Refused"], "lognormal")}
QUICK = {"random_seed": 1, "progressbar": False, "cores": 1}

pytestmark = pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")


def survey(size=800):
    """The answers, and the incomes behind them. The index is shuffled and repeats itself."""
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"age": rng.normal(size=size), "urban": rng.integers(2, size=size)})
    rows["site"] = rng.choice(list("abcdefgh"), size)
    income = np.exp(3.6 + 0.3 * rows["age"] + rng.normal(0, 0.7, size)).to_numpy()
    rows["y"] = (1 + rows["urban"]) * np.log(income / 36) + 0.5 * rows["age"]
    rows["y"] += rng.normal(size=size)
    rows["rent"] = pd.cut(income**0.6 * rng.lognormal(0, 0.4, size), [0, 5, 8, 12, 18, np.inf])
    rows["income"] = np.array(SCALE, dtype=object)[np.digitize(income, CUTS)]
    rows.index = rng.integers(size, size=size)
    return rows, income


def least_squares(rows, log_income):
    x = [np.ones(len(rows)), log_income, rows["urban"], log_income * rows["urban"], rows["age"]]
    return np.linalg.lstsq(np.column_stack(x), rows["y"])[0]


NAMES = ["Intercept", "scale(log(income))", "urban", "scale(log(income)):urban", "age"]
FORMULA = "y ~ scale(log(income))*urban + age"


@pytest.fixture(scope="module")
def linear():
    rows, income = survey()
    rows.iloc[:80, -1] = "Refused"
    rows.iloc[80:120, -1] = None
    rows.iloc[-5:, 0] = np.nan
    before = rows.copy()
    model, idata = bb.fit_imputed(FORMULA, rows, HIDDEN, imputations=8, dropna=True, **QUICK)
    pd.testing.assert_frame_equal(rows, before)
    return rows.iloc[:-5], income[:-5], model, idata


def scaled_as(model, income):
    own = np.log(model.data["income"].to_numpy())
    return (np.log(income) - own.mean()) / own.std()


def assert_each_is_least_squares(rows, model, idata):
    for number, income in enumerate(idata["imputed"]["income"].to_numpy()):
        is_own = idata["sample_stats"]["imputation"][0].to_numpy() == number
        draws = np.array([idata["posterior"][name][:, is_own].values.ravel() for name in NAMES])
        gap = draws.mean(axis=1) - least_squares(rows, scaled_as(model, income))
        assert (np.abs(gap) < 0.35 * draws.std(axis=1)).all()


def test_each_imputation_is_fitted_on_the_scaling_of_the_returned_model(linear):
    rows, _, model, idata = linear
    assert_each_is_least_squares(rows, model, idata)


def test_other_settings_go_to_bambis_own_fit():
    rows, _ = survey()
    settings = {"inference_method": "nutpie", "tune": 200, "imputations": 2}
    assert_each_is_least_squares(rows, *bb.fit_imputed(FORMULA, rows, HIDDEN, **settings, **QUICK))


def test_group_slopes_splines_and_offsets_get_each_imputation():
    """Against Bambi's graph of a new model, which has nothing here to scale anew."""
    rows, income = survey(60)
    formula = bmb.Formula(
        "y ~ bs(income, knots=knots, lower_bound=0, upper_bound=2000) + (log(income)|site)",
        "sigma ~ offset(log(income))",
    )
    keywords = {"auto_scale": False, "extra_namespace": {"knots": [40.0]}}
    first = bmb.Model(formula, rows.assign(income=income), **keywords)
    other = rows.assign(income=income[::-1])
    rng = np.random.default_rng(1)
    models = with_values(first, other, ["income"]), bmb.Model(formula, other, **keywords), first
    values = {}
    results = []
    for model in models:
        model.build()
        graph = model.backend.model
        values = values or {
            x.name: rng.uniform(size=x.shape.eval(mode="FAST_COMPILE")) for x in graph.free_RVs
        }
        given = {x: values[x.name] for x in graph.free_RVs}
        both = pt.stack([graph["mu"], graph["sigma"]])
        results.append(both.eval(given, mode="FAST_COMPILE", on_unused_input="ignore"))
    np.testing.assert_allclose(results[0], results[1])
    assert not np.isclose(results[0], results[2]).all(axis=1).any()


def test_the_coefficients_are_those_of_the_raw_values(linear):
    rows, income, model, idata = linear
    for name, raw in zip(NAMES, least_squares(rows, scaled_as(model, income)), strict=True):
        lower, upper = idata["posterior"][name].quantile([0.025, 0.975])
        assert lower < raw < upper
        assert upper - lower < 0.7


def test_imputations_keep_to_their_bins_and_non_answers_follow_the_outcome(linear):
    rows, income, model, idata = linear
    values = idata["imputed"]["income"].to_numpy()
    assert (np.digitize(values[:, 120:], CUTS) == np.digitize(income[120:], CUTS)).all()
    for part in slice(80), slice(80, 120):
        assert np.corrcoef(np.log(values[:, part]).mean(axis=0), rows["y"][part])[0, 1] > 0.7
    assert model.data.index.equals(rows.index)
    np.testing.assert_array_equal(model.data["income"], values[0])


def test_arviz_and_bambi_read_the_fit(linear, tmp_path):
    _, _, model, idata = linear
    idata.to_netcdf(tmp_path / "fit.nc")
    saved = xr.load_datatree(tmp_path / "fit.nc")
    assert az.summary(saved, round_to="none")["r_hat"].max() < 1.02
    assert saved["binning_share"]["scale(log(income))"] > 0.05

    new = pd.DataFrame({"income": [20.0, 60.0], "urban": 0, "age": 0.0})
    mean = model.predict(saved, data=new, inplace=False)["posterior"]["mu"].mean(["chain", "draw"])
    assert float(mean[1] - mean[0]) == pytest.approx(np.log(3), rel=0.25)
    table = bmb.interpret.predictions(model, saved, new.iloc[:1].to_dict("list")).summary
    assert table["estimate"].item() == pytest.approx(float(mean[0]))


def test_two_binned_answers_give_an_elasticity():
    rows, _ = survey()
    formula = "rent ~ log(income) + (1|site)"
    model, idata = bb.fit_imputed(formula, rows, HIDDEN, bb.Binned(), imputations=4, **QUICK)
    assert float(idata["posterior"]["log(income)"].mean()) == pytest.approx(0.6, abs=0.1)
    again = bmb.Model(formula, rows.assign(income=idata["imputed"]["income"][0]), bb.Binned())
    for own in model, again:
        curve = bb.curve(own, idata, "income", stats="median", values=[20, 60], draws=100)
        np.testing.assert_allclose(curve["estimate"], np.array([20, 60]) ** 0.6, rtol=0.1)


@pytest.mark.parametrize(
    "family", [bb.Binned(), bb.Binned([0, *CUTS, np.inf], ends=(None, 400))], ids=["open", "ended"]
)
def test_the_default_family_ties_the_top_bin_to_the_outcome(family):
    rows, income = survey()
    rows["income"] = pd.cut(income, [0, *CUTS, np.inf], right=False)
    rows["y"] = pd.qcut(income * np.random.default_rng(1).lognormal(0, 0.1, 800), 40).codes
    column = HiddenColumn(rows["income"], family, 1, np.random.default_rng(1))
    for filled in complete(lambda data: bmb.Model("y ~ income", data), rows, [column], 3):
        np.testing.assert_array_equal(*np.digitize([filled["income"], income], CUTS))
        assert spearmanr(filled["income"][income > 90], income[income > 90])[0] > 0.75


def test_a_symmetric_quantity_does_not_get_a_lognormals_tail():
    rng = np.random.default_rng(1)
    balance = np.abs(rng.normal(850, 480, 2000))
    rows = pd.DataFrame({"y": balance + rng.normal(0, 300, 2000)})
    rows["balance"] = pd.cut(balance, [0, 350, 650, 950, 1350, np.inf])
    column = HiddenColumn(rows["balance"], bb.Binned(), 1, rng)
    completed = complete(lambda data: bmb.Model("y ~ balance", data), rows, [column], 20)
    slopes = [np.polyfit(filled["balance"], rows["y"], 1)[0] for filled in completed]
    assert np.median(slopes) == pytest.approx(np.polyfit(balance, rows["y"], 1)[0], rel=0.05)


def test_two_hidden_columns_of_which_one_has_non_detects():
    rng = np.random.default_rng(3)
    first, second = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 1000).T
    outcome = np.exp(0.5 * first + rng.normal(0, 0.3, 1000))
    rows = pd.DataFrame({"y": pd.cut(outcome, [0, 0.5, 0.8, 1.2, 2, np.inf])})
    rows["dose"] = pd.cut(np.exp(first), [0, 0.4, 1, 2.5, np.inf])
    rows["lead level"] = [x if x >= 0.5 else "<0.5" for x in np.exp(second).round(2)]
    hidden = {"dose": bb.Binned(latent="lognormal"), "lead level": bb.Binned()}
    unit = 2.0  # noqa: F841
    formula = "y ~ np.log(dose * unit) + log(`lead level`)"
    family = bb.Binned(latent="lognormal")
    _, idata = bb.fit_imputed(formula, rows, hidden, family, imputations=4, **QUICK)
    slopes = idata["posterior"].to_dataset().mean()
    assert float(slopes["np.log(dose * unit)"]) == pytest.approx(0.5, abs=0.05)
    assert float(slopes["log(lead level)"]) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("income ~ age", {}, "is in the response"),
        ("y ~ age", {}, "does not use"),
        ("y ~ C(income)", {}, "as categories"),
        ("y ~ (1|income)", {}, "as categories"),
        ("y ~ binned(income)", {}, "as if it were exact"),
        ("y ~ hsgp(income, m=10, c=2)", {}, r"write bs\(income"),
        ("y ~ log(income - 20)", {}, "not finite in row"),
        ("y ~ income", {"hidden": {"incme": bb.Binned()}}, "the nearest is 'income'"),
        ("y ~ income", {"hidden": {"income": SCALE}}, "must be a family"),
        ("y ~ income", {"hidden": "income"}, "needs a family for each column"),
        ("y ~ income", {"imputations": 1}, "at least 2"),
        ("y ~ income", {"inference_method": "vi"}, "no draws to pool"),
        ("y ~ income", {"tunes": 5, "family": bb.Binned()}, "takes no tunes="),
        ("binned(rent, count=n) ~ income", {"family": bb.Binned()}, "counts several people"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_the_method_cannot_serve_is_refused(formula, changes, message):
    rows = survey(100)[0].assign(n=2)
    with pytest.raises(ValueError, match=message):
        bb.fit_imputed(formula, rows, **{"hidden": HIDDEN} | changes, **QUICK)


@pytest.mark.parametrize(
    ("label", "answer", "message"),
    [("Not applicable", "Not applicable", "no value to impute"), ("None", None, "keep_default_na")],
)
def test_an_answer_that_is_no_non_answer_is_not_imputed(label, answer, message):
    rows = survey(100)[0]
    rows.iloc[0, -1] = answer
    with pytest.raises(ValueError, match=message):
        bb.fit_imputed("y ~ income", rows, {"income": bb.Binned([label, *SCALE])}, **QUICK)


def test_binned_on_the_right_of_a_formula_names_this_function():
    with pytest.raises(ValueError, match=r"bb\.fit_imputed"):
        bmb.Model("y ~ binned(income)", survey(100)[0])


def fits_around(means, rng):
    """`means` is [imputation, chain], and each chain has a variance of 1."""
    draws = means[..., None] + rng.normal(size=(*means.shape, 200))
    return [az.from_dict({"posterior": {"slope": x}}) for x in draws]


def test_convergence_is_judged_within_imputations():
    rng = np.random.default_rng(1)
    means = np.repeat(rng.normal(0, 3, (20, 1)), 2, axis=1)
    assert problems_within(fits_around(means, rng)) == []
    means[7, 0] += 5
    assert "disagree about slope" in problems_within(fits_around(means, rng))[0]


def test_pooling_keeps_every_chain_and_splits_the_variance():
    rng = np.random.default_rng(1)
    means = np.repeat(rng.normal(0, 0.7, (20, 1)), 2, axis=1)
    fits = fits_around(means, rng)
    idata = pool(fits, rng)
    between = means[:, 0].var(ddof=1)
    assert float(idata["binning_share"]["slope"]) == pytest.approx(
        between / (1 + between), abs=0.03
    )
    imputation = idata["sample_stats"]["imputation"][0].to_numpy()
    for number, fit in enumerate(fits):
        own = idata["posterior"]["slope"][:, imputation == number]
        np.testing.assert_array_equal(own, fit["posterior"]["slope"])
    assert len(set(imputation[::20])) == 20
