import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bambi_binned as bb

QUIET = {"draws": 500, "chains": 2, "progressbar": False, "n_jobs": 1, "random_seed": 0}


def test_each_family_agrees_with_a_model_built_by_hand(gamma_table, eight):
    formula = "binned(bin, count=n) ~ 1"
    fits = {
        name: eight.fit(formula, gamma_table, bb.Binned(eight.labels, name))
        for name in ("lognormal", "gamma", "weibull")
    }
    asked = {"stats": ["median", "mean"], "above": 100}
    table = bb.sensitivity(fits["lognormal"][0], ["gamma", "weibull"], **asked, **QUIET)
    ranked = bb.compare(fits)
    assert table.latent.unique().tolist() == [*ranked.index, "stacked"]
    for name, fit in fits.items():
        own, expected = table[table.latent == name], bb.summarize(*fit, **asked)
        assert own.statistic.tolist() == expected.statistic.tolist()
        np.testing.assert_allclose(own.estimate, expected.estimate, rtol=0.01)
        np.testing.assert_allclose(own.elpd, ranked.elpd[name], atol=0.6)
    p_value = table.groupby("latent").p_value.first()
    assert p_value["lognormal"] < 1e-6 < 0.05 < p_value["gamma"]


def test_the_stacked_rows_pool_the_draws_by_weight(eight):
    """The answers are an even blend of the two families, so neither takes all the weight."""
    blend = stats.lognorm(0.8, scale=30).cdf(eight.edges) + stats.weibull_min(1.4, scale=40).cdf(
        eight.edges
    )
    data = pd.DataFrame({"bin": eight.labels, "n": np.round(5000 * np.diff(blend))})
    model = bmb.Model("binned(bin, count=n) ~ 1", data, family=bb.Binned(eight.labels, "lognormal"))
    table = bb.sensitivity(model, "weibull", **QUIET).set_index("latent")
    parts, stacked = table.drop("stacked"), table.loc["stacked"]
    assert parts.weight.between(0.2, 0.8).all()
    laws = stats.norm(parts.estimate, (parts.upper - parts.lower) / (2 * 1.645))
    below = [parts.weight @ laws.cdf(stacked[name]) for name in ("lower", "estimate", "upper")]
    np.testing.assert_allclose(below, [0.05, 0.5, 0.95], atol=0.03)


def test_groups_keep_their_order_and_a_mixture_can_be_a_rival(by_task, two_groups, eight):
    table = bb.sensitivity(
        by_task[0], ["normal"], by=["task", "site"], stats=["q25", "q75"], **QUIET
    )
    best, stacked = (
        table[table.latent == x].reset_index(drop=True) for x in ("lognormal", "stacked")
    )
    pd.testing.assert_frame_equal(best.iloc[:, 1:5], stacked.iloc[:, 1:5], rtol=0.02)
    table = bb.sensitivity(two_groups["one"][0], [bb.BinnedMixture(eight.labels)], **QUIET)
    assert table.latent.tolist() == ["lognormal mixture of 2", "lognormal", "stacked"]


def test_families_in_different_units_are_not_stacked():
    labels = ["Under 30 min", "30-60 min", "1-2 hours", "Over 2 hours"]
    data = pd.DataFrame({"bin": labels, "n": [20, 30, 30, 20]})
    model = bmb.Model("binned(bin, count=n) ~ 1", data, family=bb.Binned(labels, unit="hour"))
    with pytest.raises(ValueError, match="unit minute, and the model in hour"):
        bb.sensitivity(model, [bb.Binned(labels, "gamma")], **QUIET)


def test_counts_try_both_families(cells):
    model = bmb.Model("suppressed(n) ~ 1", cells, family=bb.Suppressed("poisson"))
    table = bb.sensitivity(model, **QUIET)
    assert table.latent.tolist() == ["negativebinomial", "poisson", "stacked"]
    np.testing.assert_allclose(table.estimate[[0, 2]], cells.true.mean(), rtol=0.05)


def test_a_rebuilt_model_keeps_formulas_functions_and_priors(survey, eight):
    def build(latent, dispersion, priors):
        formula = bmb.Formula("bin ~ twice(site) + (1|task)", f"{dispersion} ~ coin")
        names = {"twice": lambda x: 2 * x}
        family = bb.Binned(eight.labels, latent)
        return bmb.Model(formula, survey, family=family, priors=priors, extra_namespace=names)

    slope = {"twice(site)": bmb.Prior("Normal", mu=1, sigma=0.01)}
    model = build("lognormal", "sigma", slope | {"sigma": {"coin": bmb.Prior("Normal", sigma=0.1)}})
    before = str(model)
    with pytest.warns(UserWarning, match="gamma family has no place for the prior of sigma_coin.$"):
        table = bb.sensitivity(model, ["gamma"], by=["site", "coin"], **QUIET)
    assert str(model) == before
    by_hand = build("gamma", "alpha", slope)
    idata = bb.fit(by_hand, draws=500, chains=2, random_seed=0, progressbar=False)
    theirs = bb.summarize(by_hand, idata, ["site", "coin"])
    np.testing.assert_allclose(
        table.query("latent == 'gamma'").estimate, theirs.estimate, rtol=0.02
    )
    with pytest.warns(
        UserWarning, match=r"normal family has no place for the prior of twice\(site"
    ):
        bb.sensitivity(model, ["normal"], **QUIET)
    with pytest.warns(
        UserWarning, match="exponential family has no place for the formula of sigma"
    ):
        bb.sensitivity(model, ["exponential"], **QUIET)


def test_sensitivity_refuses_bad_input_before_fitting(by_task):
    model, idata = by_task
    for latents, keywords, message in [
        (["gama"], {}, "Did you mean 'gamma'"),
        (["poisson"], {}, "is for counts"),
        (idata, {}, "takes no idata"),
        (None, {"by": "tsk"}, "Did you mean 'task'"),
        (None, {"stats": "meen"}, "Did you mean 'mean'"),
    ]:
        with pytest.raises(ValueError, match=message):
            bb.sensitivity(model, latents, **keywords)


def test_prior_sensitivity_equals_arviz_with_the_prior_on_the_centred_intercept(survey, eight):
    data = survey.iloc[:300].assign(year=lambda x: 2000.0 + x.site)
    priors = {
        "Intercept": bmb.Prior("Normal", mu=3, sigma=2),
        "year": bmb.Prior("Normal", mu=0, sigma=2),
        "sigma": bmb.Prior("HalfNormal", sigma=2),
    }
    model, idata = eight.fit("bin ~ year", data, priors=priors)
    table = bb.prior_sensitivity(model, idata).set_index("quantity")
    assert "log_prior" not in idata

    intercept, slope, sigma = (idata.posterior[name].values for name in priors)
    log_prior = stats.norm.logpdf(intercept + slope * data.year.mean(), 3, 2)
    log_prior += stats.norm.logpdf(slope, 0, 2) + stats.halfnorm.logpdf(sigma, scale=2)
    scored = model.compute_log_likelihood(idata, inplace=False)
    scored["log_prior"] = xr.Dataset({"all": (("chain", "draw"), log_prior)})
    theirs = az.psense_summary(scored, var_names=list(priors), round_to=6)
    columns = ["prior", "likelihood"]
    np.testing.assert_allclose(table.loc[theirs.index, columns], theirs[columns], atol=1e-5)
    assert (table.diagnosis == "✓").all()


def test_a_prior_in_conflict_is_flagged_and_moves_the_median(survey, eight):
    priors = {"Intercept": bmb.Prior("Normal", mu=2.5, sigma=0.1)}
    fit = eight.fit("bin ~ task", survey.iloc[:100], priors=priors)
    row = bb.prior_sensitivity(*fit, by="task").set_index("quantity").loc["median[a]"]
    assert "conflict" in row.diagnosis
    assert row.stronger_prior < row.estimate < row.weaker_prior


def test_prior_sensitivity_lists_the_terms_that_the_user_wrote(survey, eight):
    model = bmb.Model("bin ~ site", survey, family=bb.Binned(eight.labels))
    table = bb.prior_sensitivity(model, bb.fit(model, random_seed=1, progressbar=False))
    assert set(table.quantity) == {"median", "Intercept", "site", "sigma"}
    assert (table.diagnosis == "✓").all()


def test_prior_sensitivity_of_a_table_and_a_mixture(cells, two_groups, eight):
    fit = eight.fit("suppressed(n) ~ x + (1|row)", cells, bb.Suppressed("poisson"))
    table = bb.prior_sensitivity(*fit).set_index("quantity")
    assert table.prior[["mean", "x"]].max() < 0.05 < table.likelihood["x"]
    table = bb.prior_sensitivity(*two_groups["two"], by="component").set_index("quantity")
    assert table.prior[["median[1]", "share[2]", "gap2"]].max() < 0.05
